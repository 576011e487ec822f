#include "formats/onnx/scope.hpp"

#include <algorithm>

#include "formats/onnx/layer.hpp"
#include "graph/custom.hpp"

namespace dunnock::onnx {
namespace {

/// This many operands or items count as a node, since a body may be lowered again and again, and a
/// sequence is copied at each use.
constexpr size_t kOperands = 32;
/// Likewise this much of a name.
constexpr size_t kNameBytes = 1024;

/// The newest version of each domain that the lowerings follow.
constexpr std::pair<std::string_view, int64_t> kNewestVersions[] = {{"", 29},
                                                                    {"ai.onnx.ml", 5},
                                                                    {"ai.onnx.preview", 1},
                                                                    {"com.microsoft", 1},
                                                                    {"com.microsoft.nchwc", 1},
                                                                    {"org.pytorch.aten", 1}};

bool any_unknown(const std::vector<Symbol>& symbols) {
  return std::ranges::any_of(symbols, &Symbol::is_unknown);
}

}  // namespace

Scope::Scope(const Scope& outer, const proto::Graph& graph)
    : importer_(outer.importer_),
      graph_(graph),
      opsets_(outer.opsets_),
      outer_(&outer),
      arguments_(outer.arguments_),
      prefix_(outer.prefix_),
      depth_(outer.depth_ + 1) {
  if (depth_ > emitter().limits().nesting) {
    fail(ErrorKind::Limit, "subgraphs and functions are nested deeper than the limit of {}",
         emitter().limits().nesting);
  }
}

int64_t Scope::opset() const {
  const auto found = opsets_->find("");
  if (found == opsets_->end()) invalid("the model names no version of the ONNX operator set");
  return found->second;
}

void Scope::define(std::string_view name, const Symbol& symbol) {
  symbols_[name] = symbol;
  if (symbol.value == Value::None || symbol.is_dequantized) return;
  std::string& label = emitter().graph()[symbol.value].name;
  if (!label.empty()) return;
  count_nodes((prefix_.size() + name.size()) / kNameBytes);
  label = prefix_ + std::string(name);
}

const Symbol* Scope::find(std::string_view name) const {
  const auto found = symbols_.find(name);
  if (found != symbols_.end()) return &found->second;
  return outer_ != nullptr ? outer_->find(name) : nullptr;
}

const Symbol& Scope::at(std::string_view name) const {
  const Symbol* symbol = find(name);
  if (symbol == nullptr) invalid("\"{}\" is used, but never defined", name);
  return *symbol;
}

Attributes Scope::attributes_of(const proto::Node& node) const {
  Attributes attributes;
  for (const proto::Attribute& attribute : node.attributes) {
    if (attribute.reference.empty()) {
      attributes[attribute.name] = &attribute;
    } else if (arguments_ != nullptr && arguments_->contains(attribute.reference)) {
      attributes[attribute.name] = arguments_->at(attribute.reference);
    }
  }
  return attributes;
}

Symbol Scope::constant(const proto::Tensor& tensor) const {
  Symbol symbol{emitter().constant(importer_.tensors.read(tensor))};
  if (is_widened(tensor.type)) symbol.narrow_type = tensor.type;
  return symbol;
}

Term Scope::plain(const Symbol& symbol) {
  if (symbol.items) unsupported("a sequence is given where only a tensor is implemented");
  const Term term(emitter(), symbol.value);
  if (!term || !is_quantized(term.info())) return term;
  const std::pair key(symbol.value, symbol.is_dequantized);
  if (!plain_.contains(key)) {
    const Term converted = symbol.is_dequantized ? term.apply(op::Dequantize{}) : term.encoded({});
    plain_[key] = converted;
  }
  return term.with(plain_[key]);
}

std::vector<Symbol> Scope::lower() {
  count_nodes((graph_.inputs.size() + graph_.initializers.size() + graph_.outputs.size()) /
              kOperands);
  for (const proto::Tensor& tensor : graph_.initializers) {
    if (!graph_.readers.contains(tensor.name) || symbols_.contains(tensor.name)) continue;
    try {
      define(tensor.name, constant(tensor));
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::Unsupported) throw;
      emitter().set_layer(std::string(tensor.name));
      define(tensor.name,
             refuse({.op = "Constant", .outputs = {tensor.name}}, {}, error.what())[0]);
    }
  }
  for (const std::string_view name : graph_.outer_names) std::ignore = at(name);
  for (const proto::Node& node : graph_.nodes) lower_node(node);
  std::vector<Symbol> outputs;
  for (const proto::ValueInfo& output : graph_.outputs) outputs.push_back(at(output.name));
  return outputs;
}

