#include "media/sound.hpp"

#include <sndfile.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <memory>

#include "io/console.hpp"

namespace dunnock::cli {
namespace {

/// 4 GiB of floats, or 18 hours at 16 kHz.
constexpr std::size_t kMostSamples = std::size_t{1} << 30;
constexpr sf_count_t kBlockSamples = 1 << 16;

struct Cursor {
  std::string_view bytes{};
  sf_count_t at = 0;
};

Cursor& cursor_of(void* cursor) { return *static_cast<Cursor*>(cursor); }
sf_count_t length(void* cursor) { return std::ssize(cursor_of(cursor).bytes); }
sf_count_t tell(void* cursor) { return cursor_of(cursor).at; }

sf_count_t seek(sf_count_t offset, int whence, void* cursor) {
  const sf_count_t from = whence == SEEK_SET   ? 0
                          : whence == SEEK_CUR ? tell(cursor)
                                               : length(cursor);
  return cursor_of(cursor).at = from + std::clamp(offset, -from, length(cursor) - from);
}

sf_count_t read(void* to, sf_count_t count, void* cursor) {
  const auto copied = static_cast<sf_count_t>(cursor_of(cursor).bytes.copy(
      static_cast<char*>(to), std::max<sf_count_t>(count, 0), tell(cursor)));
  cursor_of(cursor).at += copied;
  return copied;
}

/// libsndfile reads what is left of a WAV file that was cut short, so its size is checked here.
void require_whole_wav(std::string_view bytes) {
  std::uint32_t declared = 0;
  std::memcpy(&declared, &bytes[4], sizeof declared);
  // A recorder that writes to a pipe declares a vast size, and some count the first 8 bytes too.
  constexpr std::uint32_t kUnknownSize = 0x7fff0000;
  if (declared < kUnknownSize && bytes.size() < declared) {
    fail(ErrorKind::InvalidInput, "the recording is truncated: expected {} bytes, found {}",
         declared + 8, bytes.size());
  }
}

}  // namespace

bool is_sound(std::string_view bytes) {
  const bool riff =
      bytes.starts_with("RIFF") || bytes.starts_with("RIFX") || bytes.starts_with("RF64");
  return bytes.starts_with("fLaC") || (riff && bytes.size() >= 12 && bytes.substr(8, 4) == "WAVE");
}

Sound decode_sound(std::string_view bytes) {
  if (!is_sound(bytes)) fail(ErrorKind::InvalidInput, "expected a WAV or FLAC file");
  if (bytes.starts_with("RIFF")) require_whole_wav(bytes);
  Cursor cursor{bytes};
  SF_VIRTUAL_IO functions{length, seek, read, nullptr, tell};
  SF_INFO info{};
  const std::unique_ptr<SNDFILE, decltype(&sf_close)> file(
      sf_open_virtual(&functions, SFM_READ, &info, &cursor), sf_close);
  const auto require_no_error = [&] {
    if (file && sf_error(file.get()) == SF_ERR_NO_ERROR) return;
    fail(ErrorKind::InvalidInput, "the recording is damaged or truncated ({})",
         sf_strerror(file.get()));
  };
  require_no_error();

  // The declared length isn't trusted: memory grows only with what is really there.
  Sound sound{info.samplerate, info.channels};
  const sf_count_t block = kBlockSamples / info.channels * info.channels;
  for (sf_count_t count = block; count == block;) {
    const std::size_t size = sound.samples.size();
    if (size >= kMostSamples) {
      fail(ErrorKind::Limit, "the recording has more than {} samples", kMostSamples);
    }
    sound.samples.resize(size + block);
    count = std::max<sf_count_t>(sf_read_float(file.get(), &sound.samples[size], block), 0);
    sound.samples.resize(size + count - count % info.channels);
    require_no_error();
  }
  if (sound.samples.empty()) fail(ErrorKind::InvalidInput, "the recording has no samples");
  const std::int64_t found = std::ssize(sound.samples) / info.channels;
  if (bytes.starts_with("fLaC") && info.frames != SF_COUNT_MAX && found < info.frames) {
    fail(ErrorKind::InvalidInput, "the recording is truncated: expected {} samples, found {}",
         info.frames, found);
  }
  return sound;
}

}  // namespace dunnock::cli
