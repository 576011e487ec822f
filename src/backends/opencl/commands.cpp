#include "backends/opencl/commands.hpp"

namespace dunnock::opencl {
namespace {

std::chrono::nanoseconds clock_of(const Event& event, cl_profiling_info moment) {
  cl_ulong time = 0;
  check(driver().clGetEventProfilingInfo(event.get(), moment, sizeof(time), &time, nullptr),
        "timing a kernel");
  return std::chrono::nanoseconds(time);
}

}  // namespace

void Commands::begin(bool timed) {
  if (timed != timed_) drain();
  if (timed && !timed_queue_) timed_queue_ = device_.make_queue(true);
  timed_ = timed;
  events_.clear();
}

void Commands::finish() const {
  check(driver().clFinish(queue()), "running the kernels");
  for (const auto& [stage, event] : events_) check(event, "running the kernels");
}

void Commands::drain() const noexcept {
  if (!is_forked()) driver().clFinish(queue());
}

std::vector<Commands::Span> Commands::spans() const {
  std::vector<Span> spans;
  for (const auto& [stage, event] : events_) {
    const auto start = clock_of(event, CL_PROFILING_COMMAND_START);
    if (spans.empty() || spans.back().stage != stage) {
      spans.push_back({stage, start - clock_of(events_[0].second, CL_PROFILING_COMMAND_QUEUED)});
    }
    spans.back().duration += clock_of(event, CL_PROFILING_COMMAND_END) - start;
  }
  return spans;
}

}  // namespace dunnock::opencl
