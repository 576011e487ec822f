#include "formats/tflite/mapper.hpp"

#include <algorithm>

#include "backends/ref/ref.hpp"
#include "core/errors.hpp"
#include "core/memory.hpp"
#include "core/types.hpp"
#include "formats/import.hpp"
#include "formats/tflite/layer.hpp"
#include "graph/custom.hpp"

namespace dunnock::tflite {
namespace {

// Mapping a tensor or a node takes far less than a node of the graph is allowed to.
constexpr int64_t kEntriesToANode = 16;
// The bytes of options, names and lists that are as much to map as one entry.
constexpr int64_t kBytesToAnEntry = 256;
constexpr size_t kLongestLabel = 1024;

/// A name for nodes and inner values. Any number of them may copy it, so its length is bounded.
std::string_view label_of(const TensorEntry& tensor) {
  return tensor.name.substr(0, kLongestLabel);
}

size_t size_of_options(const NodeEntry& node) {
  return node.name.size() + node.custom_options.size() + node.attributes.length() * sizeof(int64_t);
}

/// What it takes to map a subgraph once, in entries.
int64_t size_to_map(const SubgraphView& graph) {
  size_t entries = 1 + graph.tensors.size() + graph.nodes.size();
  size_t bytes = graph.outputs.size() * sizeof(Value);
  const auto add_tensors = [&](const std::vector<int>& indices) {
    for (const int index : indices) {
      if (index < 0 || index >= std::ssize(graph.tensors)) continue;
      bytes += graph.tensors[index].info.quantization.scales.size() * sizeof(float);
    }
    bytes += indices.size() * sizeof(TensorInfo);
  };
  add_tensors(graph.inputs);
  for (const NodeEntry& node : graph.nodes) {
    add_tensors(node.inputs);
    add_tensors(node.outputs);
    bytes += size_of_options(node);
  }
  return static_cast<int64_t>(entries + bytes / kBytesToAnEntry);
}

void require_mappable(const SubgraphView& graph, const std::vector<int>& tensors,
                      const Mapping& mapping) {
  for (const int index : tensors) {
    if (index == kAbsent) continue;
    const TensorEntry& tensor = tensor_at(graph, index);
    if (!tensor.refusal.empty()) unsupported("{}", tensor.refusal);
    if (tensor.contents == Contents::Complex && !mapping.takes_complex) {
      unsupported("it isn't implemented for complex numbers");
    }
  }
}

op::Custom custom_of(const NodeEntry& node) {
  return {node.name, {node.custom_options.begin(), node.custom_options.end()}};
}

std::vector<TensorInfo> declared_outputs(const SubgraphView& graph, const NodeEntry& node) {
  std::vector<TensorInfo> outputs;
  for (const int index : node.outputs) {
    TensorInfo& info = outputs.emplace_back(without_idle_scale(tensor_at(graph, index).info));
    // Converters leave the shape empty where they don't know it.
    if (info.shape.rank() == 0) info.shape = Shape::unranked();
  }
  return outputs;
}

/// A tensor that is listed twice has a port, a name and maybe an alias for each time.
std::vector<Port> ports_of(const SubgraphView& graph, const std::vector<int>& tensors,
                           const std::vector<Alias>& aliases, std::string_view unnamed) {
  std::multimap<int, std::string_view> unused;
  for (const Alias& alias : aliases) unused.emplace(alias.tensor, alias.name);
  std::map<std::string, int> counts;
  std::vector<Port> ports;
  for (const int index : tensors) {
    const TensorEntry& tensor = tensor_at(graph, index);
    const std::string name(tensor.name.empty() ? unnamed : tensor.name);
    ports.push_back({.name = formats::unique_name(name, counts),
                     .info = tensor.info,
                     .declared_shape = tensor.info.shape});
    if (const auto alias = unused.lower_bound(index);
        alias != unused.end() && alias->first == index) {
      ports.back().alias = unused.extract(alias).mapped();
    }
  }
  return ports;
}

void map_entry(Mapper& mapper, ir::Module& module, const SignatureEntry& signature,
               const Options& options) {
  ir::Emitter& emit = mapper.emitter();
  const SubgraphView& graph = mapper.subgraph(signature.subgraph);
  // A node is often lowered to two or three. Room that stays unused takes no memory.
  module.graph.nodes.reserve(2 * graph.nodes.size());
  module.graph.values.reserve(graph.tensors.size() + 3 * graph.nodes.size());
  std::vector<int> fed = graph.inputs;
  // An input that has data is a constant, and no port.
  std::erase_if(fed, [&](int index) { return tensor_at(graph, index).load != nullptr; });
  module.inputs = ports_of(graph, fed, signature.inputs, "input");
  module.outputs = ports_of(graph, graph.outputs, signature.outputs, "output");
  Values arguments;
  size_t next_port = 0;
  for (const int index : graph.inputs) {
    if (tensor_at(graph, index).load) {
      arguments.push_back(Value::None);
      continue;
    }
    Port& port = module.inputs[next_port++];
    const Shape& suggested = tensor_at(graph, index).default_shape;
    port.info.shape = formats::chosen_shape(port, options);
    if (!port.info.shape.is_static() && suggested.is_static() &&
        compatible(port.info.shape, suggested)) {
      port.default_shape = suggested;
    }
    arguments.push_back(emit.input(port.name, port.info));
  }
  module.graph.outputs = mapper.call(signature.subgraph, arguments);
  for (size_t i = 0; i < module.outputs.size(); ++i) {
    module.outputs[i].info = emit.info(module.graph.outputs[i]);
  }
}

}  // namespace

const TensorEntry& tensor_at(const SubgraphView& graph, int index) {
  if (index < 0 || index >= std::ssize(graph.tensors)) {
    invalid("tensor {} is wanted, but there are {}", index, graph.tensors.size());
  }
  return graph.tensors[index];
}

ir::Module map_model(const ModelView& model, const SignatureEntry& signature,
                     const Options& options) {
  VariableShapes shapes;
  for (int attempt = 0; attempt <= options.limits.nesting; ++attempt) {
    ir::Module module;
    Mapper mapper(model, module, options, shapes);
    map_entry(mapper, module, signature, options);
    if (!mapper.is_stale()) return module;
  }
  fail(ErrorKind::Limit, "the shapes of the model's variables don't settle");
}

Mapper::Mapper(const ModelView& model, ir::Module& module, const Options& options,
               VariableShapes& shapes)
    : model_(model),
      module_(module),
      options_(options),
      emit_(module.graph, ref::evaluate, options.limits),
      shapes_(shapes) {}

const SubgraphView& Mapper::subgraph(int index) const {
  if (index < 0 || index >= std::ssize(model_.subgraphs)) {
    invalid("subgraph {} is wanted, but there are {}", index, model_.subgraphs.size());
  }
  return model_.subgraphs[index];
}

Values Mapper::call(int index, const Values& arguments) {
  const SubgraphView& graph = subgraph(index);
  if (std::ranges::find(callers_, index) != callers_.end()) {
    unsupported("subgraph {} calls itself, and recursion isn't implemented", index);
  }
  if (std::ssize(callers_) > emit_.limits().nesting) {
    fail(ErrorKind::Limit, "subgraphs are nested deeper than the limit of {}",
         emit_.limits().nesting);
  }
  // A subgraph is mapped once for each call, and may emit nothing that counts as a node.
  work_ += size_to_map(graph);
  if (work_ / kEntriesToANode > emit_.limits().nodes) {
    fail(ErrorKind::Limit, "the model has more than the limit of {} nodes", emit_.limits().nodes);
  }
  if (arguments.size() != graph.inputs.size()) {
    invalid("subgraph {} takes {} inputs, but is given {}", index, graph.inputs.size(),
            arguments.size());
  }
  Values known(graph.tensors.size(), Value::None);
  const auto define = [&](int at, Value value) {
    const TensorEntry& tensor = tensor_at(graph, at);
    std::string& name = emit_.graph()[value].name;
    if (name.empty()) name = label_of(tensor);
    known[at] = value;
  };
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (arguments[i] == Value::None && tensor_at(graph, graph.inputs[i]).load) continue;
    const TensorInfo declared = without_idle_scale(tensor_at(graph, graph.inputs[i]).info);
    define(graph.inputs[i], relabel(emit_.term(arguments[i]), declared));
  }
  callers_.push_back(index);
  for (const NodeEntry& node : graph.nodes) {
    const Values results = map_node(graph, known, node);
    for (size_t i = 0; i < results.size(); ++i) {
      if (results[i] == Value::None) continue;
      const TensorEntry& tensor = tensor_at(graph, node.outputs[i]);
      if (tensor.is_variable && known[node.outputs[i]] == Value::None) {
        write(state_of(tensor), results[i]);
      } else {
        define(node.outputs[i], results[i]);
      }
    }
  }
  callers_.pop_back();
  Values outputs;
  for (const int output : graph.outputs) outputs.push_back(value_of(graph, known, output));
  return outputs;
}

