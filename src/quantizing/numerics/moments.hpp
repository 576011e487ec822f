#pragma once

#include <random>

#include "ops/window.hpp"
#include "quantizing/numerics/workers.hpp"

namespace dunnock::quantizing {

/// How rounding errors in some columns of the weights are best made up for by the others.
struct Feedback {
  /// They are rounded from the last to the first.
  std::vector<int64_t> columns;
  /// [columns, columns]. Row k has the share of each later column's error that k is to take on.
  Floats shares;
  /// What a squared error costs in each, once the rest have made up for it.
  Floats costs;
};

/// The means and the covariance of the rows that a layer's weights meet: its input's last axis, or
/// a convolution's windows. A long row is cut into blocks, between which no covariance is kept.
/// Groups have their own means, and share one covariance.
class Moments {
 public:
  /// `weights` is the layer's shape: [outputs, window..., channels of a group].
  Moments(const Shape& weights, int64_t groups);

  /// The columns of a block, for such weights.
  static int64_t block_of(const Shape& weights);

  /// Takes a few hundred of a tensor's rows, at random, to be added by `flush`.
  void sample(const float* input, const ops::WindowGeometry& geometry);
  /// Does nothing unless so many rows are waiting.
  void flush(Workers& workers, int thread, int64_t least_rows);

  [[nodiscard]] int64_t rows() const { return rows_; }
  /// [groups, a row of the weights]
  [[nodiscard]] Floats means() const;
  /// Some of the rows, chosen evenly from all, if the weights are a matrix.
  [[nodiscard]] const Floats& examples() const { return examples_; }

  /// For inputs that are divided by each channel's factor, if there are any. `centered` is whether
  /// the bias will make up for the mean error. `damping` is how much the error of each weight
  /// itself counts, beside a typical input's.
  [[nodiscard]] std::vector<Feedback> feedback(const Floats& factors, bool centered, float damping,
                                               Workers& workers) const;

 private:
  /// Positions go through each channel's taps in turn, so that a block has those together.
  [[nodiscard]] int64_t column_at(int64_t position) const {
    return position % taps_ * channels_ + position / taps_;
  }
  void take_window(const float* input, const ops::WindowGeometry& geometry, int64_t pixel);
  [[nodiscard]] Floats covariance(size_t block, const Floats& factors, bool centered) const;

  int64_t channels_;
  int64_t taps_;
  int64_t depth_;
  int64_t groups_;
  int64_t block_;
  bool keeps_examples_;
  int64_t rows_ = 0;
  /// [groups, positions]
  std::vector<double> sums_;
  /// For each block: the rows that are waiting, and the sums of their products.
  std::vector<Floats> waiting_;
  std::vector<Floats> products_;
  Floats examples_;
  Floats window_;
  std::minstd_rand random_;
};

}  // namespace dunnock::quantizing
