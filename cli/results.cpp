#include "results.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "console.hpp"

namespace dunnock::cli {
namespace {

constexpr std::size_t kMostValuesListed = 10;

/// Whole numbers keep all their digits.
std::string spell(double value) {
  return value == std::floor(value) && std::abs(value) < 1e16 ? fmt::format("{:.0f}", value)
                                                              : fmt::format("{:.6g}", value);
}

Tensor real_values(const TensorView& tensor, const Quantization& quantization) {
  return quantization.empty() ? quantize(tensor, DataType::Float64)
                              : quantize(dequantize(tensor, quantization), DataType::Float64);
}

}  // namespace

std::int64_t class_count(const Shape& shape) {
  if (shape.rank() == 0 || shape.element_count() == 0) return 0;
  if (shape.rank() == 1) return shape[0];
  const std::int64_t classes = *std::max_element(shape.begin() + 1, shape.end());
  return shape[0] * classes == shape.element_count() ? classes : 0;
}

std::string top_classes(const TensorView& scores, const Quantization& quantization,
                        std::span<const std::string> labels, int count) {
  const Tensor real = real_values(scores, quantization);
  const std::span<const double> all = real.values<double>();
  const auto classes = static_cast<std::size_t>(class_count(scores.shape()));
  const auto shown = static_cast<std::ptrdiff_t>(std::min<std::size_t>(count, classes));
  std::vector<Row> rows;
  for (std::size_t start = 0; start < all.size(); start += classes) {
    const std::span<const double> row = all.subspan(start, classes);
    const auto rank = [&](std::size_t index) {
      return std::pair(std::isnan(row[index]) ? HUGE_VAL : -row[index], index);
    };
    std::vector<std::size_t> order(classes);
    std::iota(order.begin(), order.end(), 0);
    std::partial_sort(
        order.begin(), order.begin() + shown, order.end(),
        [&](std::size_t left, std::size_t right) { return rank(left) < rank(right); });
    order.resize(shown);
    for (const std::size_t index : order) {
      Row& line = rows.emplace_back();
      const std::string number = fmt::format("class {}", index);
      line.push_back(labels.empty() || labels[index].empty() ? number : labels[index]);
      line.push_back(fmt::format("{:.4f}", row[index]));
      if (!labels.empty()) line.push_back(number);
      if (all.size() > classes) line.push_back(fmt::format("row {}", start / classes));
    }
  }
  return table("<><<", rows);
}

std::string summarize(const TensorView& tensor, const Quantization& quantization) {
  const Tensor real = real_values(tensor, quantization);
  const std::span<const double> values = real.values<double>();
  if (values.empty()) return "no values\n";
  if (values.size() <= kMostValuesListed) {
    std::vector<std::string> words(values.size());
    std::transform(values.begin(), values.end(), words.begin(), spell);
    return join(words, " ") + '\n';
  }
  double least = std::numeric_limits<double>::quiet_NaN();
  double most = least;
  double sum = 0;
  std::size_t nans = 0;
  for (const double value : values) {
    least = std::fmin(least, value);
    most = std::fmax(most, value);
    nans += std::isnan(value) ? 1 : 0;
    sum += std::isnan(value) ? 0 : value;
  }
  return fmt::format("min {}, max {}, mean {}{}\n", spell(least), spell(most),
                     spell(sum / static_cast<double>(values.size() - nans)),
                     nans == 0 ? "" : fmt::format(", and {} NaN", nans));
}

}  // namespace dunnock::cli
