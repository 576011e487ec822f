#pragma once

// Operators of your own. Give them to a load in Options::custom_operators.

#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "dunnock/error.hpp"
#include "dunnock/operators.hpp"
#include "dunnock/tensor.hpp"

namespace dunnock {

/// One use of a custom operator. It is valid during the call that it is given to. Later releases
/// may add fields at the end.
struct CustomNode {
  /// Its name, and its TFLite options or ONNX attributes.
  const op::Custom& op;
  /// An input that is left out reads as an empty tensor, float32[0].
  std::span<const TensorInfo> inputs{};
  /// In `infer`, what the model says of each output, or float32[...] where it says nothing. In
  /// `run`, what `infer` gave.
  std::span<const TensorInfo> outputs{};

  /// `fallback` if the node has no such attribute. Throws if it has one of another type than T,
  /// which is among op::Attribute's.
  template <typename T>
  [[nodiscard]] T attribute(std::string_view name, T fallback) const {
    for (const op::Attribute& found : op.attributes) {
      if (found.name != name) continue;
      if (const T* value = std::get_if<T>(&found.value)) return *value;
      throw Error(ErrorKind::InvalidModel, "attribute \"" + found.name + "\" has the wrong type");
    }
    return fallback;
  }
};

/// A function of its inputs and attributes alone: it isn't run if its outputs are unused or empty.
/// Any threads may call it at once. A std::exception from it becomes an Error that names the node.
class DUNNOCK_API CustomOperator {
 public:
  /// A TFLite custom code; or an ONNX operator type and its domain; or the same two fields of the
  /// op::Custom that is given to a Builder.
  explicit CustomOperator(std::string name, std::string domain = {})
      : name_(std::move(name)), domain_(std::move(domain)) {}
  virtual ~CustomOperator() = default;

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] const std::string& domain() const { return domain_; }

  /// Checks the node, and gives each output's type and shape. At load, dimensions and ranks may be
  /// unknown, in and out. It is called again for each new set of shapes, when all must be static.
  /// An output that is given no quantisation has the one that the model declares.
  [[nodiscard]] virtual std::vector<TensorInfo> infer(const CustomNode& node) const = 0;

  /// Writes every element of the outputs, which overlap nothing and may hold anything.
  virtual void run(const CustomNode& node, std::span<const TensorView> inputs,
                   std::span<const MutableTensorView> outputs) const = 0;

 private:
  std::string name_;
  std::string domain_;
};

}  // namespace dunnock
