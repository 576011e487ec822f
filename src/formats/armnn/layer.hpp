#pragma once

// What the lowering of each layer is given, and the table of those lowerings. Each follows the
// workload of Arm NN's CpuRef. It calls `invalid` where Arm NN's validation of the layer would
// throw, and `unsupported` where a back end or a workload would.

#include <initializer_list>
#include <optional>
#include <span>

#include "core/errors.hpp"
#include "core/types.hpp"
#include "formats/armnn/tensors.hpp"
#include "formats/formulas.hpp"

namespace dunnock::armnn_file {

using formats::convert;
using formats::real;
using formats::relabel;
using ir::concatenate;
using ir::Integers;
using ir::Term;
using op::BinaryKind;
using op::ReduceKind;
using op::UnaryKind;
using schema::Kind;

using Terms = std::vector<Term>;

/// Sets of Arm NN's data types.
enum Types : uint8_t {
  kFloats = 1,
  kQuantized = 2,
  /// Of a quantised type, but with a scale of 0. Such values can be moved, but have no meaning.
  kUnscaled = 4,
  kInt32 = 8,
  kInt64 = 16,
  kBools = 32,
  kReals = kFloats | kQuantized,
  kNumbers = kReals | kInt32,
  kMovable = kNumbers | kUnscaled | kBools,
  kAnyType = kMovable | kInt64,
};

/// Refuses the layer unless the tensor is of one of the types.
void require_types(const TensorInfo& info, unsigned types, std::string_view what);
/// Refuses the layer unless the tensor has the type of its first input.
void require_same_type(const TensorInfo& info, Term first, std::string_view what);

/// A table that has no fields, so that each reads as its default.
const void* empty_table();

template <typename Table>
const Table& or_defaults(const Table* table) {
  return table != nullptr ? *table : *static_cast<const Table*>(empty_table());
}

/// One layer that is being lowered.
struct SourceLayer {
  struct Output {
    /// Its quantisation is as the graph has it, so an int32 has none.
    std::optional<TensorInfo> declared{};
    bool is_read = false;
  };

  ir::Emitter& emit;
  TensorReader& reader;
  const schema::File& file;
  const void* table;
  Terms inputs{};
  /// What the file says of each input, which for a bias is more than the graph keeps.
  std::vector<Quantization> input_scales{};
  std::vector<Output> outputs{};
  /// False if the caller has given an input another shape, so that the file's are out of date.
  bool has_own_shapes = true;
  /// Whether it reads an Input layer, and an Output layer reads it.
  bool joins_ports = false;
  /// Whether it lies in a branch of a Switch, or ends one.
  bool is_in_branch = false;

  template <typename Table>
  [[nodiscard]] const Table& as() const {
    return *static_cast<const Table*>(table);
  }
  template <typename Table>
  [[nodiscard]] const auto& settings() const {
    return or_defaults(as<Table>().settings());
  }

  [[nodiscard]] Term x() const { return inputs.front(); }
  [[nodiscard]] Term none() const { return emit.term(Value::None); }
  /// For a layer whose settings say how many it has.
  void require_slots(size_t input_count, size_t output_count = 1) const;
  /// Throws if the output is declared with a shape that doesn't agree.
  void require_shape(size_t output, const Shape& inferred) const;

  /// The first output as declared, or else the first input.
  [[nodiscard]] TensorInfo result() const { return outputs[0].declared.value_or(x().info()); }
  /// Adds the node that gives the first output, with that output's quantisation.
  [[nodiscard]] Term add(const Operator& op, const Terms& operands) const;
  /// The first output's shape, of which an input holds the sizes. Unless that is a constant, Arm NN
  /// goes by the declared shape.
  [[nodiscard]] Term given_shape(size_t input) const;
  /// A constant that the layer holds.
  [[nodiscard]] Term constant(const schema::Data* data) const;
  /// Its real values, as float32.
  [[nodiscard]] Term real_constant(const schema::Data* data) const;
};

/// How a layer's outputs follow from what its lowering gives.
enum class Result : uint8_t {
  /// They have the first input's type, and the same real values.
  Converted,
  /// They have that type, and the same stored values, whatever their quantisation.
  Copied,
  /// They have the same real values, and the lowering checks their types.
  Own,
};

inline constexpr int8_t kAsSettingsSay = -1;

struct Mapping {
  Kind kind;
  /// Gives a value for each output. That of an output that isn't read may be none.
  Terms (*lower)(const SourceLayer& layer);
  /// Those that the first input may have.
  uint8_t types = kReals;
  int8_t inputs = 1;
  Result result = Result::Converted;
  int8_t outputs = 1;
};

std::span<const Mapping> elementwise_mappings();
std::span<const Mapping> product_mappings();
std::span<const Mapping> window_mappings();
std::span<const Mapping> axis_mappings();
std::span<const Mapping> movement_mappings();
std::span<const Mapping> joining_mappings();
std::span<const Mapping> recurrent_mappings();

/// Checks the layer's slots and types, lowers it, and gives each output as it is declared.
Terms lower(Kind kind, const SourceLayer& layer);

[[noreturn]] void refuse_choice(int value);

/// The entry for an enumerator. A later release may have added others.
template <typename Entry, typename Enum>
Entry choose(Enum value, std::initializer_list<Entry> entries) {
  const auto index = static_cast<int>(value);  // NOLINT(bugprone-signed-char-misuse)
  if (index < 0 || index >= std::ssize(entries)) refuse_choice(index);
  return entries.begin()[index];
}

/// Refuses the layer unless x has that rank.
Term of_rank(Term x, int rank, std::string_view what = "the input");
bool is_channels_first(schema::Layout layout);
/// From the layout to channels-last, and back.
Term from_layout(Term x, schema::Layout layout);
Term to_layout(Term x, schema::Layout layout);
/// The real values of x, as float32.
Term as_floats(Term x);
/// Arm NN gives a scalar one dimension of 1.
Term at_least_vector(Term x);
/// A part of x. Refuses the layer unless it lies within x.
Term box_of(Term x, const Integers& starts, const Integers& sizes);
/// The same tensor, through a node that every back end runs as a workload.
Term copied(Term x);

}  // namespace dunnock::armnn_file
