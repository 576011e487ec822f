#include "quantizing/numerics/moments.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/types.hpp"

namespace dunnock::quantizing {
namespace {

constexpr int64_t kExamples = 256;

/// Replaces a positive definite matrix with the upper triangle U, for which it is U'U. No pivot is
/// let fall below its entry of `least`, which only rounding could bring about.
void factorize(Floats& matrix, const Floats& least, Workers& workers, int thread) {
  constexpr int64_t kRowsAtOnce = 64;
  const int64_t size = std::ssize(least);
  Floats above;
  for (int64_t first = 0; first < size; first += kRowsAtOnce) {
    const int64_t rows = std::min(kRowsAtOnce, size - first);
    if (first > 0) {
      above.resize(first * rows);
      for (int64_t i = 0; i < first; ++i) {
        std::copy_n(&matrix[i * size + first], rows, &above[i * rows]);
      }
      add_scaled(&matrix[first * size],
                 workers.multiply(thread, above.data(), matrix.data(), first, rows, size), -1,
                 rows * size);
    }
    for (int64_t k = first; k < first + rows; ++k) {
      float* const row = &matrix[k * size];
      for (int64_t i = first; i < k; ++i) {
        add_scaled(row + k, &matrix[i * size + k], -matrix[i * size + k], size - k);
      }
      row[k] = std::max(row[k], least[k]);
      const float factor = 1 / std::sqrt(row[k]);
      std::fill_n(row, k, 0);
      for (int64_t j = k; j < size; ++j) row[j] *= factor;
    }
  }
}

}  // namespace

int64_t Moments::block_of(const Shape& weights) {
  // The second bound keeps a layer with few outputs from taking far more than its weights do.
  const int64_t most = std::clamp<int64_t>(8 * weights[0], 32, 1024);
  const int64_t depth = product(weights, 1, weights.rank());
  return divide_up(depth, divide_up(depth, most));
}

Moments::Moments(const Shape& weights, int64_t groups)
    : channels_(weights[-1]),
      taps_(product(weights, 1, weights.rank() - 1)),
      depth_(taps_ * channels_),
      groups_(groups),
      block_(block_of(weights)),
      keeps_examples_(weights.rank() == 2),
      sums_(groups * depth_),
      waiting_(divide_up(depth_, block_)),
      products_(waiting_.size()),
      window_(groups * depth_) {}

void Moments::take_window(const float* input, const ops::WindowGeometry& geometry, int64_t pixel) {
  const int64_t channels = groups_ * channels_;
  for (int64_t tap = 0; tap < taps_; ++tap) {
    int64_t place = 0;
    int64_t stride = 1;
    int64_t outputs = pixel;
    int64_t taps = tap;
    bool is_inside = true;
    for (const ops::WindowAxis* axis : {&geometry.width, &geometry.height, &geometry.depth}) {
      const int64_t at = outputs % axis->output * axis->stride +
                         taps % axis->size * axis->dilation - axis->pad_before;
      is_inside = is_inside && at >= 0 && at < axis->input;
      place += is_inside ? at * stride : 0;
      stride *= axis->input;
      outputs /= axis->output;
      taps /= axis->size;
    }
    for (int64_t i = 0; i < channels; ++i) {
      window_[i * taps_ + tap] = is_inside ? input[(outputs * stride + place) * channels + i] : 0;
    }
  }
  for (size_t i = 0; i < window_.size(); ++i) sums_[i] += window_[i];
  for (const float* row = window_.data(); row != window_.data() + window_.size(); row += depth_) {
    for (int64_t first = 0; first < depth_; first += block_) {
      Floats& waiting = waiting_[first / block_];
      waiting.insert(waiting.end(), row + first, row + std::min(first + block_, depth_));
    }
  }
  if (keeps_examples_) {
    const auto slot = rows_ < kExamples ? rows_ : static_cast<int64_t>(random_() % (rows_ + 1));
    examples_.resize(std::min(rows_ + 1, kExamples) * depth_);
    if (slot < kExamples) std::ranges::copy(window_, &examples_[slot * depth_]);
  }
  ++rows_;
}

void Moments::sample(const float* input, const ops::WindowGeometry& geometry) {
  const int64_t pixels =
      geometry.batch * geometry.depth.output * geometry.height.output * geometry.width.output;
  // Each group gives a row. A batch is many samples, and so gives more.
  const int64_t each = groups_ > 1 ? 64 : keeps_examples_ ? 512 : 256;
  const int64_t taken = std::min(pixels, each * std::min<int64_t>(geometry.batch, 16));
  for (int64_t i = 0; i < taken; ++i) {
    const int64_t first = i * pixels / taken;
    const int64_t among = (i + 1) * pixels / taken - first;
    take_window(input, geometry, first + static_cast<int64_t>(random_() % among));
  }
}

void Moments::flush(Workers& workers, int thread, int64_t least_rows) {
  const int64_t rows = std::ssize(waiting_[0]) / block_;
  if (rows < least_rows) return;
  for (size_t block = 0; block < waiting_.size(); ++block) {
    const Floats taken = std::exchange(waiting_[block], {});
    const int64_t size = std::ssize(taken) / rows;
    products_[block].resize(size * size);
    add_scaled(products_[block].data(),
               workers.multiply(thread, taken.data(), taken.data(), rows, size, size), 1,
               size * size);
  }
}

Floats Moments::means() const {
  Floats found(sums_.size());
  for (int64_t i = 0; i < std::ssize(found); ++i) {
    found[i - i % depth_ + column_at(i % depth_)] =
        static_cast<float>(sums_[i] / static_cast<double>(rows_));
  }
  return found;
}

Floats Moments::covariance(size_t block, const Floats& factors, bool centered) const {
  // What is left of a mean's square may be only its rounding error, which this much outweighs.
  constexpr float kMeanKept = 1e-4F;
  const auto first = static_cast<int64_t>(block) * block_;
  const int64_t size = std::min(block_, depth_ - first);
  const auto rows = static_cast<float>(rows_);
  Floats matrix = products_[block];
  Floats line(size);
  for (int64_t group = 0; centered && group < groups_; ++group) {
    std::copy_n(&sums_[group * depth_ + first], size, line.begin());
    for (int64_t i = 0; i < size; ++i) {
      add_scaled(&matrix[i * size], line.data(), (kMeanKept - 1) * line[i] / rows, size);
    }
  }
  for (int64_t i = 0; i < size; ++i) {
    line[i] = factors.empty() || groups_ > 1 ? 1 : 1 / factors[(first + i) / taps_];
  }
  for (int64_t i = 0; i < size; ++i) {
    const float factor = line[i] / rows;
    for (int64_t j = 0; j < size; ++j) matrix[i * size + j] *= factor * line[j];
  }
  return matrix;
}

std::vector<Feedback> Moments::feedback(const Floats& factors, bool centered, float damping,
                                        Workers& workers) const {
  // Few rows show correlations that others won't have, so each variance is raised by this share,
  // which is empirical.
  const float doubt =
      0.01F + 0.3F * static_cast<float>(block_) / static_cast<float>(rows_ * groups_);
  std::vector<Feedback> found(products_.size());
  workers.share(std::ssize(found), [&](int64_t block, int thread) {
    const Floats matrix = covariance(block, factors, centered);
    auto& [columns, shares, costs] = found[block];
    const int64_t size = std::min(block_, depth_ - block * block_);
    Floats variances(size);
    for (int64_t i = 0; i < size; ++i) variances[i] = std::max(0.0F, matrix[i * size + i]);
    // The inputs that vary most are rounded first, while most others can make up for them.
    const std::vector<size_t> order = ascending({variances.begin(), variances.end()});
    const float floor = std::max(damping * positive_median(variances), 1e-30F);
    shares.resize(size * size);
    for (int64_t k = 0; k < size; ++k) {
      const auto i = static_cast<int64_t>(order[k]);
      const float variance = variances[i];
      for (int64_t j = 0; j < size; ++j) shares[k * size + j] = matrix[i * size + order[j]];
      costs.push_back(doubt * variance + floor);
      shares[k * size + k] = variance + costs.back();
      columns.push_back(column_at(block * block_ + i));
    }
    factorize(shares, costs, workers, thread);
    for (int64_t k = 0; k < size; ++k) {
      const float pivot = shares[k * size + k];
      costs[k] = pivot * pivot;
      for (int64_t j = k; j < size; ++j) shares[k * size + j] /= pivot;
    }
  });
  // Inputs whose squares overflow say nothing that is of use.
  std::erase_if(found, [](const Feedback& each) { return !are_finite(each.shares); });
  if (found.size() < products_.size()) found.clear();
  return found;
}

}  // namespace dunnock::quantizing
