#pragma once

// What the lowering of each TFLite operator is given, and the table of those lowerings.

#include <span>
#include <string_view>

#include "core/errors.hpp"
#include "core/types.hpp"
#include "formats/tflite/mapper.hpp"

namespace dunnock::tflite {

using op::BinaryKind;
using op::CompareKind;
using op::ReduceKind;
using op::UnaryKind;

/// One node that is being lowered.
struct Layer {
  Mapper& mapper;
  ir::Emitter& emit;
  const SubgraphView& graph;
  const NodeEntry& node;
  const Attributes& attributes;
  const std::string& name;
  Values inputs{};

  /// Throws if it is left out.
  [[nodiscard]] Value input(size_t index) const;
  [[nodiscard]] Value optional(size_t index) const {
    return index < inputs.size() ? inputs[index] : Value::None;
  }
  /// Throws unless there are exactly `count`, and none is left out.
  [[nodiscard]] const Values& exactly(size_t count) const;
  /// The one element of an integer input. The node is refused unless that is a constant.
  [[nodiscard]] int64_t constant_integer(size_t index) const;
  /// An input's dimension that weights depend on, as inferred or else as declared.
  [[nodiscard]] int64_t fixed_dimension(size_t index, int axis) const;

  [[nodiscard]] const TensorEntry& declared_input(size_t index) const;
  [[nodiscard]] const TensorEntry& declared_output(size_t index = 0) const;
  [[nodiscard]] bool is_complex(size_t index) const {
    return declared_input(index).contents == Contents::Complex;
  }

  /// Adds the node that gives the first output, in that output's type and quantisation.
  [[nodiscard]] Values add(const Operator& op, const Values& operands) const {
    return emit.add_all(op, operands, &declared_output().info);
  }
};

struct Mapping {
  std::string_view name;
  /// The graph's operators that it becomes, in a few words.
  std::string_view lowered_to;
  /// Gives a value for each output, which `finish` then converts to the declared form.
  Values (*lower)(const Layer& layer);
  bool takes_complex = false;
  bool is_custom = false;
};

std::span<const Mapping> elementwise_mappings();
std::span<const Mapping> product_mappings();
std::span<const Mapping> axis_mappings();
std::span<const Mapping> movement_mappings();
std::span<const Mapping> indexing_mappings();
std::span<const Mapping> recurrent_mappings();
std::span<const Mapping> control_mappings();
std::span<const Mapping> custom_mappings();
std::span<const Mapping> mediapipe_mappings();
std::span<const Mapping> sound_mappings();
std::span<const Mapping> stablehlo_mappings();
std::span<const Mapping> hashing_mappings();

/// Null if the operator isn't implemented.
const Mapping* find_mapping(const NodeEntry& node);

/// Gives each result its output's type and quantisation, and applies the fused activation.
Values finish(const Layer& layer, Values results);

/// Drops the quantisation of integers wider than 16 bits. A bias's scale follows from its operator,
/// and indices sometimes carry one that means nothing.
TensorInfo without_idle_scale(TensorInfo info);
/// The same real values, as nearly as the wanted type and quantisation allow. Where only one side
/// is quantised and the types agree, the stored integers are kept.
Value convert(ir::Emitter& emit, Value x, const TensorInfo& wanted);
/// The same stored values, with the wanted quantisation. Throws unless the types agree.
Value relabel(ir::Emitter& emit, Value x, const TensorInfo& wanted);
/// Dequantises x if it is quantised.
Value real(ir::Emitter& emit, Value x);
/// A scalar with the type and quantisation of x.
Value scalar_like(ir::Emitter& emit, Value x, double real_value);
/// Sizes or indices of any shape, as an int64 vector.
Value as_list(ir::Emitter& emit, Value x);
/// A tensor of one element, as a scalar.
Value as_scalar(ir::Emitter& emit, Value x);
/// A tensor of the given shape, all of whose elements are the one of `element`.
Value filled(ir::Emitter& emit, Value element, Value shape);
/// A vector with its elements along one axis of `rank`, so that it broadcasts over the others.
Value along(ir::Emitter& emit, Value vector, int axis, int rank);
/// Bool [rows, columns]: where the row and the column are the same.
Value identity_mask(ir::Emitter& emit, Value rows, Value columns);
/// 0 up to the one element of `count`, as int64.
Value count_to(ir::Emitter& emit, Value count);
/// Updates x at int64 coordinates, one for each axis, that broadcast to the updates. Those that
/// lie outside x are dropped. In stablehlo.cpp.
Value scatter_inside(ir::Emitter& emit, Value x, const Values& coordinates, Value updates,
                     op::ScatterKind kind);

/// Nothing for Activation::None.
std::optional<op::Unary> unary_of(Activation activation);
Value activate(ir::Emitter& emit, Value x, Activation activation);

/// The first dynamic-range files call their int8 weights uint8, with a zero point of 0.
Value signed_weights(ir::Emitter& emit, Value weights);
/// Weights as a product with x takes them.
Value weights_for(ir::Emitter& emit, Value x, Value weights);
/// How LiteRT quantises the rows of x for these weights, which is not at all unless x is float and
/// they are quantised.
op::DynamicQuantization hybrid_form(const ir::Emitter& emit, Value x, Value weights,
                                    bool asymmetric);

}  // namespace dunnock::tflite
