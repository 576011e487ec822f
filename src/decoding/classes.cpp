#include "decoding/classes.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/elements.hpp"
#include "decoding/labels.hpp"
#include "decoding/outputs.hpp"
#include "runtime/guarded.hpp"

namespace dunnock {
namespace decoding {

std::int64_t class_count(const Shape& shape) {
  if (shape.rank() == 0 || shape.element_count() == 0) return 0;
  if (shape.rank() == 1) return shape[0];
  const std::int64_t classes = *std::max_element(shape.begin() + 1, shape.end());
  return shape[0] * classes == shape.element_count() ? classes : 0;
}

std::vector<Class> top_classes(const TensorView& scores, const Labels& labels, int count) {
  const std::vector<double> all = read_reals(scores);
  const auto classes = static_cast<std::size_t>(class_count(scores.shape()));
  const auto shown = static_cast<std::ptrdiff_t>(std::min<std::size_t>(count, classes));
  std::vector<Class> best;
  for (std::size_t start = 0; start < all.size(); start += classes) {
    const std::span<const double> row = std::span(all).subspan(start, classes);
    const auto rank = [&](std::int64_t index) {
      return std::pair(std::isnan(row[index]) ? HUGE_VAL : -row[index], index);
    };
    std::vector<std::int64_t> order(classes);
    std::iota(order.begin(), order.end(), 0);
    std::partial_sort(
        order.begin(), order.begin() + shown, order.end(),
        [&](std::int64_t left, std::int64_t right) { return rank(left) < rank(right); });
    order.resize(shown);
    for (const std::int64_t index : order) {
      best.push_back({index, label_of(labels, index), row[index]});
      if (all.size() > classes) best.back().row = start / classes;
    }
  }
  return best;
}

}  // namespace decoding

std::vector<Class> classify(const Model& model, const Tensors& outputs,
                            const DecodeOptions& options) {
  using namespace decoding;
  return runtime::guarded([&] {
    const std::vector<Port>& ports = model.outputs();
    const auto classes = [&](size_t index) { return class_count(outputs[index].shape()); };
    std::vector<size_t> found = candidates(ports, outputs, options);
    std::erase_if(found, [&](size_t index) { return classes(index) == 0; });
    if (found.size() > 1) {
      std::erase_if(found, [&](size_t index) {
        return labels_for(options.labels, ports[index].labels, classes(index)).empty();
      });
    }
    if (found.size() != 1) {
      fail(ErrorKind::InvalidInput,
           "expected one output of [classes] or [batch, classes], or among several, one that is "
           "named or that the labels suit. {}",
           describe_outputs(outputs));
    }
    const Port& port = ports[found[0]];
    return top_classes(real_floats(outputs[found[0]], port),
                       required_labels(options.labels, port.labels, classes(found[0]), "scores"),
                       options.top.value_or(kTopClasses));
  });
}

}  // namespace dunnock
