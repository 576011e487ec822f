// What a new sequence length costs a text model: its first run with that length, less its second.
// For a decoder it is a new length of prompt, and the time of each token after it is given too.
//
//   bench_new_lengths MODEL BACKEND

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <dunnock/dunnock.hpp>
#include <dunnock/generator.hpp>
#include <functional>
#include <vector>

namespace {

double milliseconds(const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start)
      .count();
}

void print(const char* name, std::vector<double> times) {
  std::ranges::sort(times);
  std::printf("%s: median %.2f ms, most %.2f ms\n", name, times[times.size() / 2], times.back());
}

void time_lengths(const std::function<void(int64_t)>& run) {
  run(128);
  std::vector<double> costs;
  // A generator takes the longest in two pieces, so it plans in both runs, and its cost is mostly
  // that of a larger cache.
  for (const int64_t length : {37, 200, 1, 64, 232, 7, 129, 500, 90, 255, 16, 180}) {
    const double first = milliseconds([&] { run(length); });
    costs.push_back(first - milliseconds([&] { run(length); }));
  }
  print("a new length", costs);
}

void time_encoder(const dunnock::Model& model) {
  dunnock::Session session = model.session();
  time_lengths([&](int64_t length) {
    const std::vector<int64_t> ones(length, 1);
    const dunnock::Input input = dunnock::TensorView({1, length}, ones);
    session.run(std::vector(model.inputs().size(), input));
  });
}

void time_decoder(const dunnock::Model& model) {
  dunnock::Generator generator(model);
  int64_t id = 0;
  time_lengths([&](int64_t length) {
    // No two prompts start alike, so none is in the cache.
    generator.start(std::vector<int64_t>(length, ++id));
    generator.next();
  });
  std::vector<double> steps(200);
  for (double& step : steps) step = milliseconds([&] { generator.next(); });
  print("a token", steps);
}

}  // namespace

int main(int count, char** words) try {
  if (count != 3) return std::fputs("usage: bench_new_lengths MODEL BACKEND\n", stderr), 2;
  const auto model = dunnock::Model::load(words[1], {.backends = {words[2]}});
  const auto is_cache = [](const dunnock::Port& port) { return port.info.shape.rank() > 2; };
  std::ranges::any_of(model.inputs(), is_cache) ? time_decoder(model) : time_encoder(model);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
