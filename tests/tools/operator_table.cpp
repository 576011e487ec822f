// Prints docs/operators.md: what the importers read, and where a sample of each operator is placed.

#include <algorithm>
#include <cstdio>
#include <set>

#include "core/errors.hpp"
#include "dunnock/builder.hpp"
#include "formats/onnx/onnx.hpp"
#include "formats/tflite/tflite.hpp"
#include "ops/fields.hpp"
#include "ops/traits.hpp"

namespace dunnock {
namespace {

/// One input of a sample node, for a column's type.
using Operand = std::function<Value(Builder&, DataType)>;

struct Sample {
  Operator op{};
  std::vector<Operand> operands{};
  /// Tells apart samples of one operator.
  std::string form{};
};

Quantization quantization_for(DataType type) {
  return size_of(type) > 2 || type == DataType::Bool ? Quantization{} : Quantization{{0.125F}, {0}};
}

/// A graph input: of the column's type, unless `fixed` says another.
Operand input(const char* name, const Shape& shape, std::optional<DataType> fixed = {}) {
  return [=](Builder& builder, DataType column) {
    const DataType type = fixed.value_or(column);
    return builder.input(name, {type, shape, quantization_for(type)});
  };
}

Operand weights(const Shape& shape) {
  return [=](Builder& builder, DataType column) {
    const DataType type = column == DataType::Int16 ? DataType::Int8 : column;
    return builder.constant(Tensor(type, shape), quantization_for(type));
  };
}

/// A constant of this type, whatever the column's.
Operand fixed(DataType type, const Shape& shape) {
  return [=](Builder& builder, DataType) { return builder.constant(Tensor(type, shape)); };
}

Operand integers(const Shape& shape, const std::vector<int64_t>& values) {
  return [=](Builder& builder, DataType) { return builder.constant(TensorView(shape, values)); };
}

Operand list(const std::vector<int64_t>& values) { return integers({std::ssize(values)}, values); }

bool goes_to_a_backend(const Operator& op) {
  return !ops::is_control(op) && !std::holds_alternative<op::Custom>(op);
}

/// Adds a sample for each kind of an operator.
template <typename Op>
void add_kinds(std::vector<Sample>& samples, const std::vector<Operand>& operands) {
  using Kind = decltype(Op::kind);
  for (size_t kind = 0; kind < ops::kEnumeration<Kind>.enumerators.size(); ++kind) {
    samples.push_back({Op{.kind = static_cast<Kind>(kind)}, operands});
  }
}

/// Gives each operator that has no sample its default attributes, and as many inputs as it needs.
void add_defaults(std::vector<Sample>& samples, const Shape& shape) {
  ops::for_each_operator([&]<typename Op>(std::type_identity<Op>) {
    const auto is_its = [](const Sample& sample) { return std::holds_alternative<Op>(sample.op); };
    if (!goes_to_a_backend(Op{}) || std::ranges::any_of(samples, is_its)) return;
    Sample& sample = samples.emplace_back(Sample{Op{}});
    for (const ops::InputTraits& each : ops::traits_of(sample.op).inputs) {
      if (each.name != nullptr && !each.is_optional)
        sample.operands.push_back(input(each.name, shape));
    }
  });
}

std::vector<Sample> make_samples() {
  const Operand x = input("x", {4, 8, 8, 8});
  const Operand y = input("y", {4, 8, 8, 8});
  const Operand volume = input("x", {1, 8, 8, 8, 8});
  const Operand square = input("x", {8, 8});
  const Operand indices = input("indices", {8, 8}, DataType::Int64);
  const Operand coordinates = input("coordinates", {8, 1}, DataType::Int64);
  const Operand no_pads = integers({2, 2}, {0, 0, 0, 0});
  const Operand pads = integers({4, 2}, {0, 0, 1, 1, 1, 1, 0, 0});
  const auto resize = [&](op::Interpolation interpolation, const char* form) {
    return Sample{
        op::Resize{.axes = {1, 2}, .interpolation = interpolation}, {x, list({16, 16})}, form};
  };
  std::vector<Sample> samples{
      {op::Convolution{}, {x, weights({8, 3, 3, 8})}},
      {op::Convolution{.groups = 8}, {x, weights({8, 3, 3, 1})}, "depthwise"},
      {op::Convolution{.groups = 2}, {x, weights({8, 3, 3, 4})}, "grouped"},
      {op::Convolution{}, {volume, weights({8, 3, 3, 3, 8})}, "3-D"},
      {op::TransposedConvolution{}, {x, weights({8, 3, 3, 8})}},
      {op::FullyConnected{}, {x, weights({8, 8})}},
      {op::PackedFullyConnected{},
       {x, fixed(DataType::UInt8, {8, 1, 4}), fixed(DataType::Float32, {8, 1})}},
      {op::PackedFullyConnected{}, {x, fixed(DataType::Float16, {8, 8})}, "16-bit weights"},
      {op::Rotary{}, {x, input("cosines", {4, 8, 8}), input("sines", {4, 8, 8})}},
      {op::Attention{}, {x, y, input("values", {4, 8, 8, 8})}},
      {op::Pool{.kind = op::PoolKind::Max, .size = {2, 2}}, {x}},
      {op::Pool{.kind = op::PoolKind::Average, .size = {2, 2}}, {x}},
      resize(op::Interpolation::Nearest, "nearest"),
      resize(op::Interpolation::Linear, "linear"),
      resize(op::Interpolation::Cubic, "cubic"),
      {op::GridSample{}, {x, input("grid", {4, 8, 8, 2}, DataType::Float32)}},
      {op::RoiAlign{}, {x, input("regions", {1, 4}, DataType::Float32), list({0})}},
      {op::Select{}, {input("condition", {8}, DataType::Bool), x, y}},
      {op::Bitcast{.type = DataType::UInt8}, {x}},
      {op::CumulativeSum{}, {x, integers({}, {1})}},
      {op::TopK{}, {x, integers({}, {2})}},
      {op::Softmax{}, {x}},
      {op::Softmax{.logarithm = true}, {x}, "logarithmic"},
      {op::LocalResponseNormalization{.before = 1, .after = 1}, {x}},
      {op::Fourier{}, {input("x", {8, 2})}},
      {op::ShapeOf{}, {input("x", {kDynamic})}},
      {op::Range{}, {input("start", {}), input("limit", {}), input("step", {})}},
      {op::Reshape{}, {x, list({-1})}},
      {op::Squeeze{}, {volume}},
      {op::Unsqueeze{}, {x, list({0})}},
      {op::Transpose{}, {x, list({0, 3, 1, 2})}},
      {op::Broadcast{}, {square, list({2, 8, 8})}},
      {op::Tile{}, {square, list({2, 2})}},
      {op::Slice{}, {x, list({1}), list({3})}},
      {op::StridedSlice{}, {x, list({0}), list({4}), list({2})}},
      {op::Concatenate{.axis = 3}, {x, y}},
      {op::Split{.axis = 3, .count = 2}, {x}},
      {op::Pad{}, {x, pads}},
      {op::Pad{.mode = op::PadMode::Reflect}, {x, pads}, "reflecting"},
      {op::SpaceToBatch{}, {x, list({2, 2}), no_pads}},
      {op::BatchToSpace{}, {x, list({2, 2}), no_pads}},
      {op::SpaceToDepth{.block = 2}, {x}},
      {op::DepthToSpace{.block = 2}, {x}},
      {op::Gather{}, {square, indices}},
      {op::GatherElements{}, {square, indices}},
      {op::GatherNd{}, {square, coordinates}},
      {op::ScatterElements{}, {square, indices, input("updates", {8, 8})}},
      {op::ScatterNd{}, {square, coordinates, input("updates", {8, 8})}},
      {op::Unique{}, {square}},
      {op::NonMaxSuppression{}, {input("boxes", {1, 8, 4}), input("scores", {1, 1, 8})}},
      {op::DetectionPostProcess{},
       {input("boxes", {1, 8, 4}), input("scores", {1, 8, 1}), input("anchors", {8, 4})}},
      {op::Random{}, {list({8}), input("counter", {}, DataType::Int64)}},
  };
  add_kinds<op::Unary>(samples, {x});
  add_kinds<op::Binary>(samples, {x, y});
  add_kinds<op::Compare>(samples, {x, y});
  add_kinds<op::Reduce>(samples, {x, list({1, 2})});
  add_defaults(samples, {4, 8, 8, 8});
  return samples;
}

/// The back end that takes the sample by default, or nothing if it isn't defined for the type.
std::string place(const Sample& sample, DataType type) {
  const bool quantizes = std::holds_alternative<op::Quantize>(sample.op);
  if (std::holds_alternative<op::Random>(sample.op) && type != DataType::Float32) return "";
  try {
    Builder builder;
    std::vector<Value> inputs;
    inputs.reserve(sample.operands.size());
    for (const Operand& operand : sample.operands) inputs.push_back(operand(builder, type));
    NodeOptions options;
    if (quantizes) options.result = {DataType::Int8, {}, {{0.5F}, {1}}};
    builder.output("result", builder.add(sample.op, inputs, options));
    // By way of a .dnk file, which shows that each operator survives one.
    return Network::load(builder.build().to_bytes()).place({.optimize = false}).back().backend;
  } catch (const Error&) {
    return "";
  }
}

std::string backend_table() {
  std::set<std::string> rows;
  std::set<size_t> covered;
  for (const Sample& sample : make_samples()) {
    std::string cells;
    for (const DataType type :
         {DataType::Float32, DataType::Int8, DataType::UInt8, DataType::Int16, DataType::Int32}) {
      const std::string backend = place(sample, type);
      if (!backend.empty()) covered.insert(sample.op.index());
      cells += text(" {} |", backend.empty() ? "-" : backend);
    }
    rows.insert(text("| {}{}{} |{}\n", ops::name_of(sample.op), sample.form.empty() ? "" : ", ",
                     sample.form, cells));
  }
  size_t expected = 0;
  ops::for_each_operator(
      [&]<typename Op>(std::type_identity<Op>) { expected += goes_to_a_backend(Op{}) ? 1 : 0; });
  std::string table =
      "| Operator | float32 | int8 | uint8 | int16 | int32 |\n|---|---|---|---|---|---|\n";
  for (const std::string& row : rows) table += row;
  if (covered.size() != expected) {
    invalid("{} of the {} operators have a sample that runs:\n{}", covered.size(), expected, table);
  }
  return table;
}

std::string format_table(const std::vector<std::pair<std::string, std::string>>& operators) {
  std::string table =
      text("{} operators.\n\n| Operator | Becomes |\n|---|---|\n", operators.size());
  for (const auto& [name, lowering] : operators) table += text("| `{}` | {} |\n", name, lowering);
  return table;
}

std::string page() {
  return text(R"(# Operators

The importers lower each file's operators to the graph's smaller set, and back ends run those. To
see where each node of one model runs, and why, use `dunnock inspect MODEL`.

This page is generated: `build/release/bin/operator_table > docs/operators.md`.

- [Graph operators by back end](#graph-operators-by-back-end)
- [TFLite](#tflite)
- [ONNX](#onnx)

## Graph operators by back end

Each cell is where a typical node runs by default, for that type of input; the 8-bit and 16-bit
types are quantised. `ref` also runs all that `cpu` does, and takes the unusual attributes that `cpu`
refuses. A dash means that the operator isn't defined for the type. `runtime` needs no back end, and
nor do If, Loop, ReadVariable and WriteVariable.

{}
## TFLite

{}
## ONNX

{})",
              backend_table(), format_table(tflite::supported_operators()),
              format_table(onnx::supported_operators()));
}

}  // namespace
}  // namespace dunnock

int main() {
  try {
    return std::fputs(dunnock::page().c_str(), stdout) < 0 ? 1 : 0;
  } catch (const dunnock::Error& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