Value Mapper::value_of(const SubgraphView& graph, const Values& known, int index) {
  const TensorEntry& tensor = tensor_at(graph, index);
  if (known[index] != Value::None) return known[index];
  if (!tensor.refusal.empty()) unsupported("{}", tensor.refusal);
  if (tensor.is_variable) return read(state_of(tensor));
  if (!tensor.load && tensor.default_shape.element_count() != 0) {
    invalid("tensor \"{}\" is read, but has no data and nothing has written it", tensor.name);
  }
  const auto found = constants_.find(&tensor);
  return found != constants_.end() ? found->second : constants_[&tensor] = constant_of(tensor);
}

/// Sparse tensors and variables take no room in the file, so its size doesn't bound theirs.
void Mapper::count_bytes(const TensorEntry& tensor) {
  const TensorInfo info{tensor.info.type, tensor.default_shape};
  if (!info.shape.is_static()) {
    invalid("tensor \"{}\" needs a fixed shape, but is {}", tensor.name, to_string(info));
  }
  const Limits& limits = emit_.limits();
  bytes_ = checked_add(bytes_, byte_count(info));
  if (byte_count(info) > limits.tensor_bytes || bytes_ > limits.total_bytes) {
    fail(ErrorKind::Limit, "tensor \"{}\", {}, is over the limit of {} bytes for one or {} for all",
         tensor.name, to_string(info), limits.tensor_bytes, limits.total_bytes);
  }
}

