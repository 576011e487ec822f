#include "backends/cpu/attention_layout.hpp"

#include <cstring>
#include <limits>

#include "backends/cpu/integers.hpp"
#include "backends/cpu/parallel.hpp"
#include "core/halves.hpp"

namespace dunnock::cpu {
namespace {

namespace attention_input = ops::attention_input;

/// Of [batch, positions, heads, size], or of [batch, heads, positions, size] with room for
/// `capacity` positions if that isn't 0.
HeadLayout head_layout(const TensorInfo& info, bool by_head, int64_t capacity = 0) {
  const int64_t vector = info.shape[3] * element_size(info);
  const int64_t inner = (capacity > 0 ? capacity : info.shape[2]) * vector;
  return {0, info.shape[1] * inner, by_head ? inner : vector, by_head ? vector : inner,
          info.shape[3]};
}

/// Its vectors are the rows of terms, and its positions the tokens.
HeadLayout mask_layout(const TensorInfo& mask) {
  std::array<int64_t, 4> strides{};
  int64_t stride = element_size(mask);
  for (int axis = -1; axis >= -mask.shape.rank(); stride *= mask.shape[axis--]) {
    if (mask.shape[axis] != 1) strides[4 + axis] = stride;
  }
  return {0, strides[0], strides[1], strides[2], mask.shape.rank() == 0 ? 1 : mask.shape[-1]};
}

}  // namespace

AttentionLayout::AttentionLayout(const Job& job, const op::Attention& op)
    : op_(&op),
      sizes_(ops::sizes_of(op, job.known.operands(job.node))),
      scoring_{ops::score_scale(op, sizes_.size), op.cap, op.zero_if_blind || sizes_.keys == 0},
      group_(sizes_.heads / sizes_.key_heads),
      threads_(job.threads()),
      queries_(head_layout(job.input(), false)),
      results_(head_layout(job.output(), false)),
      has_sinks_(job.node.input(attention_input::kSinks) != Value::None) {
  using namespace attention_input;
  for (int which = 0; which < 2; ++which) {
    if (op.packed_key_heads > 0) {
      fresh_[which] = queries_;
      fresh_[which].start = (sizes_.heads + which * sizes_.key_heads) * queries_.head;
    } else {
      fresh_[which] = head_layout(job.input(kKeys + which), op.keys_by_head);
    }
    if (!sizes_.has_past) continue;
    const Value present = job.node.outputs[1 + which];
    const int64_t capacity = job.known.capacity(present);
    in_place_[which] = capacity > 0;
    past_[which] = head_layout(job.input(kPastKeys + which), true);
    present_[which] = head_layout(job.known.info(present), true, capacity);
    scoring_.halves = job.input(kPastKeys).type == DataType::Float16;
  }
  if (job.node.input(kMask) != Value::None) {
    mask_ = mask_layout(job.input(kMask));
    scoring_.mask_is_bool = job.input(kMask).type == DataType::Bool;
    scoring_.mask_repeats = mask_->size == 1;
  }
  if (job.node.input(kOffsets) != Value::None) offsets_ = job.input(kOffsets).type;
  if (job.node.input(kLengths) != Value::None) lengths_ = job.input(kLengths).type;
}

void AttentionLayout::find_extents(const Arguments& arguments, ops::SequenceExtent* extents) const {
  using namespace attention_input;
  for (int64_t sequence = 0; sequence < sizes_.batch; ++sequence) {
    int64_t offset = 0;
    int64_t length = 0;
    if (offsets_) load_integers(*offsets_, arguments.inputs[kOffsets], sequence, 1, &offset);
    if (lengths_) load_integers(*lengths_, arguments.inputs[kLengths], sequence, 1, &length);
    extents[sequence] =
        ops::extent_of(sizes_, offsets_ ? &offset : nullptr, lengths_ ? &length : nullptr);
  }
}

const std::byte* AttentionLayout::fresh(const Arguments& arguments, int which) const {
  using namespace attention_input;
  return arguments.input<std::byte>(op_->packed_key_heads > 0 ? kQueries : kKeys + which);
}

void AttentionLayout::extend_head(const Arguments& arguments, int which, int64_t sequence,
                                  int64_t head, int64_t offset) const {
  const HeadLayout& present = present_[which];
  const int64_t bytes = present.position;
  if (bytes == 0) return;
  std::byte* all = arguments.output<std::byte>(1 + which) + present.offset(sequence, head, 0);
  if (!in_place_[which] && sizes_.past > 0) {
    const auto* past = arguments.input<std::byte>(attention_input::kPastKeys + which);
    std::memcpy(all, past + past_[which].offset(sequence, head, 0), sizes_.past * bytes);
  }
  const int64_t written = std::max(sizes_.past, offset + sizes_.new_keys);
  if (written < sizes_.keys) std::memset(all + written * bytes, 0, (sizes_.keys - written) * bytes);
  for (int64_t key = 0; key < sizes_.new_keys; ++key) {
    const std::byte* from = fresh(arguments, which) + fresh_[which].offset(sequence, head, key);
    std::byte* to = all + (offset + key) * bytes;
    if (scoring_.halves) {
      const std::span floats(reinterpret_cast<const float*>(from), present.size);
      narrow_to_float16(floats, reinterpret_cast<uint16_t*>(to));
    } else {
      std::memcpy(to, from, bytes);
    }
  }
}

void AttentionLayout::extend_past(const Arguments& arguments,
                                  const ops::SequenceExtent* extents) const {
  if (!sizes_.has_past) return;
  const int64_t written = in_place_[0] ? sizes_.new_keys : sizes_.keys;
  const Split split(sizes_.batch * sizes_.key_heads * 2,
                    static_cast<double>(written * present_[0].position) / 8, threads_);
  split.run(arguments.team, [&](int64_t first, int64_t end, int) {
    for (int64_t item = first; item < end; ++item) {
      const int64_t sequence = item / 2 / sizes_.key_heads;
      extend_head(arguments, static_cast<int>(item % 2), sequence, item / 2 % sizes_.key_heads,
                  extents[sequence].offset);
    }
  });
}

HeadRows AttentionLayout::rows(const Arguments& arguments, int64_t key_head, int which) const {
  const HeadLayout& layout = sizes_.has_past ? present_[which] : fresh_[which];
  const std::byte* data =
      sizes_.has_past ? arguments.output<std::byte>(1 + which) : fresh(arguments, which);
  return {data + layout.offset(key_head / sizes_.key_heads, key_head % sizes_.key_heads, 0),
          layout.position, layout.size};
}

AttentionTask AttentionLayout::task(const Arguments& arguments, const ops::SequenceExtent* extents,
                                    int64_t key_head, int64_t first,
                                    std::span<Query> queries) const {
  using namespace attention_input;
  const int64_t sequence = key_head / sizes_.key_heads;
  const int64_t first_head = key_head % sizes_.key_heads * group_;
  int64_t token = first / group_;
  int64_t member = first % group_;
  for (Query& query : queries) {
    const int64_t head = first_head + member;
    const ops::KeyRange seen = ops::seen_keys(*op_, extents[sequence], token);
    query = {
        reinterpret_cast<const float*>(arguments.input<std::byte>(kQueries) +
                                       queries_.offset(sequence, head, token)),
        reinterpret_cast<float*>(arguments.output<std::byte>(0) +
                                 results_.offset(sequence, head, token)),
        mask_ ? arguments.input<std::byte>(kMask) + mask_->offset(sequence, head, token) : nullptr,
        seen.first,
        seen.end,
        has_sinks_ ? arguments.input<float>(kSinks)[head]
                   : -std::numeric_limits<float>::infinity()};
    if (++member == group_) {
      member = 0;
      ++token;
    }
  }
  return {scoring_, queries.data(), std::ssize(queries), rows(arguments, key_head, 0),
          rows(arguments, key_head, 1)};
}

}  // namespace dunnock::cpu
