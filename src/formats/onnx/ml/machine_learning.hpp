#pragma once

// What the files that lower ai.onnx.ml share.

#include "formats/onnx/layer.hpp"

namespace dunnock::onnx {

using Reals = std::vector<double>;

/// A list of floats, or the tensor that stands for it as NAME_as_tensor.
Reals real_list(SourceLayer& layer, std::string_view name);
/// The elements of an attribute that is a tensor.
Reals real_tensor(SourceLayer& layer, std::string_view name);
/// Throws unless a list has the wanted length.
void require_length(std::string_view name, size_t found, int64_t wanted);
/// The elements of a matrix that is yet to be filled in. Throws if it would be over the limit.
Reals blank_matrix(const SourceLayer& layer, int64_t rows, int64_t columns, double value = 0);
Term constant_of(const SourceLayer& layer, DataType type, const Shape& shape, const Reals& values);
/// An attribute's floats as a matrix of this many rows.
Term matrix_attribute(SourceLayer& layer, std::string_view name, int64_t rows, DataType type);

/// An input as a matrix with a row for each sample. A vector is one sample.
Term samples(SourceLayer& layer, size_t index = 0);

/// These have TreeEnsemble's numbers.
enum class PostTransform { None, Softmax, Logistic, SoftmaxZero, Probit };
PostTransform read_post_transform(SourceLayer& layer);
Term transformed(Term scores, PostTransform transform);
/// The transformed scores of two classes, from a column of the second's. Untransformed, the two
/// add up to `total`.
Term scores_of_both(Term second, PostTransform transform, double total);

/// A classifier's labels.
class Classes {
 public:
  /// `integers` names the attribute that has them, unless they are strings.
  Classes(SourceLayer& layer, std::string_view integers);

  [[nodiscard]] int64_t count() const { return count_; }
  /// Sets the outputs: the labels at these positions, and the scores.
  void output(Term positions, Term scores) const;

 private:
  SourceLayer& layer_;
  Integers labels_;
  int64_t count_;
};

/// Where each row's highest score first is.
Term highest(Term scores);

// In trees.cpp.
void tree_ensemble(SourceLayer& layer);
void tree_ensemble_classifier(SourceLayer& layer);
void tree_ensemble_regressor(SourceLayer& layer);

// In kernels.cpp.
void linear_classifier(SourceLayer& layer);
void linear_regressor(SourceLayer& layer);
void svm_classifier(SourceLayer& layer);
void svm_regressor(SourceLayer& layer);
/// From each row of one matrix to each row of another, in float64.
Term squared_distances(Term left, Term right);

}  // namespace dunnock::onnx