std::vector<Symbol> Scope::lower_body(const proto::Graph& body,
                                      const std::vector<Symbol>& inputs) const {
  Scope inner(*this, body);
  if (inputs.size() > body.inputs.size()) {
    invalid("its subgraph takes {} inputs, but is given {}", body.inputs.size(), inputs.size());
  }
  for (size_t i = 0; i < inputs.size(); ++i) inner.define(body.inputs[i].name, inputs[i]);
  const size_t first = emitter().graph().nodes.size();
  std::vector<Symbol> symbols = inner.lower();
  if (any_unknown(symbols)) {
    std::string reasons;
    for (const ir::Node& node : std::span(emitter().graph().nodes).subspan(first)) {
      if (node.refusal.empty() || node.refusal == ir::kFollowsRefusal) continue;
      reasons += text("{}{}: {}", reasons.empty() ? "in its subgraph, " : "; ", ir::describe(node),
                      node.refusal);
    }
    throw Error(ErrorKind::Unsupported, reasons);
  }
  for (Symbol& symbol : symbols) {
    if (!symbol.items) symbol = {.value = inner.plain(symbol), .narrow_type = symbol.narrow_type};
  }
  return symbols;
}

void Scope::count_nodes(size_t count) const {
  importer_.lowered_nodes += static_cast<int64_t>(count);
  if (importer_.lowered_nodes > emitter().limits().nodes) {
    fail(ErrorKind::Limit, "the model has more than the limit of {} nodes",
         emitter().limits().nodes);
  }
}

void Scope::require_known_version(const proto::Node& node) const {
  const auto given = opsets_->find(node.domain);
  for (const auto& [domain, newest] : kNewestVersions) {
    if (domain != node.domain || given == opsets_->end() || given->second <= newest) continue;
    unsupported(
        "the model uses opset {} of {}, whose operators may have changed since opset {}, the "
        "newest that this release knows; export it with that opset, or upgrade Dunnock",
        given->second, domain.empty() ? "ONNX" : domain, newest);
  }
}

void Scope::lower_node(const proto::Node& node) {
  count_nodes(1 + (node.inputs.size() + node.outputs.size() + node.attributes.size()) / kOperands);
  const std::string name = prefix_ + std::string(node.name);
  count_nodes(name.size() / kNameBytes);
  emitter().set_layer(name);
  std::vector<Symbol> inputs;
  for (const std::string_view input : node.inputs) {
    inputs.push_back(input.empty() ? Symbol{} : at(input));
    if (const auto& items = inputs.back().items) count_nodes(listed_count(*items) / kOperands);
  }
  const auto function = importer_.functions.find({node.op, node.overload});
  const auto lowering = importer_.lowerings.find(node.op);
  const bool is_function = function != importer_.functions.end();
  if (!is_function && registered(node) == nullptr) require_known_version(node);
  std::vector<Symbol> outputs;
  try {
    if (registered(node) != nullptr || (!is_function && lowering == importer_.lowerings.end())) {
      outputs = add_custom(node, inputs);
    } else if (is_function) {
      outputs = call(*function->second, node, inputs);
    } else if (any_unknown(inputs)) {
      outputs = refuse(node, inputs, missing_within(node));
    } else {
      outputs = apply(*lowering->second, node, inputs);
    }
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::Unsupported) {
      // An error from a graph node names this layer already.
      if (std::string_view(error.what()).find(text("\"{}\"", name)) != std::string_view::npos)
        throw;
      rethrow_within(text("{} \"{}\"", node.op, name), error);
    }
    emitter().set_layer(name);
    outputs = refuse(node, inputs, error.what());
  }
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    if (!node.outputs[i].empty() && i < outputs.size()) define(node.outputs[i], outputs[i]);
  }
}

