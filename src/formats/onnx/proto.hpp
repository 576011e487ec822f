#pragma once

// The parts of an ONNX file that the importer reads. Every string_view points into the file.

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "core/arithmetic.hpp"
#include "dunnock/shape.hpp"

namespace dunnock::onnx::proto {

/// TensorProto.DataType
enum class ElementType : int32_t {
  Undefined,
  Float,
  UInt8,
  Int8,
  UInt16,
  Int16,
  Int32,
  Int64,
  String,
  Bool,
  Float16,
  Double,
  UInt32,
  UInt64,
  Complex64,
  Complex128,
  BFloat16,
  Float8E4M3Fn,
  Float8E4M3FnUz,
  Float8E5M2,
  Float8E5M2FnUz,
  UInt4,
  Int4,
  Float4E2M1,
  Float8E8M0,
  UInt2,
  Int2,
  Float6E2M3,
  Float6E3M2,
};

struct Tensor {
  std::string_view name{};
  ElementType type = ElementType::Undefined;
  std::vector<int64_t> dimensions{};
  /// raw_data, or the runs of float_data or double_data, all of which are little-endian elements.
  std::vector<std::string_view> bytes{};
  /// int32_data, int64_data or uint64_data.
  std::vector<int64_t> integers{};
  bool is_external = false;
  std::unordered_map<std::string_view, std::string_view> external{};
  /// A sparse tensor has the values above at these indices, in a tensor of these dimensions.
  std::shared_ptr<Tensor> sparse_indices{};
  std::vector<int64_t> dense_dimensions{};
};

struct ValueInfo {
  std::string_view name{};
  /// Undefined for anything but a tensor.
  ElementType type = ElementType::Undefined;
  Shape shape = Shape::unranked();
  /// None, or one for each axis.
  std::vector<std::string_view> dimension_names{};
};

struct Graph;

/// AttributeProto.AttributeType
enum class AttributeType : int32_t {
  Undefined,
  Float,
  Int,
  String,
  Tensor,
  Graph,
  Floats,
  Ints,
  Strings,
  SparseTensor = 11,
};

/// A single number or string is held as a list of one.
struct Attribute {
  std::string_view name{};
  /// In a function, the name of the caller's attribute that this one stands for.
  std::string_view reference{};
  AttributeType type = AttributeType::Undefined;
  std::vector<float> floats{};
  std::vector<int64_t> integers{};
  std::vector<std::string_view> strings{};
  std::shared_ptr<Tensor> tensor{};
  std::shared_ptr<Graph> graph{};
};

struct Node {
  std::string_view name{};
  /// The operator's name, after its domain and a dot unless that is the default one.
  std::string op{};
  std::string_view domain{};
  std::string_view overload{};
  /// An empty name stands for one that is left out.
  std::vector<std::string_view> inputs{};
  std::vector<std::string_view> outputs{};
  std::vector<Attribute> attributes{};

  [[nodiscard]] std::string_view input(size_t index) const {
    return index < inputs.size() ? inputs[index] : std::string_view();
  }
  [[nodiscard]] std::string_view output(size_t index) const {
    return index < outputs.size() ? outputs[index] : std::string_view();
  }
};

struct Graph {
  std::vector<Node> nodes{};
  std::vector<Tensor> initializers{};
  std::vector<ValueInfo> inputs{};
  std::vector<ValueInfo> outputs{};
  std::unordered_map<std::string_view, ValueInfo> declared{};
  std::string_view name{};
  std::string_view description{};

  // What `arrange` works out.

  /// The names that it or its subgraphs take from the graphs around it.
  std::vector<std::string_view> outer_names{};
  /// The nodes that take each name as an input. Null stands for any other use.
  std::unordered_map<std::string_view, std::vector<const Node*>> readers{};
};

/// The version of each domain. The default domain is the empty one.
using Opsets = std::unordered_map<std::string_view, int64_t>;

struct Function {
  std::string op{};  ///< As in Node.
  std::string_view overload{};
  Graph body{};
  std::vector<Attribute> defaults{};
  Opsets opsets{};
};

struct Model {
  Graph graph{};
  Opsets opsets{};
  std::vector<Function> functions{};
  int64_t format_version = 0;
  std::string_view producer{};
  std::string_view producer_version{};
  std::string_view domain{};
  std::optional<int64_t> version{};
  std::string_view description{};
  /// metadata_props
  std::vector<std::pair<std::string_view, std::string_view>> metadata{};
};

/// Throws if the bytes are damaged, or if graphs lie more than `nesting` deep within each other.
Model parse(std::span<const std::byte> bytes, int nesting);

}  // namespace dunnock::onnx::proto
