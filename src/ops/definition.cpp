#include "ops/definition.hpp"

#include <algorithm>
#include <array>
#include <limits>

#include "ops/fields.hpp"
#include "ops/inference.hpp"

namespace dunnock::ops {
namespace {

enum class Role { Plain, View, SizedByData, Control };

struct Signature {
  size_t index;  ///< In the Operator variant.
  std::string_view name;
  size_t required_inputs;
  size_t most_inputs;
  uint32_t sizing_inputs = 0;  ///< Bit i is set if input i `sizes_output`.
  Role role = Role::Plain;
};

constexpr size_t kAny = std::numeric_limits<size_t>::max();

template <typename Op, size_t Index = 0>
constexpr size_t index_of() {
  if constexpr (std::is_same_v<Op, std::variant_alternative_t<Index, Operator>>) {
    return Index;
  } else {
    return index_of<Op, Index + 1>();
  }
}

constexpr std::array<Signature, std::variant_size_v<Operator>> kSignatures{{
    {index_of<op::Unary>(), "Unary", 1, 1},
    {index_of<op::Binary>(), "Binary", 2, 2},
    {index_of<op::Compare>(), "Compare", 2, 2},
    {index_of<op::Select>(), "Select", 3, 3},
    {index_of<op::Cast>(), "Cast", 1, 1},
    {index_of<op::Bitcast>(), "Bitcast", 1, 1, 0, Role::View},
    {index_of<op::Quantize>(), "Quantize", 1, 1},
    {index_of<op::Dequantize>(), "Dequantize", 1, 1},
    {index_of<op::Convolution>(), "Convolution", 2, 3},
    {index_of<op::TransposedConvolution>(), "TransposedConvolution", 2, 4, 0b1000},
    {index_of<op::FullyConnected>(), "FullyConnected", 2, 3},
    {index_of<op::MatMul>(), "MatMul", 2, 2},
    {index_of<op::Pool>(), "Pool", 1, 1},
    {index_of<op::Resize>(), "Resize", 1, 4, 0b1110},
    {index_of<op::GridSample>(), "GridSample", 2, 2},
    {index_of<op::RoiAlign>(), "RoiAlign", 3, 3},
    {index_of<op::Reduce>(), "Reduce", 1, 2, 0b10},
    {index_of<op::ArgReduce>(), "ArgReduce", 1, 1},
    {index_of<op::CumulativeSum>(), "CumulativeSum", 2, 2, 0b10},
    {index_of<op::TopK>(), "TopK", 2, 2, 0b10},
    {index_of<op::Softmax>(), "Softmax", 1, 1},
    {index_of<op::LayerNormalization>(), "LayerNormalization", 1, 3},
    {index_of<op::LocalResponseNormalization>(), "LocalResponseNormalization", 1, 1},
    {index_of<op::Fourier>(), "Fourier", 1, 2, 0b10},
    {index_of<op::Determinant>(), "Determinant", 1, 1},
    {index_of<op::ShapeOf>(), "ShapeOf", 1, 1},
    {index_of<op::Range>(), "Range", 3, 3, 0b111},
    {index_of<op::Reshape>(), "Reshape", 2, 2, 0b10, Role::View},
    {index_of<op::Squeeze>(), "Squeeze", 1, 2, 0b10, Role::View},
    {index_of<op::Unsqueeze>(), "Unsqueeze", 2, 2, 0b10, Role::View},
    {index_of<op::Transpose>(), "Transpose", 1, 2, 0b10},
    {index_of<op::Broadcast>(), "Broadcast", 2, 2, 0b10},
    {index_of<op::Tile>(), "Tile", 2, 2, 0b10},
    {index_of<op::Slice>(), "Slice", 3, 5, 0b11110},
    {index_of<op::StridedSlice>(), "StridedSlice", 4, 4, 0b1110},
    {index_of<op::Concatenate>(), "Concatenate", 1, kAny},
    {index_of<op::Split>(), "Split", 1, 2, 0b10},
    {index_of<op::Pad>(), "Pad", 2, 3, 0b10},
    {index_of<op::SpaceToBatch>(), "SpaceToBatch", 3, 3, 0b110},
    {index_of<op::BatchToSpace>(), "BatchToSpace", 3, 3, 0b110},
    {index_of<op::SpaceToDepth>(), "SpaceToDepth", 1, 1},
    {index_of<op::DepthToSpace>(), "DepthToSpace", 1, 1},
    {index_of<op::Gather>(), "Gather", 2, 2},
    {index_of<op::GatherElements>(), "GatherElements", 2, 2},
    {index_of<op::GatherNd>(), "GatherNd", 2, 2},
    {index_of<op::ScatterElements>(), "ScatterElements", 3, 3},
    {index_of<op::ScatterNd>(), "ScatterNd", 3, 3},
    {index_of<op::NonZero>(), "NonZero", 1, 1, 0, Role::SizedByData},
    {index_of<op::Unique>(), "Unique", 1, 1, 0, Role::SizedByData},
    {index_of<op::NonMaxSuppression>(), "NonMaxSuppression", 2, 6, 0, Role::SizedByData},
    {index_of<op::DetectionPostProcess>(), "DetectionPostProcess", 3, 3},
    {index_of<op::Random>(), "Random", 2, 2, 0b1},
    {index_of<op::If>(), "If", 1, kAny, 0, Role::Control},
    {index_of<op::Loop>(), "Loop", 0, kAny, 0, Role::Control},
    {index_of<op::ReadVariable>(), "ReadVariable", 0, 0, 0, Role::Control},
    {index_of<op::WriteVariable>(), "WriteVariable", 1, 1, 0, Role::Control},
    {index_of<op::Custom>(), "Custom", 0, kAny},
}};

constexpr bool signatures_are_in_order() {
  for (size_t i = 0; i < kSignatures.size(); ++i) {
    if (kSignatures[i].index != i) return false;
  }
  return true;
}
static_assert(signatures_are_in_order());

const Signature& signature_of(const Operator& op) { return kSignatures[op.index()]; }

constexpr std::array kPoolNames{"MaxPool", "AveragePool"};
constexpr std::array kReduceNames{"ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin",
                                  "ReduceProduct"};

void check_input_count(const Signature& signature, const Operands& inputs) {
  if (inputs.size() > signature.most_inputs) {
    invalid("it takes at most {} inputs, but has {}", signature.most_inputs, inputs.size());
  }
  for (size_t i = 0; i < signature.required_inputs; ++i) {
    if (!inputs[i])
      invalid("it needs {} inputs, but input {} is missing", signature.required_inputs, i);
  }
}

}  // namespace

std::vector<TensorInfo> infer(const Operator& op, const Operands& inputs,
                              const TensorInfo* result) {
  check_input_count(signature_of(op), inputs);
  const Call call{inputs, result};
  Outputs outputs = std::visit(
      [&](const auto& attributes) -> Outputs {
        if constexpr (requires { outputs_of(attributes, call); }) {
          return outputs_of(attributes, call);
        } else {
          fail(ErrorKind::InvalidArgument, "{} has the outputs that its graph gives it",
               name_of(op));
        }
      },
      op);
  for (const TensorInfo& output : outputs) {
    validate_quantization(output);
    if (output.shape.is_static()) byte_count(output);
  }
  return outputs;
}

std::string name_of(const Operator& op) {
  const auto kind_name = [&op](std::span<const char* const> names, auto kind) {
    const auto index = static_cast<size_t>(kind);
    return std::string(index < names.size() ? names[index] : signature_of(op).name);
  };
  if (const auto* unary = std::get_if<op::Unary>(&op))
    return kind_name(kEnumeration<op::UnaryKind>.enumerators, unary->kind);
  if (const auto* binary = std::get_if<op::Binary>(&op))
    return kind_name(kEnumeration<op::BinaryKind>.enumerators, binary->kind);
  if (const auto* compare = std::get_if<op::Compare>(&op))
    return kind_name(kEnumeration<op::CompareKind>.enumerators, compare->kind);
  if (const auto* pool = std::get_if<op::Pool>(&op)) return kind_name(kPoolNames, pool->kind);
  if (const auto* reduce = std::get_if<op::Reduce>(&op))
    return kind_name(kReduceNames, reduce->kind);
  if (const auto* custom = std::get_if<op::Custom>(&op)) {
    return custom->domain.empty() ? custom->name : custom->domain + "." + custom->name;
  }
  return std::string(signature_of(op).name);
}

bool sizes_output(const Operator& op, size_t input) {
  return input < 32 && has_bit(signature_of(op).sizing_inputs, static_cast<int64_t>(input));
}

bool is_sized_by_data(const Operator& op) { return signature_of(op).role == Role::SizedByData; }

bool is_view(const Operator& op) { return signature_of(op).role == Role::View; }

bool is_control(const Operator& op) { return signature_of(op).role == Role::Control; }

int normalize_axis(int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) invalid("axis {} is out of range for rank {}", axis, rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

Shape broadcast(const Shape& left, const Shape& right) {
  if (!left.has_rank() || !right.has_rank()) return Shape::unranked();
  Shape shape = left.rank() >= right.rank() ? left : right;
  for (int axis = -std::min(left.rank(), right.rank()); axis < 0; ++axis) {
    const int64_t low = std::min(left[axis], right[axis]);
    const int64_t high = std::max(left[axis], right[axis]);
    if (low != high && low != kDynamic && low != 1 && high != 1) {
      invalid("shapes {} and {} don't broadcast", to_string(left), to_string(right));
    }
    shape[axis] = high == 1 ? low : high;
  }
  return shape;
}

}  // namespace dunnock::ops
