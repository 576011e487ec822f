#pragma once

// One ONNX node, as its lowering sees it.

#include <initializer_list>
#include <set>

#include "core/errors.hpp"
#include "formats/onnx/scope.hpp"

namespace dunnock::onnx {

/// It notes what the lowering reads, and refuses a node that has any other input or attribute.
class SourceLayer {
 public:
  /// Without `may_use_integers`, `use_integers` always declines.
  SourceLayer(Scope& scope, const proto::Node& node, std::vector<Symbol> inputs,
              bool may_use_integers);

  [[nodiscard]] Scope& scope() const { return scope_; }
  [[nodiscard]] ir::Emitter& emitter() const { return scope_.emitter(); }
  [[nodiscard]] TokenAxes& token_axes() const { return scope_.importer().token_axes; }
  [[nodiscard]] std::string_view op() const { return node_.op; }
  [[nodiscard]] std::string_view name() const { return node_.name; }
  [[nodiscard]] int64_t opset() const { return scope_.opset(); }

  [[nodiscard]] Term term(Value value) const { return {emitter(), value}; }
  [[nodiscard]] Term none() const { return term(Value::None); }
  [[nodiscard]] Term list(const Integers& values) const { return none().list(values); }
  [[nodiscard]] Term scalar(DataType type, double value) const;
  [[nodiscard]] Term constant(const Tensor& tensor) const;
  /// `value`, if every element of `holds` is true. If not, the load fails with `fault`, or else the
  /// run does, where only that can tell.
  [[nodiscard]] Term checked(Term value, Term holds, std::string_view fault) const;

  // Inputs

  [[nodiscard]] size_t input_count() const { return inputs_.size(); }
  bool has_input(size_t index);
  /// Throws if it is left out.
  Symbol symbol(size_t index);
  /// Throws if it is left out.
  Term input(size_t index);
  Term optional_input(size_t index);
  /// An input whose rank is known, if need be from what the file declares.
  Term ranked_input(size_t index);
  /// `x`, which is this input in some form, with the rank that the file declares if it has none.
  Term ranked(Term x, size_t index) const;
  /// The same, but it doesn't throw if the file declares none.
  Term ranked_if_declared(Term x, size_t index) const;
  /// An integer list that older opsets give as an attribute, and newer ones as an input.
  Term list_input(size_t index, std::string_view attribute);
  /// The first input, for an operator that only picks among its elements, so that it stays
  /// quantised if it is.
  Term moved_input();

  // Quantised arithmetic

  /// An input's quantised value, if ONNX sees it dequantised and it has 8 bits.
  Term quantized_input(size_t index);
  /// The encoding that the first output is quantised to before any use is made of it.
  [[nodiscard]] std::optional<TensorInfo> destination() const;
  /// If these inputs and the output are all quantised, `input` gives them in that form from now on.
  bool use_integers(std::initializer_list<size_t> inputs);
  [[nodiscard]] bool runs_on_integers() const { return result_.has_value(); }
  /// What to give the node that does the arithmetic.
  [[nodiscard]] const TensorInfo* result() const { return result_ ? &*result_ : nullptr; }
  /// Lowers another operator in place of this one, with the same attributes but these inputs. Its
  /// output is bound for `destination`.
  Symbol delegate(std::string_view op, std::vector<Symbol> inputs,
                  const std::optional<TensorInfo>& destination = std::nullopt);

  // Attributes. Those without a fallback are required.

  [[nodiscard]] bool has(std::string_view name) const { return attributes_.contains(name); }
  int64_t integer(std::string_view name, std::optional<int64_t> fallback = std::nullopt);
  /// An integer from `low` to `high`.
  int bounded(std::string_view name, std::optional<int64_t> fallback, int low, int high);
  int positive(std::string_view name, std::optional<int64_t> fallback = std::nullopt);
  int axis(std::optional<int64_t> fallback, std::string_view name = "axis");
  bool flag(std::string_view name, bool fallback = false);
  float real(std::string_view name, float fallback);
  std::string_view string(std::string_view name, std::optional<std::string_view> fallback = {});
  /// The position of a string among `choices`, of which the first is the default.
  size_t choice(std::string_view name, std::initializer_list<std::string_view> choices);
  DataType data_type(std::string_view name, DataType fallback);
  // Lists are empty if they are left out.
  std::span<const int64_t> integer_view(std::string_view name);
  Integers integers(std::string_view name);
  std::vector<float> reals(std::string_view name);
  std::vector<std::string_view> strings(std::string_view name);
  Symbol tensor(std::string_view name);
  const proto::Graph& graph(std::string_view name);
  /// For an attribute that can't change the result.
  void accept(std::string_view name) { read_.insert(name); }

  // Outputs

  [[nodiscard]] size_t output_count() const { return node_.outputs.size(); }
  /// Empty for one that is left out.
  [[nodiscard]] std::string_view output_name(size_t index) const { return node_.output(index); }
  /// Whether anything uses this output.
  [[nodiscard]] bool wants(size_t index) const;
  void output(Value value) { output(0, value); }
  void output(size_t index, Value value);
  void output_symbol(const Symbol& symbol, size_t index = 0);
  void outputs(const std::vector<Value>& values);
  void output_symbols(std::vector<Symbol> symbols) { outputs_ = std::move(symbols); }

  /// Gives the outputs. Throws if the lowering has passed over any part of the node.
  std::vector<Symbol> finish();
  /// Whether the value was made for this layer.
  [[nodiscard]] bool is_new(Value value) const { return ir::index_of(value) >= first_value_; }

 private:
  const proto::Attribute* find(std::string_view name, proto::AttributeType type, bool required);

  Scope& scope_;
  const proto::Node& node_;
  Attributes attributes_;
  std::set<std::string_view> read_;
  std::vector<Symbol> inputs_;
  size_t inputs_read_ = 0;
  std::vector<Symbol> outputs_;
  size_t first_value_;
  bool may_use_integers_;
  /// Set while another operator is lowered in this one's place.
  std::optional<std::optional<TensorInfo>> delegated_destination_;
  std::optional<TensorInfo> result_;
  std::set<size_t> integer_inputs_;
  /// What a quantised or widened output is to ONNX, where it isn't the real values.
  Symbol moved_{.is_dequantized = true};
};

}  // namespace dunnock::onnx
