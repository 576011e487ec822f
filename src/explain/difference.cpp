#include "explain/difference.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/elements.hpp"
#include "core/memory.hpp"
#include "core/types.hpp"

namespace dunnock::explain {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// Tensors are widened a piece at a time, as doubles would take more memory than the run does.
constexpr int64_t kPieceElements = 1 << 14;
constexpr int64_t kSketchSums = 1024;

/// Knuth's linear generator, whose high bits are the random ones.
uint64_t next_random(uint64_t state) { return state * 6364136223846793005U + 1442695040888963407U; }

/// The elements from `first` on, or as many as a piece has.
MutableTensorView piece_of(const TensorView& tensor, int64_t first) {
  const int64_t count = std::min(kPieceElements, tensor.shape().element_count() - first);
  const std::byte* data = tensor.bytes().data() + first * size_of(tensor.type());
  return mutable_view_of(tensor.type(), {count}, const_cast<std::byte*>(data));
}

/// A tensor's real values.
class Reals {
 public:
  Reals(const TensorView& tensor, const Quantization& steps)
      : dequantized_(steps.empty() ? Tensor() : dequantize(tensor, steps)),
        tensor_(steps.empty() ? tensor : dequantized_) {}

  [[nodiscard]] std::vector<double> piece(int64_t first) const {
    return read_reals(piece_of(tensor_, first));
  }

 private:
  Tensor dequantized_;
  TensorView tensor_;
};

}  // namespace

Difference difference_of(const TensorView& found, const Quantization& found_steps,
                         const TensorView& trusted, const Quantization& trusted_steps) {
  if (found.shape().element_count() != trusted.shape().element_count()) {
    return {kInfinity, kInfinity};
  }
  const bool same_encoding = found.type() == trusted.type() && found_steps == trusted_steps;
  if (same_encoding && std::ranges::equal(found.bytes(), trusted.bytes())) return {};

  const Reals found_reals(found, found_steps);
  const Reals trusted_reals(trusted, trusted_steps);
  const auto for_each_pair = [&](const auto& visit) {
    for (int64_t first = 0; first < found.shape().element_count(); first += kPieceElements) {
      const std::vector<double> left = found_reals.piece(first);
      const std::vector<double> right = trusted_reals.piece(first);
      for (size_t i = 0; i < left.size(); ++i) visit(left[i], right[i]);
    }
  };
  double largest = 0;
  double scale = std::numeric_limits<double>::min();
  bool matches = true;
  for_each_pair([&](double left, double right) {
    if (std::isfinite(left) && std::isfinite(right)) {
      largest = std::max(largest, std::abs(left - right));
      scale = std::max(scale, std::max(std::abs(left), std::abs(right)));
    } else {
      matches &= left == right || (std::isnan(left) && std::isnan(right));
    }
  });
  if (!matches) return {kInfinity, kInfinity};
  // Large integers that differ can be the same double.
  if (largest == 0 && same_encoding && !is_float(found.type())) return {1 / scale, 1};

  double errors = 0;
  double norm = 0;
  for_each_pair([&](double left, double right) {
    if (!std::isfinite(right)) return;
    const double error = left / scale - right / scale;
    errors += error * error;
    norm += (right / scale) * (right / scale);
  });
  // Beside a tensor of zeros, all of the other is error.
  return {largest == 0 ? 0 : std::sqrt(norm > 0 ? errors / norm : 1), largest};
}

void keep_worst(std::optional<Difference>& worst, const std::optional<Difference>& other) {
  if (other && (!worst || other->relative > worst->relative)) worst = other;
}

Sketch::Sketch(const TensorView& tensor, const Quantization& steps)
    : sums_(std::min(tensor.shape().element_count(), kSketchSums)),
      form_(tensor.shape().element_count()) {
  const Reals reals(tensor, steps);
  const int64_t count = tensor.shape().element_count();
  uint64_t state = 0;
  for (int64_t place = 0; place < count;) {
    for (const double value : reals.piece(place)) {
      state = next_random(state);
      if (std::isfinite(value)) {
        const size_t sum = count <= kSketchSums ? place : (state >> 40) % kSketchSums;
        sums_[sum] += state >> 63 != 0 ? value : -value;
        squares_ += value * value;
      } else {
        form_ = next_random(form_ ^ state) + (std::isnan(value) ? 1 : value > 0 ? 2 : 3);
      }
      ++place;
    }
  }
}

double Sketch::distance_from(const Sketch& trusted) const {
  if (form_ != trusted.form_ || sums_.size() != trusted.sums_.size()) return kInfinity;
  double errors = 0;
  for (size_t i = 0; i < sums_.size(); ++i) {
    errors += (sums_[i] - trusted.sums_[i]) * (sums_[i] - trusted.sums_[i]);
  }
  return errors == 0 ? 0 : std::sqrt(trusted.squares_ > 0 ? errors / trusted.squares_ : 1);
}

Extremes extremes_of(const TensorView& tensor) {
  Extremes extremes;
  if (!is_float(tensor.type())) return extremes;
  for (int64_t first = 0; first < tensor.shape().element_count(); first += kPieceElements) {
    for (const double value : read_reals(piece_of(tensor, first))) {
      extremes.has_nan |= std::isnan(value);
      extremes.has_infinity |= std::isinf(value);
      if (std::isfinite(value)) extremes.largest = std::max(extremes.largest, std::abs(value));
    }
  }
  return extremes;
}

void jitter(const MutableTensorView& tensor, double noise, uint32_t seed) {
  if (noise == 0 || !is_float(tensor.type())) return;
  uint64_t state = seed;
  for (int64_t first = 0; first < tensor.shape().element_count(); first += kPieceElements) {
    const MutableTensorView piece = piece_of(tensor, first);
    std::vector<double> values = read_reals(piece);
    for (double& value : values) {
      state = next_random(state);
      const double size = 0.5 + static_cast<double>((state >> 40) & 0xffff) / 0x20000;
      value *= 1 + noise * (state >> 63 != 0 ? size : -size);
    }
    write_reals(values, piece);
  }
}

}  // namespace dunnock::explain
