#pragma once

// Where an Attention's tensors lie, and how its new keys and values join the past.

#include "backends/cpu/families.hpp"
#include "backends/cpu/kernels/attention.hpp"
#include "ops/attention.hpp"

namespace dunnock::cpu {

/// A tensor of vectors, by their sequence, head and position. All but `size` count bytes.
struct HeadLayout {
  int64_t start = 0;
  int64_t sequence = 0;
  int64_t head = 0;
  int64_t position = 0;
  int64_t size = 0;

  [[nodiscard]] int64_t offset(int64_t of_sequence, int64_t of_head, int64_t of_position) const {
    return start + of_sequence * sequence + of_head * head + of_position * position;
  }
};

/// It takes no more to make, or to keep, for a longer past. `which` is 0 for keys and 1 for values.
class AttentionLayout {
 public:
  AttentionLayout(const Job& job, const op::Attention& op);

  [[nodiscard]] const ops::AttentionSizes& sizes() const { return sizes_; }
  [[nodiscard]] const Scoring& scoring() const { return scoring_; }
  /// The queries of a sequence that share a key head. They are in order of token, and then of head.
  [[nodiscard]] int64_t sharers() const { return sizes_.tokens * group_; }

  /// Writes one for each sequence, and throws if the new keys don't fit.
  void find_extents(const Arguments& arguments, ops::SequenceExtent* extents) const;
  /// Writes the outputs that follow the first.
  void extend_past(const Arguments& arguments, const ops::SequenceExtent* extents) const;

  /// Those that are attended to. Key heads are counted through the whole batch.
  [[nodiscard]] HeadRows rows(const Arguments& arguments, int64_t key_head, int which) const;
  /// The task of so many of a key head's sharers, from `first` on, which it lists in `queries`.
  AttentionTask task(const Arguments& arguments, const ops::SequenceExtent* extents,
                     int64_t key_head, int64_t first, std::span<Query> queries) const;

 private:
  [[nodiscard]] const std::byte* fresh(const Arguments& arguments, int which) const;
  void extend_head(const Arguments& arguments, int which, int64_t sequence, int64_t head,
                   int64_t offset) const;

  const op::Attention* op_;
  ops::AttentionSizes sizes_;
  Scoring scoring_;
  int64_t group_;
  int threads_;
  HeadLayout queries_;
  HeadLayout results_;
  std::optional<HeadLayout> mask_;
  std::array<HeadLayout, 2> fresh_;
  std::array<HeadLayout, 2> past_;
  std::array<HeadLayout, 2> present_;
  std::array<bool, 2> in_place_{};
  std::optional<DataType> offsets_;
  std::optional<DataType> lengths_;
  bool has_sinks_;
};

}  // namespace dunnock::cpu
