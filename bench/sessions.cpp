// Measures many sessions at once, and prints JSON. bench/embedding.py drives it.
//
//   bench_sessions SECONDS PERIOD_US COPIES THREADS SPIN_US [MODEL INPUTS.npz]...
//
// The models share one Context of THREADS. Each has COPIES sessions, and each session a thread that
// starts a run every PERIOD_US, or without a pause if that is 0. A latency counts from when the run
// was due.

#include <fmt/core.h>

#include <algorithm>
#include <ctime>
#include <thread>

#include "arrays/numpy.hpp"
#include "dunnock/dunnock.hpp"
#include "io/files.hpp"

namespace {

using Clock = std::chrono::steady_clock;
using Milliseconds = std::chrono::duration<double, std::milli>;
using std::chrono::microseconds;

class Stream {
 public:
  Stream(const dunnock::Model& model, dunnock::Tensors inputs)
      : session_(model.session()), held_(std::move(inputs)) {
    for (const dunnock::NamedTensor& input : held_) inputs_.emplace_back(input.tensor);
    session_.run(inputs_);
  }

  void run(Clock::time_point due, Clock::time_point end, microseconds period) {
    for (; due<end; due = period.count()> 0 ? due + period : Clock::now()) {
      std::this_thread::sleep_until(due);
      session_.run(inputs_);
      latencies.push_back(Milliseconds(Clock::now() - due).count());
    }
  }

  std::vector<double> latencies;

 private:
  dunnock::Session session_;
  dunnock::Tensors held_;
  std::vector<dunnock::Input> inputs_;
};

void measure(std::vector<Stream>& streams, microseconds length, microseconds period) {
  const std::clock_t processor_start = std::clock();
  const Clock::time_point start = Clock::now();
  {
    std::vector<std::jthread> threads;
    threads.reserve(streams.size());
    for (Stream& stream : streams) {
      // Real streams aren't in step, so their starts are spread over one period.
      const auto delay = period * std::ssize(threads) / std::ssize(streams);
      threads.emplace_back(&Stream::run, &stream, start + delay, start + length, period);
    }
  }
  const double seconds = Milliseconds(Clock::now() - start).count() / 1000;
  const double busy = static_cast<double>(std::clock() - processor_start) / CLOCKS_PER_SEC;

  std::vector<double> all;
  for (const Stream& stream : streams)
    all.insert(all.end(), stream.latencies.begin(), stream.latencies.end());
  std::ranges::sort(all);
  fmt::print(R"({{"runs_per_second": {}, "median_ms": {}, "p99_ms": {}, "cores": {}}})"
             "\n",
             static_cast<double>(all.size()) / seconds, all.at(all.size() / 2),
             all.at(all.size() * 99 / 100), busy / seconds);
}

}  // namespace

int main(int count, char** words) {
  if (count < 8 || count % 2 != 0) {
    std::fputs(
        "usage: bench_sessions SECONDS PERIOD_US COPIES THREADS SPIN_US [MODEL INPUTS.npz]...\n",
        stderr);
    return 2;
  }
  const dunnock::Context context(
      {.threads = std::stoi(words[4]), .spin = microseconds(std::stoi(words[5]))});
  std::vector<Stream> streams;
  for (int word = 6; word < count; word += 2) {
    const auto model = dunnock::Model::load(words[word], {.context = context});
    const dunnock::Tensors inputs =
        dunnock::cli::decode_npz(dunnock::cli::read_file(words[word + 1]));
    for (int copy = 0; copy < std::stoi(words[3]); ++copy) streams.emplace_back(model, inputs);
  }
  measure(streams, microseconds(static_cast<std::int64_t>(1e6 * std::stod(words[1]))),
          microseconds(std::stoi(words[2])));
}
