#include "backends/opencl/regions.hpp"

#include <algorithm>
#include <utility>

#include "backends/opencl/caches.hpp"
#include "backends/opencl/host_copies.hpp"
#include "core/memory.hpp"
#include "ops/indexing.hpp"
#include "ops/packed.hpp"

namespace dunnock::opencl {
namespace {

// A large input is sent in pieces, each of which travels while the next is staged.
constexpr int64_t kPieceBytes = 4 << 20;
// Lending a driver memory pins its pages, which costs more than copying a little.
constexpr int64_t kLeastLoan = 128 << 10;

/// Throws for the report of kernels/indices.cl, if it has one.
void check_report(const ir::Graph& graph, const std::byte* bytes) {
  struct {
    int32_t node_and_kind;
    int32_t size;
    int64_t index;
  } report{};
  copy_bytes(&report, bytes, kFaultBytes);
  if (report.node_and_kind == 0) return;
  try {
    if (report.node_and_kind % 4 == 1) ops::checked_index(report.index, report.size);
    ops::chosen_expert({.experts = report.size}, report.index);
  } catch (const Error& error) {
    rethrow_within(ir::describe(graph.nodes.at(report.node_and_kind / 4)), error);
  }
}

}  // namespace

/// The host's view of a buffer, which waits for all that is in the queue.
class Regions::Mapping {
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
    if (is_forked()) return;
    driver().clEnqueueUnmapMemObject(queue_, memory_.get(), data_, 0, nullptr, nullptr);
  }

  [[nodiscard]] std::byte* data() const { return static_cast<std::byte*>(data_); }

 private:
  cl_command_queue queue_;
  Memory memory_;
  void* data_;
};

Regions::Regions(const Subgraph& subgraph, Commands& commands)
    : subgraph_(subgraph),
      device_(subgraph.engine->device),
      commands_(commands),
      loans_(subgraph.inputs.size()),
      caches_(subgraph.growths.size()) {}

Regions::~Regions() = default;

void Regions::reserve(const Schedule& schedule) {
  constexpr cl_mem_flags kMappable = CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR;
  const bool is_shared = device_.limits().shares_host_memory;
  for (const MemoryRegion name : {kInputs, kOutputs, kArena}) {
    Region& region = regions_[name];
    const int64_t needed = schedule.region_bytes[name];
    if (region.memory && needed <= region.bytes) continue;
    // What has grown once is likely to go on so.
    const int64_t room = region.memory ? needed + needed / 2 : needed;
    const int64_t bytes = std::max(needed, std::min(room, device_.limits().buffer_bytes));
    Region larger{
        device_.allocate(bytes, is_shared && name != kArena ? kMappable : CL_MEM_READ_WRITE), bytes,
        nullptr};
    if (!is_shared && name != kArena) {
      larger.staging = std::make_unique<Mapping>(
          commands_.queue(), device_.allocate(bytes, kMappable), bytes, CL_MAP_READ | CL_MAP_WRITE);
    }
    region = std::move(larger);
    if (name == kInputs) sent_ = nullptr;
    if (name == kOutputs) has_clear_report_ = false;
  }
}

BufferPart Regions::borrow(std::span<const std::byte> bytes) const {
  for (const auto& [mapping, memory] : subgraph_.engine->imports) {
    const uintptr_t offset =
        reinterpret_cast<uintptr_t>(bytes.data()) - reinterpret_cast<uintptr_t>(mapping.data());
    if (offset >= mapping.size()) continue;
    // Such a mapping must never be lent as if it were the host's own memory.
    const bool fits = offset % kOffsetUnit == 0 && bytes.size() <= mapping.size() - offset;
    return fits ? BufferPart{memory, static_cast<int64_t>(offset)} : BufferPart{};
  }
  return {std::ssize(bytes) < kLeastLoan ? nullptr : device_.borrow(bytes)};
}

