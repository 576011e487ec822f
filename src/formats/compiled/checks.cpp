#include "formats/compiled/checks.hpp"

#include <algorithm>
#include <cmath>

#include "core/errors.hpp"
#include "core/types.hpp"
#include "formats/import.hpp"

namespace dunnock::compiled {
namespace {

/// What ir::verify takes for granted, as no importer can get it wrong.
void verify_structure(const ir::Graph& graph) {
  for (const ir::Node& node : graph.nodes) {
    const bool has_bodies = node.as<op::If>() != nullptr || node.as<op::Loop>() != nullptr;
    const bool reads = node.as<op::ReadVariable>() != nullptr;
    const bool writes = node.as<op::WriteVariable>() != nullptr;
    if ((!has_bodies && !node.bodies.empty()) || (writes && node.inputs.size() != 1) ||
        (reads && (!node.inputs.empty() || node.outputs.size() != 1))) {
      invalid("{} can't have {} inputs, {} outputs and {} bodies", ir::describe(node),
              node.inputs.size(), node.outputs.size(), node.bodies.size());
    }
    std::ranges::for_each(node.bodies, verify_structure);
  }
}

void verify_metadata(const Port& port) {
  const bool suits_shape =
      !port.default_shape.has_rank() || compatible(port.default_shape, port.info.shape);
  if (!suits_shape || port.sample_rate < 0 || port.mean.empty() != port.deviation.empty() ||
      !std::ranges::all_of(port.mean, [](float x) { return std::isfinite(x); }) ||
      !std::ranges::all_of(port.deviation, [](float x) { return std::isnormal(x); })) {
    invalid("\"{}\" has an impossible default shape, sample rate, mean or deviation", port.name);
  }
}

/// The passes may know more of an output's shape than its port does.
void verify_ports(const ir::Graph& graph, const std::vector<Value>& values,
                  const std::vector<Port>& ports, bool are_inputs) {
  const char* kind = are_inputs ? "input" : "output";
  if (ports.size() != values.size()) {
    invalid("the model lists {} {}s, but its graph has {}", ports.size(), kind, values.size());
  }
  for (size_t i = 0; i < ports.size(); ++i) {
    const TensorInfo& listed = ports[i].info;
    const TensorInfo& found = graph[values[i]].info;
    if (are_inputs ? listed != found
                   : listed.type != found.type || !compatible(listed.shape, found.shape)) {
      invalid("{} \"{}\" is listed as {}, but the graph has {}, or quantises it differently", kind,
              ports[i].name, to_string(listed), to_string(found));
    }
    verify_metadata(ports[i]);
  }
}

/// Whether `shape` says all that `other` does.
bool is_as_exact(const Shape& shape, const Shape& other) { return either(shape, other) == other; }

}  // namespace

void verify_module(const ir::Module& module) {
  verify_structure(module.graph);
  ir::verify(module.graph);
  verify_ports(module.graph, module.graph.inputs, module.inputs, true);
  verify_ports(module.graph, module.graph.outputs, module.outputs, false);
  for (const ir::Variable& variable : module.variables) {
    const std::optional<Tensor>& initial = variable.initial;
    if (initial && (initial->type() != variable.info.type ||
                    !compatible(initial->shape(), variable.info.shape))) {
      invalid("variable \"{}\" holds {}, but starts as {}{}", variable.name,
              to_string(variable.info), to_string(initial->type()), to_string(initial->shape()));
    }
  }
}

bool check_choices(const std::vector<Port>& inputs, const Options& options) {
  if (!options.signature.empty()) {
    fail(ErrorKind::InvalidArgument,
         "signature \"{}\" can't be chosen: a .dnk file holds only the graph that was compiled, so "
         "leave the signature out, or choose it when compiling",
         options.signature);
  }
  formats::require_shapes_of_inputs(inputs, options);
  bool is_news = false;
  const std::vector<Shape> shapes = formats::chosen_shapes(inputs, options);
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Port& input = inputs[i];
    const Shape& chosen = shapes[i];
    // The importer may have folded what it knew of the shape into constants.
    if (!is_as_exact(chosen, input.info.shape)) {
      fail(ErrorKind::InvalidInput,
           "input \"{}\" was compiled as {}, so it can't be {}; compile the source model with that "
           "shape",
           input.name, to_string(input.info.shape), to_string(chosen));
    }
    is_news |= chosen != input.info.shape;
  }
  return is_news;
}

void apply_input_shapes(ir::Module& module, const Options& options) {
  ir::Graph& graph = module.graph;
  const std::vector<Shape> shapes = formats::chosen_shapes(module.inputs, options);
  for (size_t i = 0; i < module.inputs.size(); ++i) {
    Port& input = module.inputs[i];
    input.info.shape = shapes[i];
    validate_quantization(input.info);
    graph[graph.inputs[i]].info = input.info;
    if (input.info.shape.is_static() || !compatible(input.default_shape, input.info.shape)) {
      input.default_shape = Shape::unranked();
    }
  }
  const auto learn = [](Shape& shape, const Shape& found) {
    if (is_as_exact(found, shape)) shape = found;
  };
  for (const ir::Node& node : graph.nodes) {
    if (node.as<op::Custom>() || node.as<op::ReadVariable>() || node.outputs.empty()) continue;
    const auto outputs = ir::infer_outputs(graph, node, &graph[node.outputs[0]].info);
    for (size_t i = 0; i < outputs.size(); ++i) {
      learn(graph[node.outputs[i]].info.shape, outputs[i].shape);
    }
  }
  for (size_t i = 0; i < module.outputs.size(); ++i) {
    learn(module.outputs[i].info.shape, graph[graph.outputs[i]].info.shape);
  }
  verify_module(module);
}

}  // namespace dunnock::compiled
