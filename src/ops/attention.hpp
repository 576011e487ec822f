#pragma once

// The sizes of an Attention, and the rules for which keys a query sees, that back ends share.

#include <algorithm>

#include "ops/definition.hpp"

namespace dunnock::ops {

/// The places of Attention's inputs.
namespace attention_input {
enum : size_t {
  kQueries,
  kKeys,
  kValues,
  kMask,
  kPastKeys,
  kPastValues,
  kOffsets,
  kLengths,
  kTotal,
  kSinks,
};
}  // namespace attention_input

/// Each is kDynamic until it is known.
struct AttentionSizes {
  int64_t batch = kDynamic;
  int64_t tokens = kDynamic;
  int64_t heads = kDynamic;
  int64_t key_heads = kDynamic;
  int64_t size = kDynamic;
  int64_t value_size = kDynamic;
  int64_t new_keys = kDynamic;
  int64_t past = 0;
  /// All that it attends to, seen or not.
  int64_t keys = kDynamic;
  bool has_past = false;
};

/// Validates the node too.
AttentionSizes sizes_of(const op::Attention& op, const Operands& inputs);

/// The factor of a score.
float score_scale(const op::Attention& op, int64_t size);

/// Where one of a batch's sequences lies among the keys.
struct SequenceExtent {
  /// The position of its first query, and of its first new key if there is a past.
  int64_t offset = 0;
  /// From 0 to all the keys.
  int64_t length = 0;
};

/// `offset` and `length` are null if their inputs are left out. Throws ErrorKind::InvalidInput if
/// the new keys don't fit, or would leave a gap after the past.
SequenceExtent extent_of(const AttentionSizes& sizes, const int64_t* offset, const int64_t* length);

/// The keys from `first` up to `end`, which is no less.
struct KeyRange {
  int64_t first = 0;
  int64_t end = 0;
};

/// What a query sees, but for the mask.
inline KeyRange seen_keys(const op::Attention& op, const SequenceExtent& extent, int64_t token) {
  const int64_t position = extent.offset + token;
  const int64_t end =
      op.after < 0 ? extent.length : std::clamp<int64_t>(position + op.after + 1, 0, extent.length);
  return {op.before < 0 ? 0 : std::clamp<int64_t>(position - op.before, 0, end), end};
}

}  // namespace dunnock::ops
