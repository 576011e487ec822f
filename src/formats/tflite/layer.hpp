#pragma once

// What the lowering of each TFLite operator is given, and the table of those lowerings.

#include <span>
#include <string_view>

#include "core/errors.hpp"
#include "core/types.hpp"
#include "formats/formulas.hpp"
#include "formats/tflite/mapper.hpp"

namespace dunnock::tflite {

using formats::convert;
using formats::real;
using formats::relabel;
using formats::without_idle_scale;
using ir::concatenate;
using ir::Term;
using op::BinaryKind;
using op::CompareKind;
using op::ReduceKind;
using op::UnaryKind;

using Terms = std::vector<Term>;

/// One node that is being lowered.
struct SourceLayer {
  Mapper& mapper;
  ir::Emitter& emit;
  const SubgraphView& graph;
  const NodeEntry& node;
  const Attributes& attributes;
  const std::string& name;
  Values inputs{};
  /// Set in place of input 1, where that stays packed.
  std::optional<ir::PackedWeights> packed{};

  [[nodiscard]] Term none() const { return emit.term(Value::None); }
  /// Throws if it is left out.
  [[nodiscard]] Term input(size_t index) const;
  [[nodiscard]] Term optional(size_t index) const {
    return emit.term(index < inputs.size() ? inputs[index] : Value::None);
  }
  /// Throws unless there are exactly `count`, and none is left out.
  [[nodiscard]] const Values& exactly(size_t count) const;
  /// The first input, on the same conditions.
  [[nodiscard]] Term first_of(size_t count) const { return emit.term(exactly(count).front()); }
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
  Values (*lower)(const SourceLayer& layer);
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
std::span<const Mapping> generative_mappings();
std::span<const Mapping> mediapipe_mappings();
std::span<const Mapping> sound_mappings();
std::span<const Mapping> stablehlo_mappings();
std::span<const Mapping> hashing_mappings();

/// Null if the operator isn't implemented.
const Mapping* find_mapping(const NodeEntry& node);

/// Gives each result its output's type and quantisation, and applies the fused activation.
Values finish(const SourceLayer& layer, Values results);

/// A scalar with the type and quantisation of x.
Term scalar_like(Term x, double real_value);
/// Sizes or indices of any shape, as an int64 vector.
Term as_list(Term x);
/// The size of one axis of x, as an int64 scalar.
Term length_along(Term x, int axis);
/// 0 up to the one element of `count`, as int64, along one axis of `rank`.
Term steps_along(Term count, int axis = 0, int rank = 1);
/// Bool [rows, columns]: where the row and the column are the same.
Term identity_mask(Term rows, Term columns);
/// Updates x at int64 coordinates, one for each axis, that broadcast to the updates. Those that
/// lie outside x are dropped. In stablehlo.cpp.
Term scatter_inside(Term x, const Terms& coordinates, Term updates, op::ScatterKind kind);

/// Nothing for Activation::None.
std::optional<op::Unary> unary_of(Activation activation);
Term activate(Term x, Activation activation);

/// The first dynamic-range files call their int8 weights uint8, with a zero point of 0.
Term signed_weights(Term weights);
/// Weights as a product with x takes them.
Term weights_for(Term x, Term weights);
/// How LiteRT quantises the rows of x for these weights, which is not at all unless x is float and
/// they are quantised.
op::DynamicQuantization hybrid_form(Term x, Term weights, bool asymmetric);

}  // namespace dunnock::tflite
