#include "media/codecs/truncation.hpp"

namespace dunnock::cli {
namespace {

/// WAV, AVI and WebP. Some writers count the first 8 bytes too, so those are left out.
std::int64_t end_of_riff(const OpenFile& file) {
  // A recorder that writes to a pipe declares a vast size.
  constexpr std::uint32_t kUnknownSize = 0x7fff0000;
  const std::string head = file.read(0, 8);
  const std::uint32_t declared = head.starts_with("RIFF") ? number_at(head, 4, 4, false) : 0;
  return declared < kUnknownSize ? declared : 0;
}

std::int64_t end_of_last_ogg_page(const OpenFile& file) {
  constexpr std::int64_t kLargestPage = 65307;
  constexpr std::size_t kHeader = 27;
  const std::int64_t start = std::max<std::int64_t>(file.size - kLargestPage, 0);
  const std::string tail = file.read(start, kLargestPage);
  const std::size_t page = tail.rfind(std::string_view("OggS\0", 5));
  if (page == std::string::npos) return 0;
  const std::size_t lacing_values = number_at(tail, page + kHeader - 1, 1, false);
  std::size_t end = page + kHeader + lacing_values;
  for (std::size_t at = 0; at < lacing_values; ++at)
    end += number_at(tail, page + kHeader + at, 1, false);
  return start + static_cast<std::int64_t>(end);
}

std::int64_t end_of_index(const AVFormatContext& container) {
  std::int64_t end = 0;
  for (unsigned index = 0; index < container.nb_streams; ++index) {
    AVStream* stream = container.streams[index];
    const int count = avformat_index_get_entries_count(stream);
    if (const AVIndexEntry* last = avformat_index_get_entry(stream, count - 1)) {
      end = std::max(end, av_sat_add64(last->pos, last->size));
    }
  }
  return end;
}

}  // namespace

void require_whole(const OpenFile& file, const AVFormatContext& container,
                   std::string_view format) {
  const std::string_view demuxer = container.iformat->name;
  // A GIF's last block is empty, and a semicolon follows it.
  constexpr std::int64_t kTail = 64;
  if (demuxer == "gif" && file.read(std::max<std::int64_t>(file.size - kTail, 0), kTail)
                                  .find(std::string_view("\0;", 2)) == std::string::npos) {
    refuse_damaged(format, "it has no end");
  }
  const std::int64_t end = demuxer == "ogg"             ? end_of_last_ogg_page(file)
                           : demuxer.starts_with("mov") ? end_of_index(container)
                                                        : end_of_riff(file);
  if (end > file.size) {
    fail(ErrorKind::InvalidInput, "the {} file is truncated: expected {} bytes or more, found {}",
         format, end, file.size);
  }
}

}  // namespace dunnock::cli
