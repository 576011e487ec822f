#include "formats/onnx/layer.hpp"

#include <algorithm>
#include <utility>

#include "formats/onnx/quantization.hpp"

namespace dunnock::onnx {

using proto::AttributeType;

SourceLayer::SourceLayer(Scope& scope, const proto::Node& node, std::vector<Symbol> inputs,
                         bool may_use_integers)
    : scope_(scope),
      node_(node),
      attributes_(scope.attributes_of(node)),
      inputs_(std::move(inputs)),
      first_value_(scope.emitter().graph().values.size()),
      may_use_integers_(may_use_integers) {}

Term SourceLayer::scalar(DataType type, double value) const {
  return term(emitter().scalar(type, value));
}

Term SourceLayer::constant(const Tensor& tensor) const { return term(emitter().constant(tensor)); }

Term SourceLayer::checked(Term value, Term holds, std::string_view fault) const {
  const Term all = holds.apply(op::Reduce{op::ReduceKind::Min});
  if (all.number() == 0) invalid("{}", fault);
  if (all.constant()) return value;
  // An index of 1 is out of range, and the run's error has the node's name.
  const Term index = all.unary(op::UnaryKind::Not).cast(DataType::Int64);
  return term(emitter().add_node({.name = text("{}: {}", name(), fault),
                                  .op = op::Gather{},
                                  .inputs = {value.unsqueeze({0}), index}})[0]);
}

bool SourceLayer::has_input(size_t index) {
  inputs_read_ = std::max(inputs_read_, index + 1);
  return index < inputs_.size() && (inputs_[index].value != Value::None || inputs_[index].items);
}

Symbol SourceLayer::symbol(size_t index) {
  if (!has_input(index)) invalid("input {} is missing", index);
  return inputs_[index];
}

Term SourceLayer::input(size_t index) {
  const Symbol found = symbol(index);
  return integer_inputs_.contains(index) ? term(found.value) : scope_.plain(found);
}

Term SourceLayer::optional_input(size_t index) { return has_input(index) ? input(index) : none(); }

Term SourceLayer::ranked_input(size_t index) { return ranked(input(index), index); }

Term SourceLayer::ranked(Term x, size_t index) const {
  x = ranked_if_declared(x, index);
  if (!x.shape().has_rank()) unsupported("the rank of input {} must be known at load", index);
  return x;
}

Term SourceLayer::ranked_if_declared(Term x, size_t index) const {
  if (x.shape().has_rank()) return x;
  const auto declared = scope_.graph().declared.find(node_.input(index));
  if (declared == scope_.graph().declared.end() || !declared->second.shape.has_rank()) return x;
  return x.with_rank(declared->second.shape.rank());
}

Term SourceLayer::list_input(size_t index, std::string_view attribute) {
  return has(attribute) ? list(integers(attribute)) : optional_input(index);
}

Term SourceLayer::moved_input() {
  const Symbol first = symbol(0);
  if (first.items || term(first.value).info().quantization.per_axis()) return input(0);
  moved_ = first;
  return term(first.value);
}

Term SourceLayer::quantized_input(size_t index) {
  if (!has_input(index) || !inputs_[index].is_dequantized) return none();
  const Term value = term(inputs_[index].value);
  return is_8_bit(value.type()) ? value : none();
}

std::optional<TensorInfo> SourceLayer::destination() const {
  if (delegated_destination_) return *delegated_destination_;
  return quantized_destination(scope_, node_.output(0));
}

bool SourceLayer::use_integers(std::initializer_list<size_t> inputs) {
  if (!may_use_integers_) return false;
  for (const size_t index : inputs) {
    const Term value = quantized_input(index);
    if (!value || value.info().quantization.per_axis()) return false;
  }
  const std::optional<TensorInfo> target = destination();
  if (!target || !is_8_bit(target->type)) return false;
  result_ = target;
  integer_inputs_ = inputs;
  return true;
}

Symbol SourceLayer::delegate(std::string_view op, std::vector<Symbol> inputs,
                             const std::optional<TensorInfo>& destination) {
  const size_t inputs_read = inputs_read_;
  std::swap(inputs_, inputs);
  delegated_destination_.emplace(destination);
  scope_.importer().lowerings.at(op)->lower(*this);
  delegated_destination_.reset();
  integer_inputs_.clear();
  result_.reset();
  inputs_ = std::move(inputs);
  inputs_read_ = inputs_read;
  return outputs_.at(0);
}

const proto::Attribute* SourceLayer::find(std::string_view name, AttributeType type,
                                          bool required) {
  const auto found = attributes_.find(name);
  if (found == attributes_.end()) {
    if (required) invalid("attribute \"{}\" is missing", name);
    return nullptr;
  }
  read_.insert(found->first);
  const AttributeType given = found->second->type;
  if (given != type && (given != AttributeType::SparseTensor || type != AttributeType::Tensor)) {
    constexpr std::array kKinds{"",        "a float", "an integer", "a string", "a tensor",
                                "a graph", "floats",  "integers",   "strings"};
    invalid("attribute \"{}\" must be {}", name, kKinds[static_cast<size_t>(type)]);
  }
  return found->second;
}

int64_t SourceLayer::integer(std::string_view name, std::optional<int64_t> fallback) {
  const proto::Attribute* attribute = find(name, AttributeType::Int, !fallback);
  return attribute != nullptr ? attribute->integers[0] : fallback.value_or(0);
}

int SourceLayer::bounded(std::string_view name, std::optional<int64_t> fallback, int low,
                         int high) {
  const int64_t value = integer(name, fallback);
  if (value < low || value > high) {
    invalid("attribute \"{}\" must be from {} to {}, but is {}", name, low, high, value);
  }
  return static_cast<int>(value);
}

int SourceLayer::positive(std::string_view name, std::optional<int64_t> fallback) {
  return bounded(name, fallback, 1, std::numeric_limits<int>::max());
}

int SourceLayer::axis(std::optional<int64_t> fallback, std::string_view name) {
  return bounded(name, fallback, -kMaxRank, kMaxRank);
}

bool SourceLayer::flag(std::string_view name, bool fallback) {
  return integer(name, fallback) != 0;
}

float SourceLayer::real(std::string_view name, float fallback) {
  const proto::Attribute* attribute = find(name, AttributeType::Float, false);
  return attribute != nullptr ? attribute->floats[0] : fallback;
}

std::string_view SourceLayer::string(std::string_view name,
                                     std::optional<std::string_view> fallback) {
  const proto::Attribute* attribute = find(name, AttributeType::String, !fallback);
  return attribute != nullptr ? attribute->strings[0] : fallback.value_or("");
}

size_t SourceLayer::choice(std::string_view name, std::initializer_list<std::string_view> choices) {
  const std::string_view given = string(name, *choices.begin());
  const auto* found = std::ranges::find(choices, given);
  if (found == choices.end()) unsupported("{} \"{}\" isn't implemented", name, given);
  return found - choices.begin();
}

DataType SourceLayer::data_type(std::string_view name, DataType fallback) {
  const int code = bounded(name, 0, 0, std::numeric_limits<int>::max());
  return code == 0 ? fallback : exact_type(static_cast<proto::ElementType>(code));
}

std::span<const int64_t> SourceLayer::integer_view(std::string_view name) {
  const proto::Attribute* attribute = find(name, AttributeType::Ints, false);
  return attribute != nullptr ? std::span(attribute->integers) : std::span<const int64_t>();
}

Integers SourceLayer::integers(std::string_view name) {
  const std::span<const int64_t> values = integer_view(name);
  return {values.begin(), values.end()};
}

std::vector<float> SourceLayer::reals(std::string_view name) {
  const proto::Attribute* attribute = find(name, AttributeType::Floats, false);
  return attribute != nullptr ? attribute->floats : std::vector<float>{};
}

std::vector<std::string_view> SourceLayer::strings(std::string_view name) {
  const proto::Attribute* attribute = find(name, AttributeType::Strings, false);
  return attribute != nullptr ? attribute->strings : std::vector<std::string_view>{};
}

Symbol SourceLayer::tensor(std::string_view name) {
  const proto::Attribute* attribute = find(name, AttributeType::Tensor, true);
  if (!attribute->tensor) invalid("attribute \"{}\" holds no tensor", name);
  return scope_.constant(*attribute->tensor);
}

const proto::Graph& SourceLayer::graph(std::string_view name) {
  const proto::Attribute* attribute = find(name, AttributeType::Graph, true);
  if (!attribute->graph) invalid("attribute \"{}\" holds no graph", name);
  return *attribute->graph;
}

bool SourceLayer::wants(size_t index) const {
  return scope_.graph().readers.contains(node_.output(index));
}

void SourceLayer::output(size_t index, Value value) {
  Symbol symbol{value, moved_.is_dequantized && is_quantized(emitter().info(value))};
  if (moved_.value != Value::None && emitter().type(value) == emitter().type(moved_.value)) {
    symbol.narrow_type = moved_.narrow_type;
  }
  output_symbol(symbol, index);
}

void SourceLayer::output_symbol(const Symbol& symbol, size_t index) {
  if (index >= outputs_.size()) outputs_.resize(index + 1);
  outputs_[index] = symbol;
}

void SourceLayer::outputs(const std::vector<Value>& values) {
  for (size_t i = 0; i < values.size(); ++i) output(i, values[i]);
}

std::vector<Symbol> SourceLayer::finish() {
  accept("consumed_inputs");  // Opset 1's hint about reusing memory.
  for (const auto& [name, attribute] : attributes_) {
    if (!read_.contains(name)) unsupported("attribute \"{}\" isn't implemented", name);
  }
  for (size_t i = inputs_read_; i < inputs_.size(); ++i) {
    if (has_input(i)) unsupported("input {} isn't implemented", i);
  }
  outputs_.resize(output_count());
  for (size_t i = 0; i < outputs_.size(); ++i) {
    if (wants(i) && outputs_[i].value == Value::None && !outputs_[i].items) {
      unsupported("output {} isn't implemented", i);
    }
  }
  return std::move(outputs_);
}

}  // namespace dunnock::onnx
