#include "ops/definition.hpp"

#include <algorithm>
#include <array>

#include "ops/fields.hpp"
#include "ops/inference.hpp"

namespace dunnock::ops {
namespace {

const char* struct_name(const Operator& op) {
  return std::visit([]<typename Op>(const Op&) { return kDescription<Op>.name; }, op);
}

constexpr std::array kPoolNames{"MaxPool", "AveragePool"};
constexpr std::array kReduceNames{"ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin",
                                  "ReduceProduct"};

void check_input_count(const Traits& traits, const Operands& inputs) {
  const auto most = static_cast<size_t>(std::ranges::count_if(
      traits.inputs, [](const InputTraits& input) { return input.name != nullptr; }));
  if (inputs.size() > most && !traits.is_variadic) {
    invalid("it takes at most {} inputs, but has {}", most, inputs.size());
  }
  const size_t required = most - std::ranges::count(traits.inputs, true, &InputTraits::is_optional);
  for (size_t i = 0; i < required; ++i) {
    if (!inputs[i]) invalid("it needs {} inputs, but input {} is missing", required, i);
  }
}

}  // namespace

const Traits& traits_of(const Operator& op) {
  static constexpr std::array kAll{
#define DUNNOCK_OPERATOR(Op) &k##Op##Traits,
#include "ops/operator_list.inc"
  };
  static_assert(kAll.size() == std::variant_size_v<Operator>, "run tools/mirror_operators.py");
  return *kAll[op.index()];
}

std::vector<TensorInfo> infer(const Operator& op, const Operands& inputs,
                              const TensorInfo* result) {
  check_input_count(traits_of(op), inputs);
  const Call call{inputs, result};
  Outputs outputs =
      std::visit([&](const auto& attributes) { return outputs_of(attributes, call); }, op);
  for (const TensorInfo& output : outputs) {
    validate_quantization(output);
    if (output.shape.is_static()) byte_count(output);
  }
  return outputs;
}

std::string name_of(const Operator& op) {
  const auto kind_name = [&op](std::span<const char* const> names, auto kind) {
    const auto index = static_cast<size_t>(kind);
    return std::string(index < names.size() ? names[index] : struct_name(op));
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
  return struct_name(op);
}

bool sizes_output(const Operator& op, size_t input) {
  const auto& inputs = traits_of(op).inputs;
  return input < inputs.size() && inputs[input].sizes_output;
}

bool is_elementwise(const Operator& op) { return traits_of(op).category == Category::Elementwise; }

bool is_product(const Operator& op) { return traits_of(op).category == Category::Product; }

bool is_view(const Operator& op) { return traits_of(op).category == Category::View; }

bool is_sized_by_data(const Operator& op) {
  return traits_of(op).category == Category::SizedByData;
}

bool is_control(const Operator& op) { return traits_of(op).category == Category::Control; }

bool has_weights(const Operator& op) { return traits_of(op).has_weights; }

double elements_from(const Shape& shape, int first) {
  double count = 1;
  for (int axis = first; axis < shape.rank(); ++axis) count *= static_cast<double>(shape[axis]);
  return count;
}

int64_t operation_count(const Operator& op, const Operands& inputs,
                        std::span<const TensorInfo> outputs) {
  const auto count = traits_of(op).operations;
  if (count == nullptr || outputs.empty() || !inputs[0]) return 0;
  const CountedNode node{op, inputs, elements_from(inputs[0]->shape, 0),
                         elements_from(outputs[0].shape, 0)};
  // Above the default limit on a run, and low enough that a quarter of a million can be added.
  constexpr double kMost = 0x1p45;
  return static_cast<int64_t>(std::clamp(count(node), 0.0, kMost));
}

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
