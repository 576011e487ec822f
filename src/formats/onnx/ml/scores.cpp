// The attributes, samples, scores and labels of the models in ai.onnx.ml.

#include <numbers>

#include "core/elements.hpp"
#include "core/memory.hpp"
#include "formats/onnx/ml/machine_learning.hpp"

namespace dunnock::onnx {
namespace {

using op::CompareKind;
using op::UnaryKind;

/// ONNX Runtime and ONNX's reference both define it by Winitzki's approximation of erf's inverse.
Term probit(Term share) {
  constexpr double kShape = 0.147;
  const Term x = share.cast(DataType::Float64) * 2 - 1;
  const Term logarithm = ((x.scalar(1) - x) * (x + 1)).unary(UnaryKind::Log);
  const Term middle = logarithm / 2 + 2 / (std::numbers::pi * kShape);
  const Term root = (middle * middle - logarithm / kShape).unary(UnaryKind::Sqrt);
  return (x.unary(UnaryKind::Sign) * ((root - middle) * 2).unary(UnaryKind::Sqrt))
      .cast(share.type());
}

/// A softmax in which a score of zero has no share.
Term softmax_without_zeros(Term scores) {
  const Term is_zero = scores.unary(UnaryKind::Abs).compare(CompareKind::LessEqual, 1e-7);
  return is_zero.select(scores.scalar(-kInfinity), scores).apply(op::Softmax{});
}

}  // namespace

Reals real_list(SourceLayer& layer, std::string_view name) {
  const std::string as_tensor = text("{}_as_tensor", name);
  if (layer.has(as_tensor)) return real_tensor(layer, as_tensor);
  const std::vector<float> values = layer.reals(name);
  return {values.begin(), values.end()};
}

Reals real_tensor(SourceLayer& layer, std::string_view name) {
  return layer.term(layer.tensor(name).value).reals().value_or(Reals{});
}

void require_length(std::string_view name, size_t found, int64_t wanted) {
  if (static_cast<int64_t>(found) != wanted) {
    invalid("attribute \"{}\" needs {} entries, but has {}", name, wanted, found);
  }
}

Reals blank_matrix(const SourceLayer& layer, int64_t rows, int64_t columns, double value) {
  const int64_t most = layer.emitter().limits().tensor_bytes;
  if (checked_multiply(checked_multiply(rows, columns), sizeof(double)) > most) {
    fail(ErrorKind::Limit, "its table of {} by {} is over the limit of {} bytes", rows, columns,
         most);
  }
  return Reals(rows * columns, value);  // NOLINT(modernize-return-braced-init-list)
}

Term constant_of(const SourceLayer& layer, DataType type, const Shape& shape, const Reals& values) {
  const Tensor tensor = uninitialized_tensor(type, shape);
  write_reals(values, tensor);
  return layer.constant(tensor);
}

Term matrix_attribute(SourceLayer& layer, std::string_view name, int64_t rows, DataType type) {
  const Reals values = real_list(layer, name);
  if (values.empty() || rows < 1 || std::ssize(values) % rows != 0) {
    invalid("attribute \"{}\" needs {} equal rows, but has {} entries", name, rows, values.size());
  }
  return constant_of(layer, type, {rows, std::ssize(values) / rows}, values);
}

Term samples(SourceLayer& layer, size_t index) {
  const Term x = layer.ranked_if_declared(layer.input(index), index);
  if (x.shape().has_rank()) return x.rank() == 1 ? x.unsqueeze({0}) : x.with_rank(2);
  return x.broadcast_to(layer.list({1, 1})).with_rank(2);
}

PostTransform read_post_transform(SourceLayer& layer) {
  return static_cast<PostTransform>(
      layer.choice("post_transform", {"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"}));
}

Term transformed(Term scores, PostTransform transform) {
  if (transform == PostTransform::None) return scores;
  if (transform == PostTransform::Logistic) return scores.unary(UnaryKind::Sigmoid);
  if (transform == PostTransform::Probit) return probit(scores);
  if (scores.size(1) == 1) {
    unsupported("runtimes disagree on the softmax of one score; give it LOGISTIC or NONE instead");
  }
  return transform == PostTransform::Softmax ? scores.apply(op::Softmax{})
                                             : softmax_without_zeros(scores);
}

Term scores_of_both(Term second, PostTransform transform, double total) {
  if (transform != PostTransform::None && transform != PostTransform::Logistic) {
    unsupported("with one score for two classes, only LOGISTIC and NONE are defined as transforms");
  }
  const Term first = second.scalar(transform == PostTransform::None ? total : 0) - second;
  return transformed(concatenate({first, second}, 1), transform);
}

Classes::Classes(SourceLayer& layer, std::string_view integers)
    : layer_(layer),
      labels_(layer.integers(integers)),
      count_(std::ssize(labels_) + std::ssize(layer.strings("classlabels_strings"))) {
  if (count_ == 0 || (!labels_.empty() && count_ != std::ssize(labels_))) {
    invalid("it needs labels in just one of \"{}\" and \"classlabels_strings\"", integers);
  }
}

void Classes::output(Term positions, Term scores) const {
  if (!labels_.empty()) {
    layer_.output(0, layer_.list(labels_).gather(positions.cast(DataType::Int64)));
  } else if (layer_.wants(0)) {
    unsupported(
        "its labels are strings, which no tensor here holds; train it on numbered classes, or "
        "take the label out of the model's outputs and keep the scores");
  }
  layer_.output(1, scores.cast(DataType::Float32));
}

Term highest(Term scores) { return scores.apply(op::ArgReduce{1}); }

}  // namespace dunnock::onnx
