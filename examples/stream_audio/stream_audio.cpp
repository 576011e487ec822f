// Streams sound through Silero VAD, 32 ms at a time, and prints when speech starts and ends.

#include <algorithm>
#include <array>
#include <cstdio>
#include <dunnock/dunnock.hpp>
#include <sndfile.hh>

constexpr std::int64_t kRate = 16000;
constexpr int kChunk = 512;
constexpr int kOverlap = 64;  // The model wants the end of the last chunk before each new one.

int main(int count, char** words) try {
  if (count != 3) {
    std::fputs("usage: stream_audio MODEL SOUND   (- reads standard input)\n", stderr);
    return 2;
  }
  SndfileHandle sound(words[2]);
  if (sound.error() != 0) throw std::runtime_error(sound.strError());
  if (sound.samplerate() != kRate || sound.channels() != 1) {
    throw std::runtime_error("the sound must be mono, at 16 kHz");
  }

  // Each stream has a session, which from here on feeds the model's state back to it.
  dunnock::Session session = dunnock::Model::load(words[1], {.threads = 1}).session();
  session.tie("stateN", "state", dunnock::Tensor(dunnock::DataType::Float32, {2, 1, 128}));

  std::array<float, kOverlap + kChunk> samples{};
  const std::array rate{kRate};
  std::array<float, 1> chance{};
  bool speaking = false;
  for (int chunk = 0; sound.read(&samples[kOverlap], kChunk) == kChunk; ++chunk) {
    // The views are of these arrays, so nothing is allocated after the first runs.
    session.run_into({{"input", {{1, kOverlap + kChunk}, samples}}, {"sr", {{}, rate}}},
                     {{"output", {{1, 1}, chance}}});
    std::copy(samples.end() - kOverlap, samples.end(), samples.begin());

    // Two thresholds, so that a doubtful moment changes nothing.
    if (speaking ? chance[0] < 0.35F : chance[0] > 0.5F) {
      speaking = !speaking;
      std::printf("%.3f s: %s\n", 1.0 * chunk * kChunk / kRate, speaking ? "speech" : "silence");
      std::fflush(stdout);
    }
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "stream_audio: %s\n", error.what());
  return 1;
}
