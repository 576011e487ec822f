#include "backends/opencl/execution.hpp"

#include <algorithm>

#include "core/elements.hpp"
#include "core/memory.hpp"

namespace dunnock::opencl {
namespace {

using std::chrono::nanoseconds;

// The device starts on what has been flushed while the host enqueues the rest. Neither
// this nor the next follows from a sum.
constexpr size_t kLaunchesPerFlush = 8;
// A large input is sent in pieces, each of which travels while the next is staged.
constexpr int64_t kPieceBytes = 1 << 20;

nanoseconds clock_of(cl_event event, cl_profiling_info moment) {
  cl_ulong time = 0;
  check(driver().clGetEventProfilingInfo(event, moment, sizeof(time), &time, nullptr),
        "timing a kernel");
  return nanoseconds(time);
}

nanoseconds total_time(const std::vector<Event>& events) {
  nanoseconds total{};
  for (const Event& event : events) {
    total += clock_of(event.get(), CL_PROFILING_COMMAND_END) -
             clock_of(event.get(), CL_PROFILING_COMMAND_START);
  }
  return total;
}

void check_indices(const IndexCheck& indices, const void* data) {
  for (const int64_t index : read_integers(view_of(indices.info.type, indices.info.shape, data))) {
    if (index < -indices.size || index >= indices.size) {
      fail(ErrorKind::InvalidInput, "index {} is out of range for a dimension of {}", index,
           indices.size);
    }
  }
}

}  // namespace

/// The host's view of a buffer, which waits for all that is in the queue.
class Execution::Mapping {
 public:
  Mapping(cl_command_queue queue, Memory memory, int64_t bytes, cl_map_flags flags)
      : queue_(queue), memory_(std::move(memory)) {
    cl_int status = CL_SUCCESS;
    data_ = driver().clEnqueueMapBuffer(queue, memory_.get(), CL_TRUE, flags, 0,
                                        std::max<int64_t>(bytes, 1), 0, nullptr, nullptr, &status);
    check(status, "mapping device memory");
  }
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;
  ~Mapping() {
    if (!is_forked())
      driver().clEnqueueUnmapMemObject(queue_, memory_.get(), data_, 0, nullptr, nullptr);
  }

  [[nodiscard]] std::byte* data() const { return static_cast<std::byte*>(data_); }

