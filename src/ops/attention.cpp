#include "ops/attention.hpp"

#include <cmath>

#include "ops/inference.hpp"

namespace dunnock::ops {
namespace {

using namespace attention_input;

Shape float_heads(const TensorInfo& info, std::string_view what) {
  require_float32(info, what);
  return with_rank(info, 4, what);
}

void read_new_keys(const op::Attention& op, const Operands& inputs, AttentionSizes& sizes) {
  if (op.packed_key_heads > 0) {
    if (inputs[kKeys] || inputs[kValues] || op.keys_by_head) {
      invalid("keys and values that are packed with the queries can't be given apart too");
    }
    if (sizes.heads != kDynamic) {
      require_range(sizes.heads, 3 * op.packed_key_heads, kMostSize, "the number of packed heads");
      sizes.heads -= 2 * op.packed_key_heads;
    }
    sizes.key_heads = op.packed_key_heads;
    sizes.new_keys = sizes.tokens;
    sizes.value_size = sizes.size;
    return;
  }
  if (!inputs[kKeys] || !inputs[kValues]) invalid("it needs keys and values");
  const Shape keys = float_heads(*inputs[kKeys].info, "the keys");
  const Shape values = float_heads(*inputs[kValues].info, "the values");
  const int head_axis = op.keys_by_head ? 1 : 2;
  sizes.batch = merge(merge(sizes.batch, keys[0], "the batches of the queries and the keys"),
                      values[0], "the batches of the keys and the values");
  sizes.key_heads = merge(keys[head_axis], values[head_axis], "the heads of keys and of values");
  sizes.new_keys =
      merge(keys[3 - head_axis], values[3 - head_axis], "the numbers of keys and of values");
  sizes.size = merge(sizes.size, keys[3], "the sizes of a query and of a key");
  sizes.value_size = values[3];
}

void read_past(const Operands& inputs, AttentionSizes& sizes) {
  if (!inputs[kPastKeys] || !inputs[kPastValues]) {
    invalid("past keys and past values must be given together");
  }
  const TensorInfo& info = *inputs[kPastKeys].info;
  require(info.type == DataType::Float32 || info.type == DataType::Float16, info, "the past keys",
          "float32 or float16");
  require_same_encoding(*inputs[kPastValues].info, info, "the past values");
  const Shape keys = with_rank(info, 4, "the past keys");
  const Shape values = with_rank(*inputs[kPastValues].info, 4, "the past values");
  for (const Shape* past : {&keys, &values}) {
    sizes.batch = merge(sizes.batch, (*past)[0], "the batches of the queries and the past");
    sizes.key_heads = merge(sizes.key_heads, (*past)[1], "the heads of the keys and the past");
  }
  sizes.size = merge(sizes.size, keys[3], "the sizes of a new key and of a past one");
  sizes.value_size = merge(sizes.value_size, values[3], "the sizes of a new value and a past one");
  sizes.past = merge(keys[2], values[2], "the numbers of past keys and of past values");
  sizes.has_past = true;
  if (!inputs[kTotal]) {
    sizes.keys = add_sizes(sizes.past, sizes.new_keys);
    return;
  }
  const std::optional<int64_t> total = read_integer(inputs[kTotal], "the total length");
  if (total) require_range(*total, 0, kMostSize, "the total length");
  sizes.keys = total && sizes.past != kDynamic ? std::max(*total, sizes.past) : kDynamic;
}

void check_mask(const TensorInfo& mask, const AttentionSizes& sizes) {
  require(mask.type == DataType::Float32 || mask.type == DataType::Bool, mask, "the mask",
          "float32 or bool");
  if (!mask.shape.has_rank()) return;
  require_range(mask.shape.rank(), 0, 4, "the mask's rank");
  const Shape scores{sizes.batch, sizes.heads, sizes.tokens, sizes.keys};
  for (int axis = -mask.shape.rank(); axis < 0; ++axis) {
    const int64_t size = mask.shape[axis];
    if (size == 1 || size == kDynamic || scores[axis] == kDynamic || size == scores[axis]) continue;
    invalid("a mask of {} doesn't broadcast to scores of {}", to_string(mask.shape),
            to_string(scores));
  }
}

/// Where a bound hides some keys it is that of a full square, so the last query sees the last key.
double attention_operations(const CountedNode& node) {
  const auto& op = node.as<op::Attention>();
  const AttentionSizes sizes = sizes_of(op, node.inputs);
  const auto tokens = static_cast<double>(sizes.tokens);
  auto seen = static_cast<double>(sizes.keys);
  if (op.after >= 0) {
    seen -= std::max(0.0, std::min(tokens, seen) - 1 - static_cast<double>(op.after)) / 2;
    if (op.before >= 0) seen = std::min(seen, static_cast<double>(op.before + op.after + 1));
  }
  return 2 * static_cast<double>(sizes.batch) * static_cast<double>(sizes.heads) * tokens * seen *
         static_cast<double>(sizes.size + sizes.value_size);
}

}  // namespace

AttentionSizes sizes_of(const op::Attention& op, const Operands& inputs) {
  require_range(op.packed_key_heads, 0, kMostSize, "the number of packed key heads");
  require_range(op.before, -kMostSize, kMostSize, "the positions seen before a query");
  require_range(op.after, -kMostSize, kMostSize, "the positions seen after a query");
  const Shape queries = float_heads(*inputs[kQueries].info, "the queries");
  AttentionSizes sizes{.batch = queries[0], .tokens = queries[1], .heads = queries[2]};
  sizes.size = queries[3];
  read_new_keys(op, inputs, sizes);
  sizes.keys = sizes.new_keys;
  if (inputs[kPastKeys] || inputs[kPastValues]) {
    read_past(inputs, sizes);
  } else if (inputs[kTotal]) {
    invalid("a total length needs past keys and values");
  }
  if (sizes.key_heads != kDynamic) {
    require_range(sizes.key_heads, 1, kMostSize, "the number of key heads");
    divide_size(sizes.heads, sizes.key_heads, "the number of heads");
  }
  if (sizes.size != kDynamic) require_range(sizes.size, 1, kMostSize, "the size of a head");
  for (const size_t input : {kOffsets, kLengths}) {
    if (!inputs[input]) continue;
    const std::string_view what = input == kOffsets ? "the offsets" : "the lengths";
    require_indices(*inputs[input].info, what);
    sizes.batch = merge(sizes.batch, with_rank(*inputs[input].info, 1, what)[0],
                        "the batches of the queries and of their offsets or lengths");
  }
  if (inputs[kSinks]) {
    require_float32(*inputs[kSinks].info, "the sinks");
    merge(sizes.heads, with_rank(*inputs[kSinks].info, 1, "the sinks")[0],
          "the numbers of heads and of sinks");
  }
  if (inputs[kMask]) check_mask(*inputs[kMask].info, sizes);
  return sizes;
}

float score_scale(const op::Attention& op, int64_t size) {
  return op.scale != 0 ? op.scale : 1 / std::sqrt(static_cast<float>(size));
}

SequenceExtent extent_of(const AttentionSizes& sizes, const int64_t* offset,
                         const int64_t* length) {
  // Past 2^62, no bound can bring a position back among the keys.
  constexpr int64_t kFar = int64_t{1} << 62;
  SequenceExtent extent{offset != nullptr ? std::clamp(*offset, -kFar, kFar) : sizes.past,
                        sizes.keys};
  if (sizes.has_past) {
    extent.length = extent.offset + sizes.new_keys;
    if (extent.offset > sizes.past) {
      fail(ErrorKind::InvalidInput, "the new keys are to follow {} others, but the past has {}",
           extent.offset, sizes.past);
    }
    if (extent.offset < 0 || extent.length > sizes.keys) {
      fail(ErrorKind::InvalidInput, "{} new keys from position {} don't fit in a total of {}",
           sizes.new_keys, extent.offset, sizes.keys);
    }
  }
  if (length != nullptr) extent.length = std::clamp<int64_t>(*length, 0, sizes.keys);
  return extent;
}

const Traits kAttentionTraits{
    .inputs = {data("queries"), optional(data("keys")), optional(data("values")),
               optional(data("mask")), optional(data("past keys")), optional(data("past values")),
               optional(data("offsets")), optional(data("lengths")), optional(sizing("total")),
               optional(data("sinks"))},
    .rounds_freely = true,
    .operations = attention_operations,
};

Outputs outputs_of(const op::Attention& op, const Call& call) {
  const AttentionSizes sizes = sizes_of(op, call.inputs);
  Outputs outputs{{DataType::Float32, {sizes.batch, sizes.tokens, sizes.heads, sizes.value_size}}};
  if (!sizes.has_past) return outputs;
  for (const int64_t size : {sizes.size, sizes.value_size}) {
    outputs.push_back({call[kPastKeys].type, {sizes.batch, sizes.key_heads, sizes.keys, size}});
  }
  return outputs;
}

const Traits kRotaryTraits{
    .inputs = {data("x"), data("cosines"), data("sines")},
    .operations = for_each_written<3>,
};

Outputs outputs_of(const op::Rotary& op, const Call& call) {
  Shape shape = float_heads(call[0], "the input");
  require_range(op.kept_heads, 0, shape[2] == kDynamic ? kMostSize : shape[2],
                "the number of kept heads");
  require_float32(call[1], "the cosines");
  require_float32(call[2], "the sines");
  Shape table = with_rank(call[1], 3, "the cosines");
  const Shape sines = with_rank(call[2], 3, "the sines");
  for (int axis = 0; axis < 3; ++axis) {
    table[axis] = merge(table[axis], sines[axis], "the shapes of the cosines and the sines");
  }
  if (table[0] != 1 && table[0] != kDynamic) {
    shape[0] = merge(shape[0], table[0], "the batches of the input and the tables");
  }
  shape[1] = merge(shape[1], table[1], "the tokens of the input and the tables");
  if (table[2] != kDynamic) {
    require_range(table[2], 0, shape[3] == kDynamic ? kMostSize : shape[3], "the rotated size");
    divide_size(table[2], 2, "the rotated size");
  }
  return {{DataType::Float32, shape}};
}

}  // namespace dunnock::ops
