// Subgraphs, resource variables, and random numbers, whose counters are variables too.

#include <algorithm>
#include <map>

#include "backends/ref/ref.hpp"
#include "formats/tflite/layer.hpp"

namespace dunnock::tflite {
namespace {

// A load can't be cancelled, so it takes on only so many CALL_ONCEs, and so much work for each.
constexpr size_t kMostCallsNow = 16;
constexpr int64_t kMostOperationsNow = int64_t{1} << 26;

/// The inputs from `first` on, none of which may be left out.
Values arguments_of(const SourceLayer& layer, size_t first = 0) {
  Values arguments;
  for (size_t i = first; i < layer.inputs.size(); ++i) arguments.push_back(layer.input(i));
  return arguments;
}

/// Calls a subgraph whose outputs are the node's.
Values call(const SourceLayer& layer, int subgraph, const Values& arguments) {
  return finish(layer, layer.mapper.call(subgraph, arguments));
}

Values composite(const SourceLayer& layer) {
  return call(layer, layer.attributes.first_subgraph, arguments_of(layer));
}

Values branch(const SourceLayer& layer) {
  const Values arguments = arguments_of(layer, 1);
  return layer.emit.add_if(
      layer.input(0), [&] { return call(layer, layer.attributes.first_subgraph, arguments); },
      [&] { return call(layer, layer.attributes.second_subgraph, arguments); });
}

/// Calls whichever of these subgraphs the index chooses, by halving them. The first is for `first`.
Values choose(const SourceLayer& layer, Term index, std::span<const int> cases, size_t first) {
  if (cases.size() == 1) return call(layer, cases[0], arguments_of(layer, 1));
  ir::Emitter& emit = layer.emit;
  const size_t half = cases.size() / 2;
  const Term middle = emit.scalar(DataType::UInt64, static_cast<double>(first + half));
  return emit.add_if(
      index.compare(CompareKind::Less, middle),
      [&] { return choose(layer, index, cases.first(half), first); },
      [&] { return choose(layer, index, cases.subspan(half), first + half); });
}

/// An index that is out of range, as a negative one is without its sign, chooses the last case.
Values choose_case(const SourceLayer& layer) {
  if (layer.attributes.cases.empty()) invalid("\"{}\" has no branches", layer.name);
  const Term index = as_list(layer.input(0)).reshape({}).cast(DataType::UInt64);
  return choose(layer, index, layer.attributes.cases, 0);
}

Values loop(const SourceLayer& layer) {
  ir::Emitter& emit = layer.emit;
  const Values first = arguments_of(layer);
  const SubgraphView& body = layer.mapper.subgraph(layer.attributes.second_subgraph);
  if (body.inputs.size() != first.size() || body.outputs.size() != first.size()) {
    invalid("\"{}\" has {} inputs, but its body takes {} and gives {}", layer.name, first.size(),
            body.inputs.size(), body.outputs.size());
  }
  // What the body only passes on isn't carried, so weights stay constants and handles stay known.
  std::vector<size_t> changing;
  for (size_t i = 0; i < first.size(); ++i) {
    if (body.inputs[i] != body.outputs[i]) changing.push_back(i);
  }
  const auto carried_of = [&](const Values& all) {
    Values carried;
    for (const size_t i : changing)
      carried.push_back(relabel(emit.term(all[i]), emit.info(first[i])));
    return carried;
  };
  const auto all_with = [&](const Values& carried) {
    Values all = first;
    for (size_t i = 0; i < changing.size(); ++i) all[changing[i]] = carried[i];
    return all;
  };
  const auto goes_on = [&](const Values& all) {
    const Values results = layer.mapper.call(layer.attributes.first_subgraph, all);
    if (results.size() != 1) {
      invalid("the condition of \"{}\" gives {} values, not 1", layer.name, results.size());
    }
    emit.set_layer(layer.name);
    return results[0];
  };
  const auto trip = [&](const Trip& given) {
    const Values next =
        layer.mapper.call(layer.attributes.second_subgraph, all_with(given.carried));
    return TripResult{.carried = carried_of(next), .go_on = goes_on(next)};
  };
  return all_with(emit.add_loop({.condition = goes_on(first), .carried = carried_of(first)}, trip));
}

/// Runs nodes whose inputs are all constants, and keeps what they write as first values. Changes
/// nothing, and gives false, if they need more than a little of the reference kernels' work.
bool run_now(const SourceLayer& layer, std::span<const ir::Node> nodes) {
  const ir::Graph& graph = layer.emit.graph();
  std::map<Value, Tensor> computed;
  std::map<int, Tensor> written;
  int64_t bytes_left = layer.emit.limits().tensor_bytes;
  int64_t operations_left = kMostOperationsNow;
  const auto tensor_of = [&](Value value) {
    return graph.constant(value) != nullptr ? graph.constant(value) : &computed[value];
  };
  for (const ir::Node& node : nodes) {
    if (const auto* write = node.as<op::WriteVariable>()) {
      written[write->variable] = *tensor_of(node.inputs[0]);
      continue;
    }
    if (ops::is_control(node.op) || node.as<op::Custom>() != nullptr) return false;
    std::vector<TensorInfo> outputs;
    for (const Value output : node.outputs) {
      const TensorInfo& info = outputs.emplace_back(graph[output].info);
      if (!info.shape.is_static() || (bytes_left -= byte_count(info)) < 0) return false;
    }
    std::vector<ops::Operand> operands;
    for (const Value input : node.inputs) {
      operands.push_back(input == Value::None ? ops::Operand{}
                                              : ops::Operand{&graph[input].info, tensor_of(input)});
    }
    const ops::Operands inputs(std::move(operands));
    if ((operations_left -= ops::operation_count(node.op, inputs, outputs)) < 0) return false;
    const std::vector<Tensor> results = ref::evaluate(node.op, inputs, outputs.data());
    for (size_t i = 0; i < results.size(); ++i) computed[node.outputs[i]] = results[i];
  }
  for (const auto& [variable, tensor] : written)
    layer.mapper.variables()[variable].initial = tensor;
  return true;
}

/// Calls the subgraph during the import, if nothing could tell that from calling it in the first
/// run.
bool call_now(const SourceLayer& layer) {
  std::vector<ir::Node>& nodes = layer.emit.graph().nodes;
  if (!layer.mapper.at_top_level() || layer.mapper.once_flags().size() > kMostCallsNow ||
      std::ranges::any_of(nodes, ir::touches_state)) {
    return false;
  }
  const size_t start = nodes.size();
  std::ignore = call(layer, layer.attributes.first_subgraph, {});
  const bool is_done = run_now(layer, std::span(nodes).subspan(start));
  nodes.resize(start);
  return is_done;
}

Values call_once(const SourceLayer& layer) {
  ir::Emitter& emit = layer.emit;
  Mapper& mapper = layer.mapper;
  const int subgraph = layer.attributes.first_subgraph;
  const auto [entry, is_new] = mapper.once_flags().try_emplace(subgraph, kAbsent);
  int& flag = entry->second;
  if (is_new && !call_now(layer)) {
    flag = mapper.add_variable(text("subgraph_{}_has_run", subgraph), {DataType::Bool, {}},
                               Tensor(DataType::Bool, {}));
  }
  if (flag == kAbsent) return {};
  const auto first_time = [&] {
    mapper.write(flag, emit.scalar(DataType::Bool, 1));
    return call(layer, subgraph, {});
  };
  return emit.add_if(emit.term(mapper.read(flag)).unary(UnaryKind::Not), first_time,
                     [] { return Values{}; });
}

Values variable_handle(const SourceLayer& layer) {
  return {layer.mapper.handle(layer.attributes.variable)};
}

Values read_variable(const SourceLayer& layer) {
  const TensorInfo& declared = layer.declared_output().info;
  const Value value = layer.mapper.read(layer.mapper.resource(layer.input(0), declared));
  return {relabel(layer.emit.term(value), declared)};
}

Values assign_variable(const SourceLayer& layer) {
  layer.mapper.assign(layer.input(0), layer.input(1));
  return {};
}

/// New numbers on each run, and the same sequence in each session.
Term noise(const SourceLayer& layer, op::Distribution distribution, Term shape) {
  ir::Emitter& emit = layer.emit;
  const int variable = layer.mapper.add_variable(layer.name + "/draws", {DataType::Int64, {}},
                                                 Tensor(DataType::Int64, {}));
  const Term draws = emit.term(layer.mapper.read(variable));
  layer.mapper.write(variable, draws + 1);
  // Nodes without a seed have to differ from each other.
  const uint64_t seed = layer.attributes.seed != 0 ? layer.attributes.seed : ~uint64_t(variable);
  return emit.add(op::Random{distribution, seed}, {shape, draws});
}

template <op::Distribution kDistribution>
Values random(const SourceLayer& layer) {
  return {noise(layer, kDistribution, layer.input(0))};
}

/// A sample is the number of running totals that a uniform draw has reached.
Values multinomial(const SourceLayer& layer) {
  ir::Emitter& emit = layer.emit;
  const Term totals = emit.add(op::CumulativeSum{}, {emit.add(op::Softmax{}, {layer.input(0)}),
                                                     emit.scalar(DataType::Int64, 1)});
  const Term shape =
      concatenate({totals.dimension(0), as_list(layer.input(1)), emit.integers({1})});
  const Term draws = noise(layer, op::Distribution::Uniform, shape);
  const Term reached =
      draws.compare(CompareKind::GreaterEqual, totals.slice(1, 0, -1).unsqueeze({1}));
  return {reached.cast(DataType::Int32).reduce(ReduceKind::Sum, {2}, false)};
}

constexpr Mapping kControlMappings[] = {
    {"IF", "If", branch, true},
    {"WHILE", "Loop", loop, true},
    {"STABLEHLO_COMPOSITE", "the operators of its decomposition", composite, true},
    {"STABLEHLO_CASE", "If", choose_case, true},
    {"CALL_ONCE", "the variables' first values, or If", call_once},
    {"VAR_HANDLE", "a variable", variable_handle},
    {"READ_VARIABLE", "ReadVariable", read_variable, true},
    {"ASSIGN_VARIABLE", "WriteVariable", assign_variable, true},
    {"RANDOM_UNIFORM", "Random", random<op::Distribution::Uniform>},
    {"RANDOM_STANDARD_NORMAL", "Random", random<op::Distribution::Normal>},
    {"MULTINOMIAL", "Softmax, CumulativeSum, Random, Reduce", multinomial},
};

}  // namespace

std::span<const Mapping> control_mappings() { return kControlMappings; }

}  // namespace dunnock::tflite