 private:
  cl_command_queue queue_;
  Memory memory_;
  void* data_;
};

Execution::Execution(const Subgraph& subgraph, std::shared_ptr<const Schedule> schedule)
    : subgraph_(subgraph),
      device_(subgraph.engine->device),
      schedule_(std::move(schedule)),
      queue_(device_.make_queue(false)),
      events_(schedule_->dispatches.size() + 2) {
  const auto& bytes = schedule_->region_bytes;
  const bool is_shared = device_.limits().shares_host_memory;
  constexpr cl_mem_flags kMappable = CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR;
  for (const MemoryRegion region : {kInputs, kOutputs, kArena}) {
    regions_[region] = device_.allocate(
        bytes[region], is_shared && region != kArena ? kMappable : CL_MEM_READ_WRITE);
  }
  if (!is_shared) {
    const int64_t both = schedule_->staging_bytes();
    staging_ = std::make_unique<Mapping>(queue(), device_.allocate(both, kMappable), both,
                                         CL_MAP_READ | CL_MAP_WRITE);
  }
  for (const Dispatch& dispatch : schedule_->dispatches) {
    for (size_t i = 0; i < dispatch.launches.size(); ++i) {
      functions_.push_back(make_function(schedule_->program, dispatch.functions[i]));
      bind(functions_.back().get(), dispatch.launches[i]);
    }
  }
}

Execution::~Execution() {
  if (is_forked()) return;
  if (timed_queue_) driver().clFinish(timed_queue_.get());
  staging_.reset();
  driver().clFinish(queue_.get());
}

void Execution::bind(cl_kernel function, const Launch& launch) const {
  cl_uint parameter = 0;
  const auto set = [&](const auto& value) {
    check(driver().clSetKernelArg(function, parameter++, sizeof(value), &value),
          "setting an argument");
  };
  for (const Argument& argument : launch.arguments) {
    if (const auto* integer = std::get_if<int32_t>(&argument)) {
      set(*integer);
    } else if (const auto* real = std::get_if<float>(&argument)) {
      set(*real);
    } else if (const auto& array = std::get<Array>(argument); array.constant) {
      set(array.constant.get());
      set(cl_ulong{0});
    } else {
      const DeviceBlock& block = schedule_->blocks[array.block];
      set(regions_[block.region].get());
      set(static_cast<cl_ulong>(block.extent.offset));
    }
  }
}

void Execution::begin(bool timed) {
  if (timed != timed_) check(driver().clFinish(queue()), "running the kernels");
  if (timed && !timed_queue_) timed_queue_ = device_.make_queue(true);
  timed_ = timed;
  for (std::vector<Event>& events : events_) events.clear();
}

template <typename Enqueue>
void Execution::submit(size_t stage, std::string_view action, const Enqueue& enqueue) {
  cl_event event = nullptr;
  // Each event takes the host some time, so a separate card is asked only for the download's.
  const bool is_kept = timed_ || !staging_ || stage + 1 == events_.size();
  const cl_int status = enqueue(is_kept ? &event : nullptr);
  if (status != CL_SUCCESS) driver().clFinish(queue());  // So that the next run may use the memory.
  check(status, action);
  if (is_kept) events_[stage].emplace_back(event);
}

void Execution::upload(const Arguments& arguments) {
  std::optional<Mapping> mapped;
  if (!staging_) {
    mapped.emplace(queue(), regions_[kInputs], schedule_->region_bytes[kInputs],
                   CL_MAP_WRITE_INVALIDATE_REGION);
  }
  std::byte* host = mapped ? mapped->data() : staging_->data();
  int64_t staged = 0;
  int64_t sent = 0;
  const auto send = [&] {
    if (mapped || staged == sent) return;
    submit(0, "copying inputs to the device", [&](cl_event* event) {
      return driver().clEnqueueWriteBuffer(queue(), regions_[kInputs].get(), CL_FALSE, sent,
                                           staged - sent, host + sent, 0, nullptr, event);
    });
    driver().clFlush(queue());
    sent = staged;
  };
  for (size_t input = 0; input < subgraph_.inputs.size(); ++input) {
    const ArenaBlock& extent = schedule_->blocks[input].extent;
    for (int64_t done = 0; done < extent.bytes; done += kPieceBytes) {
      const int64_t bytes = std::min(kPieceBytes, extent.bytes - done);
      copy_bytes(host + extent.offset + done, arguments.input<std::byte>(input) + done, bytes);
      staged = extent.offset + done + bytes;
      if (staged - sent >= kPieceBytes) send();
    }
  }
  send();
}

void Execution::launch_steps() {
  size_t launched = 0;
  for (size_t dispatch = 0; dispatch < schedule_->dispatches.size(); ++dispatch) {
    for (const Launch& launch : schedule_->dispatches[dispatch].launches) {
      const size_t group = launch.group_size;
      const size_t items = launch.groups * group;
      submit(dispatch + 1, "launching a kernel", [&](cl_event* event) {
        return driver().clEnqueueNDRangeKernel(queue(), functions_[launched].get(), 1, nullptr,
                                               &items, &group, 0, nullptr, event);
      });
      if (launched++ % kLaunchesPerFlush == 0) driver().clFlush(queue());
    }
  }
}

void Execution::check_events() const {
  for (const std::vector<Event>& events : events_) {
    for (const Event& event : events) check(event, "running the kernels");
  }
}

void Execution::download(const Arguments& arguments) {
  const int64_t bytes = schedule_->region_bytes[kOutputs];
  std::optional<Mapping> mapped;
  if (!staging_) mapped.emplace(queue(), regions_[kOutputs], bytes, CL_MAP_READ);
  std::byte* host = mapped ? mapped->data() : staging_->data() + schedule_->region_bytes[kInputs];
  if (staging_ && bytes > 0) {
    submit(schedule_->dispatches.size() + 1, "running the kernels", [&](cl_event* event) {
      return driver().clEnqueueReadBuffer(queue(), regions_[kOutputs].get(), CL_FALSE, 0, bytes,
                                          host, 0, nullptr, event);
    });
  }
  if (staging_) check(driver().clFinish(queue()), "running the kernels");
  check_events();
  for (size_t output = 0; output < subgraph_.outputs.size(); ++output) {
    const int index = schedule_->output_blocks[output];
    const DeviceBlock& block = schedule_->blocks[index];
    copy_bytes(arguments.outputs[output],
               block.region == kInputs ? arguments.inputs[index] : host + block.extent.offset,
               block.extent.bytes);
  }
}

void Execution::report(std::vector<TimedPart>& parts) const {
  std::optional<nanoseconds> origin;
  for (size_t stage = 0; stage < events_.size(); ++stage) {
    const std::vector<Event>& events = events_[stage];
    if (events.empty()) continue;
    TimedPart& part = parts.emplace_back();
    if (stage == 0) {
      part = {.kernel = "upload", .bytes = schedule_->region_bytes[kInputs]};
    } else if (stage + 1 == events_.size()) {
      part = {.number = timed_parts(subgraph_) - 1,
              .kernel = "download",
              .bytes = schedule_->region_bytes[kOutputs]};
    } else {
      const Dispatch& dispatch = schedule_->dispatches[stage - 1];
      const auto last = std::ranges::lower_bound(subgraph_.nodes, dispatch.nodes.back());
      part = {.number = static_cast<int>(last - subgraph_.nodes.begin()) + 1,
              .nodes = dispatch.nodes,
              .kernel = dispatch.launches.front().label,
              .operations = dispatch.operations,
              .bytes = dispatch.bytes};
    }
    if (!origin) origin = clock_of(events.front().get(), CL_PROFILING_COMMAND_QUEUED);
    part.start = clock_of(events.front().get(), CL_PROFILING_COMMAND_START) - *origin;
    part.duration = total_time(events);
  }
}

void Execution::run(const Arguments& arguments) {
  require_unforked();
  for (const IndexCheck& indices : schedule_->index_checks) {
    check_indices(indices, arguments.inputs[indices.input]);
  }
  begin(arguments.parts != nullptr);
  upload(arguments);
  launch_steps();
  download(arguments);
  if (arguments.parts != nullptr) report(*arguments.parts);
}

std::vector<nanoseconds> Execution::time_steps() {
  begin(true);
  launch_steps();
  check(driver().clFinish(queue()), "running the kernels");
  check_events();
  std::vector<nanoseconds> times(schedule_->dispatches.size());
  for (size_t dispatch = 0; dispatch < times.size(); ++dispatch)
    times[dispatch] = total_time(events_[dispatch + 1]);
  return times;
}

}  // namespace dunnock::opencl