Value Mapper::constant_of(const TensorEntry& tensor) {
  count_bytes(tensor);
  try {
    const Tensor data =
        tensor.load ? tensor.load() : Tensor(tensor.info.type, tensor.default_shape);
    const Value value = emit_.constant(data, without_idle_scale(tensor.info).quantization);
    emit_.graph()[value].name = tensor.name;
    return value;
  } catch (const Error& error) {
    rethrow_within(text("tensor \"{}\"", tensor.name), error);
  }
}

std::optional<ir::PackedWeights> Mapper::packed_weights(const SubgraphView& graph,
                                                        const Values& known,
                                                        const NodeEntry& node) {
  const bool is_dense = node.name == "FULLY_CONNECTED" && !node.attributes.shuffled_weights;
  if (node.is_custom || (!is_dense && node.name != "EMBEDDING_LOOKUP") || node.inputs.size() < 2 ||
      node.inputs[1] == kAbsent || node.outputs.empty()) {
    return std::nullopt;
  }
  const TensorEntry& weights = tensor_at(graph, node.inputs[1]);
  if (!weights.load_blocks || known[node.inputs[1]] != Value::None ||
      !is_float(tensor_at(graph, is_dense ? node.inputs[0] : node.outputs[0]).info.type)) {
    return std::nullopt;
  }
  if (const auto found = packed_.find(&weights); found != packed_.end()) return found->second;
  try {
    return packed_.emplace(&weights, ir::pack_weights(emit_, weights.load_blocks())).first->second;
  } catch (const Error& error) {
    rethrow_within(text("tensor \"{}\"", weights.name), error);
  }
}

Values Mapper::map_node(const SubgraphView& graph, const Values& known, const NodeEntry& node) {
  const bool has_output = !node.outputs.empty() && node.outputs[0] != kAbsent;
  std::string name = node.layer;
  if (name.empty() && has_output) name = label_of(tensor_at(graph, node.outputs[0]));
  if (name.empty()) name = text("{}_{}", node.name, &node - graph.nodes.data());
  emit_.set_layer(name);
  const size_t node_count = emit_.graph().nodes.size();
  const size_t depth = callers_.size();
  try {
    const Mapping* mapping = find_mapping(node);
    if (node.is_custom) {
      const CustomOperator* custom = ir::find_operator(options_.custom_operators, node.name, "");
      if (custom != nullptr || mapping == nullptr) return add_custom(graph, known, node, custom);
    }
    if (mapping == nullptr) unsupported("this TFLite operator isn't implemented");
    if (!node.refusal.empty()) unsupported("{}", node.refusal);
    require_mappable(graph, node.inputs, *mapping);
    require_mappable(graph, node.outputs, *mapping);
    SourceLayer layer{*this, emit_, graph, node, node.attributes, name};
    layer.packed = packed_weights(graph, known, node);
    for (const int index : node.inputs) {
      const bool is_left_out = index == kAbsent || (layer.packed && layer.inputs.size() == 1);
      layer.inputs.push_back(is_left_out ? Value::None : value_of(graph, known, index));
    }
    return finish(layer, mapping->lower(layer));
  } catch (const Error& error) {
    if (!is_refusal(error)) rethrow_within(node.name, error);
    emit_.graph().nodes.resize(node_count);
    callers_.resize(depth);
    emit_.set_layer(name);
    return refuse(graph, known, node, error.what());
  }
}

