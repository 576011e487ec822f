#include "quantizing/numerics/rounding.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "core/memory.hpp"
#include "core/types.hpp"

namespace dunnock::quantizing {
namespace {

// Rows are rounded side by side, so that the loops are over vectors. This many make a product
// worth a call, and keep a slab of a thousand columns within the second-level cache.
constexpr int64_t kSlabRows = 128;
constexpr int64_t kColumnsAtOnce = 64;
constexpr float kMostSum = 128;
constexpr float kLeastScale = 1e-20F;

using Column = std::array<float, kSlabRows>;

/// For a value within 2^22 of 0. Without SSE4, std::rint is a call.
float nearest(float value) {
  constexpr float kNoFraction = 0x1.8p23F;
  return value + kNoFraction - kNoFraction;
}

/// For each row: the totals of the codes of each sign, among columns that are summed together.
struct Totals {
  Column low{};
  Column high{};

  void add(const Column& values) {
    for (int64_t i = 0; i < kSlabRows; ++i) {
      const float value = values[i];
      low[i] += std::min(value, 0.0F);
      high[i] += std::max(value, 0.0F);
    }
  }
};

/// Some rows of the weights, by columns.
class Slab {
 public:
  Slab(const float* weights, int64_t first_row, int64_t rows, int64_t depth, const Grid& grid)
      : grid_(grid),
        first_row_(first_row),
        rows_(rows),
        block_(grid.block > 0 ? grid.block : depth),
        high_(grid.bits == 4 ? 7 : 127),
        low_(grid.bits == 4 ? -8 : -127),
        weights_(depth),
        codes_(depth),
        scales_(divide_up(depth, block_)) {
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t k = 0; k < depth; ++k) weights_[k][row] = weights[(first_row + row) * depth + k];
    }
  }

  void choose_scales(const Floats& costs) {
    for (int64_t first = 0; first < std::ssize(weights_); first += block_) {
      const int64_t end = std::min(first + block_, std::ssize(weights_));
      const Column peaks = peaks_of(first, end);
      Column least;
      least.fill(std::numeric_limits<float>::infinity());
      Column& best = scales_[first / block_];
      const std::span<const float> tried = peak_codes();
      best = scales_for(peaks, tried[0]);
      for (const float code : tried) {
        const Column scales = scales_for(peaks, code);
        const Column errors = errors_with(scales, first, end, costs);
        for (int64_t i = 0; i < kSlabRows; ++i) {
          best[i] = errors[i] < least[i] ? scales[i] : best[i];
          least[i] = std::min(least[i], errors[i]);
        }
      }
    }
  }

  void round_to_nearest() {
    for (int64_t k = 0; k < std::ssize(weights_); ++k) round_column(k, weights_[k]);
  }

  void round_with(const Feedback& feedback, Workers& workers, int thread) {
    const int64_t size = std::ssize(feedback.columns);
    std::vector<Column> errors(size);
    std::vector<Column> targets(kColumnsAtOnce);
    Floats shares;
    for (int64_t end = size; end > 0; end -= kColumnsAtOnce) {
      const int64_t first = std::max<int64_t>(end - kColumnsAtOnce, 0);
      const int64_t count = end - first;
      shares.resize((size - end) * count);
      for (int64_t k = first; k < end; ++k) {
        targets[k - first] = weights_[feedback.columns[k]];
        for (int64_t j = end; j < size; ++j) {
          shares[(j - end) * count + k - first] = feedback.shares[k * size + j];
        }
      }
      if (end < size) {
        const float* taken = workers.multiply(thread, shares.data(), errors[end].data(), size - end,
                                              count, kSlabRows);
        for (int64_t k = 0; k < count; ++k) {
          add_scaled(targets[k].data(), taken + k * kSlabRows, 1, kSlabRows);
        }
      }
      for (int64_t k = end - 1; k >= first; --k) {
        Column& target = targets[k - first];
        for (int64_t j = k + 1; j < end; ++j) {
          add_scaled(target.data(), errors[j].data(), feedback.shares[k * size + j], kSlabRows);
        }
        errors[k] = round_column(feedback.columns[k], target);
      }
    }
  }

  void write(RoundedWeights& to) const {
    int8_t* code = &to.integers.mutable_values<int8_t>()[first_row_ * codes_.size()];
    float* scale = &to.scales[first_row_ * scales_.size()];
    for (int64_t row = 0; row < rows_; ++row) {
      for (const Column& column : codes_) *code++ = static_cast<int8_t>(column[row]);
      for (const Column& column : scales_) *scale++ = column[row];
    }
  }

 private:
  /// The codes that a block's peak is tried at. Beyond the last code, it is clipped.
  [[nodiscard]] std::span<const float> peak_codes() const {
    static constexpr float kFour[] = {-8,    -6.8F, -7.1F, -7.4F, -7.7F, -8.2F, -8.4F, -8.6F,
                                      -8.8F, -9.1F, -9.4F, -9.8F, 6.7F,  7,     7.3F,  7.6F};
    static constexpr float kEight[] = {127, 115, 118, 121, 123, 125, 126, 129,
                                       132, 136, 141, 147, 154, 162, 172, 184};
    return grid_.bits == 4 ? kFour : kEight;
  }

