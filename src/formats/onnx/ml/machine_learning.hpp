#pragma once

// What the files that lower ai.onnx.ml share.

#include "formats/onnx/layer.hpp"

namespace dunnock::onnx {

using Reals = std::vector<double>;

/// A list of floats, or the tensor that stands for it as NAME_as_tensor.
Reals real_list(Layer& layer, std::string_view name);
/// The elements of an attribute that is a tensor.
Reals real_tensor(Layer& layer, std::string_view name);
/// Throws unless a list has the wanted length.
void require_length(std::string_view name, size_t found, int64_t wanted);
/// The elements of a matrix that is yet to be filled in. Throws if it would be over the limit.
Reals blank_matrix(const Layer& layer, int64_t rows, int64_t columns, double value = 0);
Term constant_of(const Layer& layer, DataType type, const Shape& shape, const Reals& values);
/// An attribute's floats as a matrix of this many rows.
Term matrix_attribute(Layer& layer, std::string_view name, int64_t rows, DataType type);

/// An input as a matrix with a row for each sample. A vector is one sample.
Term samples(Layer& layer, size_t index = 0);

/// These have TreeEnsemble's numbers.
enum class PostTransform { None, Softmax, Logistic, SoftmaxZero, Probit };
PostTransform read_post_transform(Layer& layer);
Term transformed(Term scores, PostTransform transform);
/// The transformed scores of two classes, from a column of the second's. Untransformed, the two
/// add up to `total`.
Term scores_of_both(Term second, PostTransform transform, double total);

/// A classifier's labels.
class Classes {
 public:
  /// `integers` names the attribute that has them, unless they are strings.
  Classes(Layer& layer, std::string_view integers);

  [[nodiscard]] int64_t count() const { return count_; }
  /// Sets the outputs: the labels at these positions, and the scores.
  void output(Term positions, Term scores) const;

 private:
  Layer& layer_;
  Integers labels_;
  int64_t count_;
};

/// Where each row's highest score first is.
Term highest(Term scores);

// In trees.cpp.
void tree_ensemble(Layer& layer);
void tree_ensemble_classifier(Layer& layer);
void tree_ensemble_regressor(Layer& layer);

// In kernels.cpp.
void linear_classifier(Layer& layer);
void linear_regressor(Layer& layer);
void svm_classifier(Layer& layer);
void svm_regressor(Layer& layer);
/// From each row of one matrix to each row of another, in float64.
Term squared_distances(Term left, Term right);

}  // namespace dunnock::onnx