Values Mapper::add_custom(const SubgraphView& graph, const Values& known, const NodeEntry& node,
                          const CustomOperator* custom) {
  if (custom == nullptr && node.name.starts_with("Flex")) {
    unsupported("it needs the TensorFlow runtime");
  }
  require_mappable(graph, node.inputs, {});
  require_mappable(graph, node.outputs, {});
  ir::Node made{.op = custom_of(node)};
  for (const int index : node.inputs) {
    made.inputs.push_back(index == kAbsent ? Value::None : value_of(graph, known, index));
  }
  std::vector<TensorInfo> outputs = declared_outputs(graph, node);
  if (custom != nullptr) {
    outputs = ir::infer_custom(*custom, *made.as<op::Custom>(), emit_.graph().operands(made),
                               {outputs.begin(), outputs.end()});
  }
  return emit_.add_declared(std::move(made), outputs);
}

Values Mapper::refuse(const SubgraphView& graph, const Values& known, const NodeEntry& node,
                      const std::string& reason) {
  ir::Node custom{.op = custom_of(node), .refusal = reason};
  for (const int index : node.inputs) {
    try {
      custom.inputs.push_back(index == kAbsent ? Value::None : value_of(graph, known, index));
    } catch (const Error& error) {
      if (!is_refusal(error)) throw;
      custom.inputs.push_back(Value::None);
    }
  }
  return emit_.add_declared(std::move(custom), declared_outputs(graph, node));
}

int Mapper::add_variable(const std::string& name, const TensorInfo& info,
                         std::optional<Tensor> initial) {
  module_.variables.push_back({formats::unique_name(name.empty() ? "variable" : name, name_counts_),
                               info, std::move(initial)});
  return static_cast<int>(module_.variables.size()) - 1;
}

Value Mapper::read(int variable) {
  return emit_.add_declared({.op = op::ReadVariable{variable}}, {variables()[variable].info})[0];
}

void Mapper::write(int variable, Value value) {
  const TensorInfo wanted = variables()[variable].info;
  if (emit_.type(value) != wanted.type || !compatible(emit_.shape(value), wanted.shape)) {
    invalid("variable \"{}\" holds {}, but is given {}", variables()[variable].name,
            to_string(wanted), to_string(emit_.info(value)));
  }
  emit_.add_all(op::WriteVariable{variable}, {relabel(emit_.term(value), wanted)});
}

int Mapper::state_of(const TensorEntry& tensor) {
  if (const auto found = states_.find(&tensor); found != states_.end()) return found->second;
  const TensorInfo info{tensor.info.type, tensor.default_shape, tensor.info.quantization};
  count_bytes(tensor);
  // LiteRT fills only int8 with its zero point.
  const Tensor first =
      info.type == DataType::Int8 ? zero_tensor(info) : Tensor(info.type, info.shape);
  return states_[&tensor] = add_variable(std::string(tensor.name), info, first);
}

Value Mapper::handle(const std::string& name) {
  const auto [entry, is_new] = handles_.try_emplace(name);
  if (is_new) {
    entry->second = emit_.scalar(DataType::Int32, static_cast<double>(resources_.size()));
    resources_[entry->second] = {name};
  }
  return entry->second;
}

int Mapper::resource(Value handle, const TensorInfo& info) {
  const auto found = resources_.find(handle);
  if (found == resources_.end()) unsupported("which variable it uses isn't known until it runs");
  Resource& resource = found->second;
  if (resource.variable == kAbsent) {
    const Shape& shape = shapes_.try_emplace(resource.name, info.shape).first->second;
    resource.variable = add_variable(resource.name, {info.type, shape, info.quantization}, {});
  }
  return resource.variable;
}

void Mapper::assign(Value handle, Value value) {
  const int variable = resource(handle, emit_.info(value));
  Shape& shape = shapes_[resources_[handle].name];
  shape = either(shape, emit_.shape(value));
  stale_ |= std::exchange(variables()[variable].info.shape, shape) != shape;
  write(variable, value);
}

}  // namespace dunnock::tflite
