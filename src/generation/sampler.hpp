#pragma once

#include <random>

#include "core/arithmetic.hpp"
#include "dunnock/generator.hpp"

namespace dunnock::generation {

/// Chooses ids from logits. Its arithmetic is single IEEE operations in a fixed order, with no call
/// to the system's `exp`, so a seed means the same on every platform.
class Sampler {
 public:
  /// Throws ErrorKind::InvalidArgument if an option is out of range.
  explicit Sampler(const GenerationOptions& options);

  /// The logits are changed meanwhile, and then put back.
  int64_t choose(std::span<float> logits, bool is_first);

 private:
  struct Candidate {
    float logit = 0;
    int64_t id = 0;
  };

  /// -1 if a logit is NaN, or the largest isn't finite.
  int64_t choose_among(std::span<const float> logits);
  /// Sets `blocks_` to each block's largest logit, and returns whether none is NaN.
  bool find_largest(std::span<const float> logits);
  /// Sets `masses_` to the sum of each block's weights, and returns their total.
  double weigh_blocks(std::span<const float> logits, float largest);
  /// Sets `candidates_` to the likeliest, in order, and `masses_` to their weights, whose total it
  /// returns.
  double weigh_likeliest(std::span<const float> logits, float largest, int64_t count);
  double draw();

  /// From a logit's distance below the largest to a power of two. 0 for greedy.
  float factor_ = 0;
  std::optional<int64_t> top_k_;
  float top_p_;
  /// Those that are suppressed only at first come last.
  std::vector<int64_t> suppressed_;
  size_t always_suppressed_;
  std::mt19937_64 random_;

  std::vector<float> saved_;
  std::vector<float> blocks_;
  std::vector<float> masses_;
  std::vector<Candidate> candidates_;
};

}  // namespace dunnock::generation
