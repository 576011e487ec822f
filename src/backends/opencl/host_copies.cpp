#include "backends/opencl/host_copies.hpp"

#include <hwy/cache_control.h>
#include <hwy/highway.h>
#ifdef __x86_64__
#include <cpuid.h>
#include <immintrin.h>
#endif

#include <algorithm>

#include "core/arithmetic.hpp"
#include "core/memory.hpp"

namespace dunnock::opencl {
namespace {

// One thread copies this much sooner than others could wake to help.
constexpr int64_t kTaskBytes = 256 << 10;

void stream_bytes(std::byte* to, const std::byte* from, size_t bytes) {
  namespace hn = hwy::HWY_NAMESPACE;
  const hn::ScalableTag<uint8_t> tag;
  size_t done = 0;
  for (; done + hn::Lanes(tag) <= bytes; done += hn::Lanes(tag)) {
    hn::Stream(hn::LoadU(tag, reinterpret_cast<const uint8_t*>(from) + done), tag,
               reinterpret_cast<uint8_t*>(to) + done);
  }
  copy_bytes(to + done, from + done, bytes - done);
  hwy::FlushStream();
}

#ifdef __x86_64__
/// Highway's flush is the older instruction, which waits for each line in turn.
[[gnu::target("clflushopt")]] void evict_bytes(const std::byte* first, int64_t bytes) {
  constexpr int64_t kLine = 64;
  static const bool has_instruction = [] {
    unsigned ignored = 0;
    unsigned features = 0;
    __get_cpuid_count(7, 0, &ignored, &features, &ignored, &ignored);
    return (features & bit_CLFLUSHOPT) != 0;
  }();
  for (int64_t done = 0; has_instruction && done < bytes; done += kLine) {
    _mm_clflushopt(const_cast<std::byte*>(first + done));
  }
}
#else
void evict_bytes(const std::byte* /*first*/, int64_t /*bytes*/) {}
#endif

}  // namespace

void copy_together(Team& team, void* to, const void* from, int64_t bytes, Staging staging) {
  const int64_t each = bytes < 3 * kTaskBytes ? 3 * kTaskBytes : kTaskBytes;
  team.run(divide_up(bytes, each), [&](int64_t task, int) {
    std::byte* target = static_cast<std::byte*>(to) + task * each;
    const std::byte* source = static_cast<const std::byte*>(from) + task * each;
    const int64_t count = std::min(each, bytes - task * each);
    if (staging == Staging::Target) return stream_bytes(target, source, count);
    copy_bytes(target, source, count);
    if (staging == Staging::Source) evict_bytes(source, count);
  });
}

}  // namespace dunnock::opencl
