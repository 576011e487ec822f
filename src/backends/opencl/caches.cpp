#include "backends/opencl/caches.hpp"

#include <algorithm>
#include <utility>

#include "core/memory.hpp"

namespace dunnock::opencl {
namespace {

struct CacheCopy {
  Memory memory;
  int64_t bytes = 0;
  int64_t capacity = 0;
};

}  // namespace

Memory open_cache(const Device& device, Commands& commands, const Extension& extension,
                  const Extension::Side& side, const Arguments& arguments, int64_t& sent_bytes) {
  const ops::AttentionSizes& sizes = extension.sizes;
  GrowingTensor& tensor = *arguments.growing[side.growth];
  if (!tensor.copy) tensor.copy = std::make_shared<CacheCopy>();
  auto& copy = *static_cast<CacheCopy*>(tensor.copy.get());
  const bool is_current =
      std::exchange(tensor.copied_rows, 0) >= sizes.past && copy.capacity == side.capacity;
  const int64_t bytes = sizes.batch * sizes.key_heads * side.capacity * side.row_bytes;
  if (!copy.memory || bytes > copy.bytes) copy = {device.allocate(bytes), bytes};
  copy.capacity = side.capacity;
  if (!is_current && sizes.past > 0 && bytes > 0) {
    sent_bytes += bytes;
    commands.submit(0, false, "copying a cache to the device", [&](auto queue, cl_event* event) {
      return driver().clEnqueueWriteBuffer(queue, copy.memory.get(), CL_FALSE, 0, bytes,
                                           arguments.outputs[side.output], 0, nullptr, event);
    });
  }
  return copy.memory;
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