void Regions::send_inputs(const Schedule& schedule, const Arguments& arguments, int64_t end) {
  const Region& region = regions_[kInputs];
  std::optional<Mapping> mapped;
  int64_t sent = 0;
  const auto send = [&](int64_t staged) {
    if (!region.staging || staged == sent) return;
    commands_.submit(0, false, "copying inputs to the device", [&](auto queue, cl_event* event) {
      return driver().clEnqueueWriteBuffer(queue, region.memory.get(), CL_FALSE, sent,
                                           staged - sent, region.staging->data() + sent, 0, nullptr,
                                           event);
    });
    sent = staged;
  };
  // The changing inputs lie first.
  for (const bool is_known : {false, true}) {
    for (size_t input = 0; input < schedule.inputs.size(); ++input) {
      const Place& place = schedule.inputs[input];
      if (place.region != kInputs || place.bytes == 0 || place.offset >= end ||
          (place.offset >= schedule.changing_bytes) != is_known) {
        continue;
      }
      const std::span bytes(arguments.input<std::byte>(input), place.bytes);
      if (!is_known && !region.staging && (loans_[input] = borrow(bytes)).memory) continue;
      if (!region.staging && !mapped) {
        mapped.emplace(commands_.queue(), region.memory, end, CL_MAP_WRITE_INVALIDATE_REGION);
      }
      std::byte* host = (mapped ? *mapped : *region.staging).data() + place.offset;
      for (int64_t done = 0; done < place.bytes; done += kPieceBytes) {
        const int64_t piece = std::min(kPieceBytes, place.bytes - done);
        copy_together(arguments.team, host + done, bytes.data() + done, piece,
                      mapped ? Staging::None : Staging::Target);
        if (place.offset + done + piece - sent < kPieceBytes) continue;
        send(place.offset + done + piece);
        driver().clFlush(commands_.queue());
      }
    }
  }
  send(end);
}

void Regions::upload(const std::shared_ptr<const Schedule>& schedule, const Arguments& arguments) {
  if (!std::exchange(has_clear_report_, false)) {
    static constexpr std::array<std::byte, kFaultBytes> kClear{};
    check(
        driver().clEnqueueWriteBuffer(commands_.queue(), regions_[kOutputs].memory.get(), CL_FALSE,
                                      0, kFaultBytes, kClear.data(), 0, nullptr, nullptr),
        "copying inputs to the device");
  }
  const bool has_known = std::exchange(sent_, nullptr) == schedule;
  sent_bytes_ = has_known ? schedule->changing_bytes : schedule->region_bytes[kInputs];
  send_inputs(*schedule, arguments, sent_bytes_);
  sent_bytes_ += open_caches(device_, commands_, *schedule, arguments, caches_);
}

std::pair<const Memory&, int64_t> Regions::locate(const Place& place) const {
  if (place.region == kCaches) return {caches_[place.port].memory, caches_[place.port].offset};
  if (place.region == kInputs && loans_[place.port].memory) {
    return {loans_[place.port].memory, loans_[place.port].offset};
  }
  return {regions_[place.region].memory, place.offset};
}

void Regions::download(const std::shared_ptr<const Schedule>& schedule, const Arguments& arguments,
                       int stage) {
  const Region& region = regions_[kOutputs];
  const int64_t bytes = schedule->region_bytes[kOutputs];
  std::optional<Mapping> mapped;
  if (region.staging) {
    commands_.submit(stage, true, "running the kernels", [&](auto queue, cl_event* event) {
      return driver().clEnqueueReadBuffer(queue, region.memory.get(), CL_FALSE, 0, bytes,
                                          region.staging->data(), 0, nullptr, event);
    });
  } else {
    mapped.emplace(commands_.queue(), region.memory, bytes, CL_MAP_READ);
  }
  commands_.finish();
  sent_ = schedule;
  const std::byte* host = (mapped ? *mapped : *region.staging).data();
  check_report(subgraph_.graph, host);
  has_clear_report_ = true;
  for (const Extension& extension : schedule->extensions) close_caches(extension, host, arguments);
  for (size_t output = 0; output < schedule->outputs.size(); ++output) {
    const Place& place = schedule->outputs[output];
    if (place.region == kCaches) continue;
    const bool is_input = place.region == kInputs;
    copy_together(arguments.team, arguments.outputs[output],
                  is_input ? arguments.inputs[place.port] : host + place.offset, place.bytes,
                  is_input || mapped ? Staging::None : Staging::Source);
  }
}

void Regions::release() {
  std::ranges::fill(loans_, BufferPart{});
  std::ranges::fill(caches_, BufferPart{});
}

}  // namespace dunnock::opencl
