#include "backends/opencl/caches.hpp"

#include <algorithm>
#include <utility>

#include "core/memory.hpp"

namespace dunnock::opencl {
namespace {

struct CacheCopy {
  BufferPart part;
  int64_t bytes = 0;
  int64_t capacity = 0;
};

CacheCopy& copy_of(GrowingTensor& tensor) {
  if (!tensor.copy) tensor.copy = std::make_shared<CacheCopy>();
  return *static_cast<CacheCopy*>(tensor.copy.get());
}

/// Those that outgrow their room together share a buffer, as a driver may take a tenth of a
/// millisecond to free each.
void make_room(const Device& device, const Schedule& schedule, const Arguments& arguments) {
  std::vector<std::pair<CacheCopy*, int64_t>> waiting;
  int64_t total = 0;
  const auto allocate = [&] {
    BufferPart part{device.allocate(std::exchange(total, 0))};
    for (const auto& [copy, bytes] : std::exchange(waiting, {})) {
      *copy = {part, bytes};
      part.offset += bytes;
    }
  };
  for (const Extension& extension : schedule.extensions) {
    for (const Extension::Side& side : extension.sides) {
      CacheCopy& copy = copy_of(*arguments.growing[side.growth]);
      const int64_t rows = extension.sizes.batch * extension.sizes.key_heads * side.capacity;
      const int64_t bytes = round_up(rows * side.row_bytes, kBlockAlignment);
      if (copy.part.memory && bytes <= copy.bytes) continue;
      copy = {};
      if (!waiting.empty() && total + bytes > device.limits().buffer_bytes) allocate();
      waiting.emplace_back(&copy, bytes);
      total += bytes;
    }
  }
  if (!waiting.empty()) allocate();
}

/// Sends each matrix's rows without the room after them, and gives their bytes.
int64_t send_past(Commands& commands, const ops::AttentionSizes& sizes, const Extension::Side& side,
                  const Arguments& arguments, const BufferPart& part) {
  const int64_t bytes = sizes.past * side.row_bytes;
  const int64_t matrices = sizes.batch * sizes.key_heads;
  for (int64_t matrix = 0; matrix < matrices && bytes > 0; ++matrix) {
    const int64_t start = matrix * side.capacity * side.row_bytes;
    commands.submit(0, false, "copying a cache to the device", [&](auto queue, cl_event* event) {
      return driver().clEnqueueWriteBuffer(queue, part.memory.get(), CL_FALSE, part.offset + start,
                                           bytes, arguments.output<std::byte>(side.output) + start,
                                           0, nullptr, event);
    });
  }
  return matrices * bytes;
}

}  // namespace

int64_t open_caches(const Device& device, Commands& commands, const Schedule& schedule,
                    const Arguments& arguments, std::span<BufferPart> parts) {
  make_room(device, schedule, arguments);
  int64_t sent_bytes = 0;
  for (const Extension& extension : schedule.extensions) {
    for (const Extension::Side& side : extension.sides) {
      GrowingTensor& tensor = *arguments.growing[side.growth];
      CacheCopy& copy = copy_of(tensor);
      parts[side.growth] = copy.part;
      const bool has_rows = std::exchange(tensor.copied_rows, 0) >= extension.sizes.past;
      const bool has_layout = std::exchange(copy.capacity, side.capacity) == side.capacity;
      if (has_rows && has_layout) continue;
      sent_bytes += send_past(commands, extension.sizes, side, arguments, copy.part);
    }
  }
  return sent_bytes;
}

void close_caches(const Extension& extension, const std::byte* outputs,
                  const Arguments& arguments) {
  const ops::AttentionSizes& sizes = extension.sizes;
  const std::span offsets(reinterpret_cast<const int64_t*>(outputs + extension.offsets.offset),
                          sizes.batch);
  try {
    for (const int64_t& offset : offsets) ops::extent_of(sizes, &offset, nullptr);
  } catch (const Error& error) {
    rethrow_within(ir::describe(*extension.node), error);
  }
  for (const Extension::Side& side : extension.sides) {
    GrowingTensor& tensor = *arguments.growing[side.growth];
    if (!offsets.empty() && std::ranges::min(offsets) < sizes.past) {
      tensor.save_rows(std::ranges::min(offsets),
                       std::min(sizes.past, std::ranges::max(offsets) + sizes.new_keys));
    }
    const int64_t new_bytes = sizes.new_keys * side.row_bytes;
    for (int64_t matrix = 0; matrix < sizes.batch * sizes.key_heads; ++matrix) {
      std::byte* rows =
          arguments.output<std::byte>(side.output) + matrix * side.capacity * side.row_bytes;
      std::fill(rows + sizes.past * side.row_bytes, rows + sizes.keys * side.row_bytes,
                std::byte{});
      copy_bytes(rows + offsets[matrix / sizes.key_heads] * side.row_bytes,
                 outputs + side.new_rows.offset + matrix * new_bytes, new_bytes);
    }
    tensor.copied_rows = sizes.keys;
  }
}

}  // namespace dunnock::opencl
