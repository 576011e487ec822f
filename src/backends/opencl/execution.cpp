#include "backends/opencl/execution.hpp"

#include <algorithm>
#include <utility>

namespace dunnock::opencl {
namespace {

// The device starts on what has been flushed while the host enqueues the rest.
constexpr size_t kLaunchesPerFlush = 8;

/// The upload is stage 0, and each dispatch is one.
int download_stage(const Schedule& schedule) {
  return static_cast<int>(schedule.dispatches.size()) + 1;
}

}  // namespace

Execution::Execution(std::shared_ptr<const Subgraph> subgraph)
    : subgraph_(std::move(subgraph)),
      commands_(subgraph_->engine->device),
      regions_(*subgraph_, commands_),
      kernels_(subgraph_->nodes.size()) {}

void Execution::adopt(std::shared_ptr<const Schedule> schedule) {
  regions_.reserve(*schedule);
  latest_ = std::move(schedule);
}

Execution::BoundKernel& Execution::kernel_for(const Dispatch& dispatch, size_t place) {
  const Launch& launch = dispatch.launches[place];
  std::vector<BoundKernel>& kernels = kernels_[place_of_node(*subgraph_, dispatch.head)];
  for (BoundKernel& kernel : kernels) {
    if (kernel.place == place && kernel.program == launch.program) return kernel;
  }
  return kernels.emplace_back(BoundKernel{place, launch.program, make_function(*launch.program),
                                          decltype(BoundKernel::buffers)(launch.arrays.size())});
}

void Execution::bind(BoundKernel& kernel, const Launch& launch, const Place*& operand) const {
  const auto set = [&](size_t parameter, const auto& value) {
    check(driver().clSetKernelArg(kernel.function.get(), parameter, sizeof(value), &value),
          "setting an argument");
  };
  std::array<Numbers, kParameterBytes / sizeof(Numbers)> numbers;
  std::ranges::copy(launch.numbers, numbers.begin());
  for (size_t index = 0; index < launch.arrays.size(); ++index) {
    const auto& [array, slot] = launch.arrays[index];
    const auto [memory, offset] = array.constant
                                      ? std::pair<const Memory&, int64_t>(array.constant, 0)
                                      : regions_.locate(*operand++);
    constexpr int kLanes = std::tuple_size_v<Numbers>;
    if (slot >= 0)
      numbers[slot / kLanes][slot % kLanes] = static_cast<int32_t>(offset / kOffsetUnit);
    auto& bound = kernel.buffers[index];
    if (!bound.owner_before(memory) && !memory.owner_before(bound)) continue;
    set(index, memory.get());
    bound = memory;
  }
  for (size_t index = 0; index < launch.numbers.size(); ++index) {
    if (index < kernel.numbers.size() && kernel.numbers[index] == numbers[index]) continue;
    set(launch.arrays.size() + index, numbers[index]);
    kernel.numbers.resize(std::max(kernel.numbers.size(), index + 1));
    kernel.numbers[index] = numbers[index];
  }
}

void Execution::launch_all(const Schedule& schedule) {
  const Place* operand = schedule.operands.data();
  size_t launched = 0;
  for (int index = 0; index < std::ssize(schedule.dispatches); ++index) {
    const Dispatch& dispatch = *schedule.dispatches[index];
    for (size_t place = 0; place < dispatch.launches.size(); ++place) {
      const Launch& launch = dispatch.launches[place];
      BoundKernel& kernel = kernel_for(dispatch, place);
      bind(kernel, launch, operand);
      const size_t group = launch.group_size;
      const size_t items = launch.groups * group;
      commands_.submit(index + 1, false, "launching a kernel", [&](auto queue, cl_event* event) {
        return driver().clEnqueueNDRangeKernel(queue, kernel.function.get(), 1, nullptr, &items,
                                               &group, 0, nullptr, event);
      });
      if (launched++ % kLaunchesPerFlush == 0) driver().clFlush(commands_.queue());
    }
  }
}

void Execution::report(const Schedule& schedule, std::vector<TimedPart>& parts) const {
  for (const auto& [stage, start, duration] : commands_.spans()) {
    TimedPart& part = parts.emplace_back();
    if (stage == 0) {
      part = {.kernel = "upload", .bytes = regions_.sent_bytes()};
    } else if (stage == download_stage(schedule)) {
      part = {.number = timed_parts(*subgraph_) - 1,
              .kernel = "download",
              .bytes = schedule.region_bytes[kOutputs]};
    } else {
      const Dispatch& dispatch = *schedule.dispatches[stage - 1];
      const bool has_followers =
          dispatch.nodes.back() > dispatch.head &&
          ops::is_elementwise(subgraph_->graph.nodes[dispatch.nodes.back()].op);
      const int position = has_followers ? dispatch.nodes.back() : dispatch.head;
      part = {.number = static_cast<int>(place_of_node(*subgraph_, position)) + 1,
              .nodes = dispatch.nodes,
              .kernel = dispatch.launches.back().label,
              .operations = dispatch.operations,
              .bytes = dispatch.bytes};
    }
    part.start = start;
    part.duration = duration;
  }
}

void Execution::run(const std::shared_ptr<const Schedule>& schedule, const Arguments& arguments) {
  require_unforked();
  commands_.begin(arguments.parts != nullptr);
  try {
    regions_.upload(schedule, arguments);
    launch_all(*schedule);
    regions_.download(schedule, arguments, download_stage(*schedule));
  } catch (...) {
    commands_.drain();
    regions_.release();
    throw;
  }
  regions_.release();
  if (arguments.parts != nullptr) report(*schedule, *arguments.parts);
}

std::vector<std::chrono::nanoseconds> Execution::time_dispatches() {
  commands_.begin(true);
  launch_all(*latest_);
  commands_.finish();
  std::vector<std::chrono::nanoseconds> times(latest_->dispatches.size());
  for (const Commands::Span& span : commands_.spans()) times[span.stage - 1] = span.duration;
  return times;
}

}  // namespace dunnock::opencl