  /// The weight, or the total of those that are summed together, of the greatest size.
  [[nodiscard]] Column peaks_of(int64_t first, int64_t end) const {
    Column peaks{};
    const auto widen = [&](const Column& weights) {
      for (int64_t i = 0; i < kSlabRows; ++i) {
        peaks[i] = std::abs(weights[i]) > std::abs(peaks[i]) ? weights[i] : peaks[i];
      }
    };
    for (int64_t k = first; k < end; ++k) {
      if ((k & grid_.summed_bits) != 0) continue;
      const Totals totals = totals_with(k, weights_);
      widen(totals.low);
      widen(totals.high);
    }
    return peaks;
  }

  [[nodiscard]] Column scales_for(const Column& peaks, float code) const {
    Column scales;
    for (int64_t i = 0; i < kSlabRows; ++i) {
      const float least =
          i < rows_ && !grid_.least_scales.empty() ? grid_.least_scales[first_row_ + i] : 0;
      const float size = std::max({std::abs(peaks[i] / code), least, kLeastScale});
      // A bfloat16 is a float's upper half.
      const uint32_t bits = std::bit_cast<uint32_t>(std::copysign(size, peaks[i] * code));
      scales[i] = grid_.block > 0 ? std::bit_cast<float>((bits + 0x8000) & 0xFFFF'0000) : size;
    }
    return scales;
  }

  /// Of the columns that are summed together with this one, and of itself.
  [[nodiscard]] Totals totals_with(int64_t k, const std::vector<Column>& columns) const {
    Totals totals;
    for (int64_t bits = 0; bits <= grid_.summed_bits; ++bits) {
      if ((bits & ~grid_.summed_bits) == 0) totals.add(columns[k ^ bits]);
    }
    return totals;
  }

  /// The nearest code that the totals of the others leave room for.
  [[nodiscard]] float code_for(float steps, float low_total, float high_total) const {
    const float low = std::max(float{low_}, -kMostSum - low_total);
    const float high = std::min(float{high_}, kMostSum - high_total);
    return nearest(std::min(std::max(low, steps), high));
  }

  [[nodiscard]] Column errors_with(const Column& scales, int64_t first, int64_t end,
                                   const Floats& costs) const {
    Column inverses;
    for (int64_t i = 0; i < kSlabRows; ++i) inverses[i] = 1 / scales[i];
    Column errors{};
    for (int64_t leader = first; leader < end; ++leader) {
      if ((leader & grid_.summed_bits) != 0) continue;
      Totals totals;
      for (int64_t bits = 0; bits <= grid_.summed_bits; ++bits) {
        if ((bits & ~grid_.summed_bits) != 0) continue;
        const float cost = costs[leader + bits];
        const float* weights = weights_[leader + bits].data();
        Column codes;
        for (int64_t i = 0; i < kSlabRows; ++i) {
          codes[i] = code_for(weights[i] * inverses[i], totals.low[i], totals.high[i]);
          const float error = weights[i] - codes[i] * scales[i];
          errors[i] += cost * error * error;
        }
        if (bits < grid_.summed_bits) totals.add(codes);
      }
    }
    return errors;
  }

  /// Gives the column's errors. Codes that are yet to be rounded are 0.
  Column round_column(int64_t k, const Column& targets) {
    const Totals totals = totals_with(k, codes_);
    const Column& scales = scales_[k / block_];
    Column codes;
    for (int64_t i = 0; i < kSlabRows; ++i) {
      codes[i] = code_for(targets[i] / scales[i], totals.low[i], totals.high[i]);
    }
    Column errors;
    for (int64_t i = 0; i < kSlabRows; ++i) errors[i] = weights_[k][i] - codes[i] * scales[i];
    codes_[k] = codes;
    return errors;
  }

  const Grid& grid_;
  int64_t first_row_;
  int64_t rows_;
  int64_t block_;
  float high_;
  float low_;
  std::vector<Column> weights_;
  std::vector<Column> codes_;
  std::vector<Column> scales_;
};

}  // namespace

RoundedWeights round_weights(std::span<const float> weights, int64_t rows, const Grid& grid,
                             const std::vector<Feedback>& feedback, Workers& workers) {
  const int64_t depth = std::ssize(weights) / rows;
  Floats costs(depth, 1);
  for (const Feedback& each : feedback) {
    for (size_t k = 0; k < each.columns.size(); ++k) costs[each.columns[k]] = each.costs[k];
  }
  RoundedWeights rounded{uninitialized_tensor(DataType::Int8, {rows, depth}),
                         Floats(rows * (grid.block > 0 ? divide_up(depth, grid.block) : 1))};
  workers.share(divide_up(rows, kSlabRows), [&](int64_t task, int thread) {
    const int64_t first = task * kSlabRows;
    Slab slab(weights.data(), first, std::min(kSlabRows, rows - first), depth, grid);
    slab.choose_scales(costs);
    if (feedback.empty()) slab.round_to_nearest();
    for (const Feedback& each : feedback) slab.round_with(each, workers, thread);
    slab.write(rounded);
  });
  return rounded;
}

}  // namespace dunnock::quantizing
