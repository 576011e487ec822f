#include "generation/sampler.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <numbers>

#include "core/errors.hpp"

namespace dunnock::generation {
namespace {

// Every processor has vectors of this size, so sums are in one order everywhere.
using Lanes = float __attribute__((vector_size(16)));
using WholeLanes = int32_t __attribute__((vector_size(16)));
constexpr size_t kLanes = 4;
constexpr size_t kBlock = 128;
constexpr float kNever = -std::numeric_limits<float>::infinity();

Lanes all(float value) { return Lanes{value, value, value, value}; }
Lanes larger(Lanes left, Lanes right) { return left > right ? left : right; }

Lanes load(const float* values) {
  Lanes lanes;
  std::memcpy(&lanes, values, sizeof(lanes));
  return lanes;
}

/// 2 to the power of (logit - largest) * factor, to six digits. It is 0 below 2^-126.
Lanes weights_of(Lanes logits, float largest, float factor) {
  constexpr float kRounder = 0x1.8p23F;
  constexpr float kLog = std::numbers::ln2_v<float>;
  const Lanes power = larger((logits - largest) * factor, all(-127));
  const Lanes rounded = power + kRounder;
  const Lanes x = (power - (rounded - kRounder)) * kLog;
  const Lanes square = x * x;
  const Lanes series =
      (x + 1.0F) + square * ((x * (1.0F / 6) + 0.5F) + square * (x * (1.0F / 120) + 1.0F / 24));
  const WholeLanes exponent = (std::bit_cast<WholeLanes>(rounded) + 127) & 255;
  return series * std::bit_cast<Lanes>(exponent << 23);
}

/// Calls visit(block's number, its kBlock logits). The last is filled up with kNever.
template <typename Visit>
void for_each_block(std::span<const float> logits, const Visit& visit) {
  std::array<float, kBlock> last{};
  for (size_t first = 0; first < logits.size(); first += kBlock) {
    const float* block = logits.data() + first;
    if (logits.size() - first < kBlock) {
      last.fill(kNever);
      std::ranges::copy(logits.subspan(first), last.begin());
      block = last.data();
    }
    visit(first / kBlock, block);
  }
}

std::span<const float> block_of(std::span<const float> logits, size_t block) {
  return logits.subspan(block * kBlock, std::min(kBlock, logits.size() - block * kBlock));
}

/// The place at which the masses' running sum passes `target`, from which it takes those before. If
/// rounding leaves them short, it is the last that has any mass.
size_t place_of_mass(std::span<const float> masses, double& target) {
  size_t last = 0;
  for (size_t place = 0; place < masses.size(); ++place) {
    if (target < masses[place]) return place;
    target -= masses[place];
    if (masses[place] > 0) last = place;
  }
  return last;
}

}  // namespace

Sampler::Sampler(const GenerationOptions& options)
    : top_k_(options.top_k),
      top_p_(options.top_p.value_or(1)),
      suppressed_(options.suppress),
      always_suppressed_(suppressed_.size()) {
  const float temperature = options.temperature.value_or(options.top_k || options.top_p ? 1 : 0);
  if (!(temperature >= 0) || std::isinf(temperature)) {
    fail(ErrorKind::InvalidArgument, "temperature must be 0 or more, and finite, but is {}",
         temperature);
  }
  if (top_k_ && *top_k_ < 1) {
    fail(ErrorKind::InvalidArgument, "top_k must be 1 or more, but is {}", *top_k_);
  }
  if (!(top_p_ > 0 && top_p_ <= 1)) {
    fail(ErrorKind::InvalidArgument, "top_p must be over 0 and at most 1, but is {}", top_p_);
  }
  suppressed_.insert(suppressed_.end(), options.suppress_first.begin(),
                     options.suppress_first.end());
  if (temperature == 0) return;
  factor_ = static_cast<float>(std::clamp(std::numbers::log2e / temperature, 1e-30, 1e30));
  random_.seed(options.seed ? *options.seed : std::random_device()());
}

int64_t Sampler::choose(std::span<float> logits, bool is_first) {
  const std::span<const int64_t> hidden =
      std::span(suppressed_).first(is_first ? suppressed_.size() : always_suppressed_);
  saved_.clear();
  for (const int64_t id : hidden) {
    if (id < 0 || id >= std::ssize(logits)) {
      fail(ErrorKind::InvalidArgument, "id {} can't be suppressed, since there are {} logits", id,
           logits.size());
    }
    saved_.push_back(logits[id]);
  }
  for (const int64_t id : hidden) logits[id] = kNever;
  const int64_t chosen = choose_among(logits);
  for (size_t index = 0; index < hidden.size(); ++index) logits[hidden[index]] = saved_[index];
  if (chosen < 0) {
    fail(ErrorKind::InvalidInput,
         "no id can be chosen: a logit is NaN, or the largest that isn't suppressed is infinite");
  }
  return chosen;
}

int64_t Sampler::choose_among(std::span<const float> logits) {
  if (logits.empty() || !find_largest(logits)) return -1;
  const auto best = std::ranges::max_element(blocks_);
  const float largest = *best;
  if (std::isinf(largest)) return -1;
  if (factor_ == 0) {
    return &*std::ranges::find(block_of(logits, best - blocks_.begin()), largest) - logits.data();
  }

  if (!top_k_ && top_p_ == 1) {
    double target = weigh_blocks(logits, largest) * draw();
    const std::span<const float> block = block_of(logits, place_of_mass(masses_, target));
    masses_.clear();
    for (const float logit : block) masses_.push_back(weights_of(all(logit), largest, factor_)[0]);
    return &block[place_of_mass(masses_, target)] - logits.data();
  }

  const double wanted =
      top_p_ * (top_k_ ? weigh_likeliest(logits, largest, *top_k_) : weigh_blocks(logits, largest));
  // Most of the probability is nearly always in a few ids, so the rest needn't be sorted.
  for (int64_t count = 32; !top_k_; count *= 8) {
    if (weigh_likeliest(logits, largest, count) >= wanted || count >= std::ssize(logits)) break;
  }
  size_t kept = 0;
  double mass = 0;
  while (kept < masses_.size() && mass < wanted) mass += masses_[kept++];
  double target = mass * draw();
  return candidates_[place_of_mass(std::span(masses_).first(kept), target)].id;
}

bool Sampler::find_largest(std::span<const float> logits) {
  blocks_.resize((logits.size() + kBlock - 1) / kBlock);
  WholeLanes numbers = WholeLanes{} - 1;
  for_each_block(logits, [&](size_t number, const float* block) {
    Lanes even = all(kNever);
    Lanes odd = all(kNever);
    for (size_t first = 0; first < kBlock; first += 2 * kLanes) {
      const Lanes left = load(block + first);
      const Lanes right = load(block + first + kLanes);
      even = larger(even, left);
      odd = larger(odd, right);
      numbers &= (left >= kNever) & (right >= kNever);
    }
    const Lanes most = larger(even, odd);
    blocks_[number] = std::max(std::max(most[0], most[1]), std::max(most[2], most[3]));
  });
  return (numbers[0] & numbers[1] & numbers[2] & numbers[3]) != 0;
}

double Sampler::weigh_blocks(std::span<const float> logits, float largest) {
  // All of a block that is this many powers of two down is lost in the total's rounding.
  constexpr float kNegligible = -40;
  masses_.assign(blocks_.size(), 0);
  double total = 0;
  for_each_block(logits, [&](size_t number, const float* block) {
    if ((blocks_[number] - largest) * factor_ < kNegligible) return;
    Lanes sums{};
    for (size_t first = 0; first < kBlock; first += kLanes) {
      sums += weights_of(load(block + first), largest, factor_);
    }
    total += masses_[number] = (sums[0] + sums[1]) + (sums[2] + sums[3]);
  });
  return total;
}

double Sampler::weigh_likeliest(std::span<const float> logits, float largest, int64_t count) {
  // So many blocks each have a logit that reaches the threshold.
  float threshold = std::numeric_limits<float>::lowest();
  if (count <= std::ssize(blocks_)) {
    masses_ = blocks_;
    std::ranges::nth_element(masses_, masses_.begin() + count - 1, std::greater());
    threshold = std::max(threshold, masses_[count - 1]);
  }
  candidates_.clear();
  for (size_t block = 0; block < blocks_.size(); ++block) {
    if (blocks_[block] < threshold) continue;
    for (const float& logit : block_of(logits, block)) {
      if (logit >= threshold) candidates_.push_back({logit, &logit - logits.data()});
    }
  }
  const auto end = candidates_.begin() + std::min(count, std::ssize(candidates_));
  std::partial_sort(candidates_.begin(), end, candidates_.end(),
                    [](const Candidate& left, const Candidate& right) {
                      return left.logit != right.logit ? left.logit > right.logit
                                                       : left.id < right.id;
                    });
  candidates_.erase(end, candidates_.end());
  masses_.clear();
  double total = 0;
  for (const Candidate& candidate : candidates_) {
    total += masses_.emplace_back(weights_of(all(candidate.logit), largest, factor_)[0]);
  }
  return total;
}

/// The standard fixes the engine's numbers, but not those of its distributions.
double Sampler::draw() { return static_cast<double>(random_() >> 11) * 0x1p-53; }

}  // namespace dunnock::generation
