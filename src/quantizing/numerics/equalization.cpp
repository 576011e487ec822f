#include "quantizing/numerics/equalization.hpp"

#include <algorithm>
#include <cmath>

namespace dunnock::quantizing {
namespace {

// Unless a layer or a normalisation takes them in, offsets and factors each cost a pass over the
// tensor. So each has to leave no more than this share of the squared error.
constexpr double kWorthAPass = 0.8;

/// A factor is a channel's size to one power, over the length of its weights to another.
struct Powers {
  float size = 0;
  float weights = 0;
};

/// Calls function(output, first channel, weights) for each tap of each output.
void for_each_tap(const Reader& reader,
                  const std::function<void(int64_t, int64_t, std::span<const float>)>& function) {
  const std::span<const float> all = reader.weights.values<float>();
  const int64_t outputs = reader.weights.shape()[0];
  const int64_t channels = reader.weights.shape()[-1];
  const int64_t depth = std::ssize(all) / outputs;
  for (int64_t first = 0; first < std::ssize(all); first += channels) {
    const int64_t output = first / depth;
    function(output, output / (outputs / reader.groups) * channels, all.subspan(first, channels));
  }
}

/// Raises those that are far below the rest, as a channel that was quiet may not always be.
Floats with_floor(Floats sizes) {
  const float floor = positive_median(sizes) / 2;
  for (float& size : sizes) size = std::max(size, floor);
  return sizes;
}

/// Estimates the squared errors of the readers' results, each relative to that result.
class NoiseModel {
 public:
  NoiseModel(const std::vector<Reader>& readers, Floats variances)
      : readers_(readers), variances_(std::move(variances)), gains_(variances_.size()) {
    for (const Reader& reader : readers) {
      Floats squares(gains_.size());
      for_each_tap(reader, [&](int64_t, int64_t first, std::span<const float> weights) {
        for (size_t i = 0; i < weights.size(); ++i) squares[first + i] += weights[i] * weights[i];
      });
      float signal = 1e-30F;
      for (size_t i = 0; i < squares.size(); ++i) signal += squares[i] * variances_[i];
      add_scaled(gains_.data(), squares.data(), 1 / signal, std::ssize(gains_));
      signals_.push_back(signal);
    }
  }

  /// The largest is 1.
  [[nodiscard]] Floats factors(const Floats& sizes, Powers powers) const {
    Floats lengths = gains_;
    for (float& length : lengths) length = std::sqrt(length);
    lengths = with_floor(lengths);
    Floats found = with_floor(sizes);
    for (size_t i = 0; i < found.size(); ++i) {
      found[i] = std::pow(found[i], powers.size) / std::pow(lengths[i], powers.weights);
    }
    const float largest = std::ranges::max(found);
    for (float& factor : found) factor = std::max(factor / largest, 1e-6F);
    return found;
  }

  /// `range` is the mean square of the range that the divided tensor's steps cover.
  [[nodiscard]] double error(const Floats& factors, double range) const {
    // Feedback in rounding leaves about this much of the weights' squared error.
    constexpr double kLeftByFeedback = 0.7;
    // Bounded sums cost weights some of their 127.
    constexpr double kWeightSteps = 80;
    double total = 0;
    for (size_t i = 0; i < gains_.size(); ++i) {
      total += range / (255 * 255) * gains_[i] * factors[i] * factors[i];
    }
    for (size_t index = 0; index < readers_.size(); ++index) {
      const Reader& reader = readers_[index];
      const int64_t outputs = reader.weights.shape()[0];
      const int64_t channels = reader.weights.shape()[-1];
      const int64_t taps = reader.weights.shape().element_count() / outputs / channels;
      std::vector<double> inputs(reader.groups);
      for (size_t i = 0; i < factors.size(); ++i) {
        inputs[i / channels] += static_cast<double>(taps) * variances_[i] / factors[i] / factors[i];
      }
      Floats peaks(outputs);
      for_each_tap(reader, [&](int64_t output, int64_t first, std::span<const float> weights) {
        float peak = peaks[output];
        for (size_t i = 0; i < weights.size(); ++i) {
          peak = std::max(peak, std::abs(weights[i] * factors[first + i]));
        }
        peaks[output] = peak;
      });
      for (int64_t output = 0; output < outputs; ++output) {
        const double step = peaks[output] / kWeightSteps;
        total += kLeftByFeedback * step * step * inputs[output / (outputs / reader.groups)] /
                 signals_[index];
      }
    }
    // Rounding errors are spread evenly over a step.
    return total / 12;
  }