std::vector<Symbol> Scope::call(const proto::Function& function, const proto::Node& node,
                                const std::vector<Symbol>& inputs) {
  const proto::Graph& body = function.body;
  if (inputs.size() > body.inputs.size() || node.outputs.size() > body.outputs.size()) {
    invalid("the function has {} inputs and {} outputs, but is called with {} and {}",
            body.inputs.size(), body.outputs.size(), inputs.size(), node.outputs.size());
  }
  Attributes arguments = attributes_of(node);
  for (const proto::Attribute& fallback : function.defaults) {
    arguments.emplace(fallback.name, &fallback);
  }
  Scope inner(*this, body);
  inner.outer_ = nullptr;
  inner.arguments_ = &arguments;
  inner.prefix_ = text("{}{}/", prefix_, node.name);
  proto::Opsets opsets;
  for (const auto& known : kNewestVersions) {
    const proto::Opsets& from = function.opsets.contains(known.first) ? function.opsets : *opsets_;
    if (const auto found = from.find(known.first); found != from.end()) opsets.insert(*found);
  }
  inner.opsets_ = &opsets;
  for (size_t i = 0; i < body.inputs.size(); ++i) {
    inner.symbols_[body.inputs[i].name] = i < inputs.size() ? inputs[i] : Symbol{};
  }
  return inner.lower();
}

std::vector<Symbol> Scope::apply(const Lowering& lowering, const proto::Node& node,
                                 const std::vector<Symbol>& inputs) {
  const size_t node_count = emitter().graph().nodes.size();
  SourceLayer layer(*this, node, inputs, true);
  try {
    lowering.lower(layer);
    return layer.finish();
  } catch (const Error&) {
    emitter().graph().nodes.resize(node_count);
    std::erase_if(plain_, [&](const auto& entry) { return layer.is_new(entry.second); });
    if (!layer.runs_on_integers()) throw;
  }
  // The operator's definition has no quantised form for these types, but the floats are at hand.
  SourceLayer on_floats(*this, node, inputs, false);
  lowering.lower(on_floats);
  return on_floats.finish();
}

std::string Scope::missing_within(const proto::Node& node) const {
  std::string missing;
  for (const proto::Attribute& attribute : node.attributes) {
    if (!attribute.graph) continue;
    for (const proto::Node& inner : attribute.graph->nodes) {
      const bool known = importer_.lowerings.contains(inner.op) || registered(inner) != nullptr ||
                         importer_.functions.contains({inner.op, inner.overload});
      const std::string why =
          known ? missing_within(inner) : text("in its subgraph, {} isn't implemented", inner.op);
      missing += missing.empty() || why.empty() ? why : "; " + why;
    }
  }
  return missing;
}

std::vector<Symbol> Scope::refuse(const proto::Node& node, const std::vector<Symbol>& inputs,
                                  std::string why) {
  if (why.empty()) why = ir::kFollowsRefusal;
  ir::Node custom{.op = custom_named(node), .refusal = std::move(why)};
  for (const Symbol& input : inputs) custom.inputs.push_back(input.value);
  // A refused subgraph's own refusals are kept alive through what it captures.
  for (const proto::Attribute& attribute : node.attributes) {
    if (!attribute.graph) continue;
    for (const std::string_view name : attribute.graph->outer_names) {
      custom.inputs.push_back(at(name).value);
    }
  }
  const std::vector<TensorInfo> infos = ir::or_unknown(declared_outputs(node));
  std::vector<Symbol> outputs;
  for (const Value value : emitter().add_declared(std::move(custom), infos)) {
    outputs.push_back({.value = value, .is_unknown = true});
  }
  return outputs;
}

}  // namespace dunnock::onnx