 private:
  const std::vector<Reader>& readers_;
  Floats variances_;
  /// How much a squared error in each channel adds to the total.
  Floats gains_;
  Floats signals_;
};

/// The square of the range of a row that lies between these, once it is divided.
double squared_range(const float* lows, const float* highs, const Floats& factors) {
  float low = 0;
  float high = 0;
  for (size_t i = 0; i < factors.size(); ++i) {
    low = std::min(low, lows[i] / factors[i]);
    high = std::max(high, highs[i] / factors[i]);
  }
  return std::pow(double{high} - low, 2);
}

}  // namespace

TensorFactors equalize_tensors(const std::vector<const ChannelRanges*>& tensors,
                               const std::vector<Reader>& readers) {
  const size_t channels = tensors[0]->low.size();
  Floats sizes(channels);
  Floats variances(channels);
  for (const ChannelRanges* tensor : tensors) {
    for (size_t i = 0; i < channels; ++i) {
      sizes[i] = std::max({sizes[i], -tensor->low[i], tensor->high[i]});
    }
    add_scaled(variances.data(), tensor->variances().data(), 1 / static_cast<float>(tensors.size()),
               std::ssize(variances));
  }
  const NoiseModel model(readers, variances);
  const auto error_with = [&](const Floats& factors) {
    // Along a chain of residuals, a reader meets about half of all the roundings.
    double range = 0;
    for (const ChannelRanges* tensor : tensors) {
      range += squared_range(tensor->low.data(), tensor->high.data(), factors);
    }
    return model.error(factors, range * (1 + 1 / static_cast<double>(tensors.size())) / 2);
  };
  TensorFactors best;
  const double plain = error_with(Floats(channels, 1));
  double least = kWorthAPass * plain;
  // No power is 1, as a channel's extremes in a few samples understate it more the smaller it is.
  for (const Powers powers :
       {Powers{0.25F, 0}, {0.5F, 0}, {0.5F, 0.25F}, {0.85F, 0}, {0.85F, 0.2F}}) {
    Floats factors = model.factors(sizes, powers);
    const double error = error_with(factors);
    if (!(error < least)) continue;
    least = error;
    best = {std::move(factors), plain - error};
  }
  return best;
}

Equalization equalize_rows(const Floats& examples, const Floats& means,
                           const std::vector<Reader>& readers) {
  const size_t channels = means.size();
  ChannelRanges spread(channels);
  spread.add(examples, {});
  const Floats variances = spread.variances();
  const NoiseModel model(readers, variances);
  Equalization best;
  double least = std::numeric_limits<double>::infinity();
  for (const bool shifts : {false, true}) {
    Floats rows = examples;
    for (size_t first = 0; shifts && first < rows.size(); first += channels) {
      add_scaled(&rows[first], means.data(), -1, std::ssize(means));
    }
    // Between a channel's usual size and its greatest.
    Floats sizes(channels);
    for (size_t i = 0; i < channels; ++i) {
      const float offset = shifts ? means[i] : 0;
      sizes[i] = std::sqrt(std::hypot(std::sqrt(variances[i]), means[i] - offset) *
                           std::max(spread.high[i] - offset, offset - spread.low[i]));
    }
    for (const Powers powers : {Powers{}, {0.25F, 0.25F}, {0.5F, 0.5F}, {0.75F, 0.25F}}) {
      const Floats factors = model.factors(sizes, powers);
      double range = 0;
      for (size_t first = 0; first < rows.size(); first += channels) {
        range += squared_range(&rows[first], &rows[first], factors);
      }
      const bool scales = powers.size > 0;
      const double error = model.error(factors, range / static_cast<double>(spread.rows)) /
                           (shifts ? kWorthAPass : 1) / (scales ? kWorthAPass : 1);
      if (!(error < least)) continue;
      least = error;
      best = {scales ? factors : Floats(), shifts ? means : Floats()};
    }
  }
  return best;
}

Floats scaled_weights(const Reader& reader, const Floats& factors) {
  Floats scaled(reader.weights.values<float>().size());
  float* to = scaled.data();
  for_each_tap(reader, [&](int64_t, int64_t first, std::span<const float> weights) {
    for (size_t i = 0; i < weights.size(); ++i) to[i] = weights[i] * factors[first + i];
    to += weights.size();
  });
  return scaled;
}

}  // namespace dunnock::quantizing
