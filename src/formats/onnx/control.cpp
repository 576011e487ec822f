// If, Loop and Scan.

#include <algorithm>

#include "formats/onnx/families.hpp"

namespace dunnock::onnx {
namespace {

/// Lowers a subgraph whose inputs and outputs are all tensors.
std::vector<Value> lower_on_tensors(Layer& layer, const proto::Graph& body,
                                    const std::vector<Value>& inputs) {
  std::vector<Symbol> symbols;
  symbols.reserve(inputs.size());
  for (const Value input : inputs) symbols.push_back({input});
  std::vector<Value> outputs;
  for (const Symbol& output : layer.scope().lower_body(body, symbols)) {
    outputs.push_back(layer.scope().plain(output));
  }
  return outputs;
}

/// Values like these, whose making fails the run.
std::vector<Value> never_made(Term condition, const std::vector<Value>& like) {
  const Term outside = condition.reshape({}).cast(DataType::Int64) + 1;
  std::vector<Value> values;
  for (const Value value : like) {
    const Term model = condition.with(value);
    Integers sizes;
    for (const int64_t size : model.shape()) sizes.push_back(size == kDynamic ? 1 : size);
    const Term element = model.scalar(0).reshape({1}).gather(outside);
    values.push_back(element.broadcast_to(model.list(sizes)));
  }
  return values;
}

/// Exporters write branches that only suit shapes that never come to them, so a branch that can't
/// be lowered fails the run that takes it, rather than the load.
void if_else(Layer& layer) {
  ir::Emitter& emit = layer.emitter();
  const Term condition = layer.input(0);
  const proto::Graph& if_true = layer.graph("then_branch");
  const proto::Graph& if_false = layer.graph("else_branch");
  std::vector<Value> made;
  const auto lower = [&](const proto::Graph& branch) {
    return made = lower_on_tensors(layer, branch, {});
  };
  std::string failure;
  const auto try_to_lower = [&](const proto::Graph& branch) {
    try {
      lower(branch);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::InvalidModel || condition.constant()) throw;
      failure = error.what();
      emit.graph().nodes.clear();
    }
    return failure.empty();
  };
  const auto fail_the_run = [&] {
    emit.set_layer(text("{} takes a branch that can't run: {}", layer.name(), failure));
    return never_made(condition, made);
  };

  bool true_fails = false;
  try {
    layer.outputs(emit.add_if(
        condition,
        [&] {
          true_fails = !try_to_lower(if_true);
          if (true_fails) throw Error(ErrorKind::InvalidModel, failure);
          return made;
        },
        [&] { return try_to_lower(if_false) ? made : fail_the_run(); }));
    return;
  } catch (const Error&) {
    if (!true_fails) throw;
  }
  // The branch that works comes first, as the other takes its outputs' types from it.
  emit.set_layer(std::string(layer.name()));
  layer.outputs(emit.add_if(
      condition.unary(op::UnaryKind::Not), [&] { return lower(if_false); }, fail_the_run));
}

std::vector<Value> inputs_from(Layer& layer, size_t first, size_t last) {
  std::vector<Value> values;
  for (size_t i = first; i < last; ++i) values.push_back(layer.input(i));
  return values;
}

void require_outputs(const proto::Graph& body, size_t count) {
  if (body.outputs.size() < count) {
    invalid("its body must give at least {} outputs, but gives {}", count, body.outputs.size());
  }
}

/// Whether a Loop's input is an empty sequence, to which each trip appends an item and does no
/// more.
bool only_grows(const Symbol& sequence, const proto::Graph& body, size_t input) {
  const auto readers = body.readers.find(body.inputs[input].name);
  if (sequence.items != std::vector<Value>() || sequence.stacked != Value::None ||
      readers == body.readers.end() || readers->second.size() != 1) {
    return false;
  }
  const proto::Node* append = readers->second[0];
  const std::string_view grown = body.outputs[input - 1].name;
  return append != nullptr && append->op == "SequenceInsert" && append->input(2).empty() &&
         append->output(0) == grown && body.readers.at(grown).size() == 1;
}

Symbol last_item(const Symbol& sequence) {
  if (!sequence.items || sequence.items->empty()) invalid("its body must give a sequence");
  return {sequence.items->back()};
}

void loop(Layer& layer) {
  const proto::Graph& body = layer.graph("body");
  const size_t count = std::max<size_t>(layer.input_count(), 2);
  if (body.inputs.size() < count) invalid("its body must take {} inputs", count);
  require_outputs(body, count - 1);
  LoopInputs inputs{layer.optional_input(0), layer.optional_input(1)};
  // Which outputs the graph's loop carries. It collects the rest, and so a sequence that only
  // grows.
  std::vector<bool> is_carried(body.outputs.size() - 1);
  for (size_t i = 2; i < count; ++i) {
    is_carried[i - 2] = !only_grows(layer.symbol(i), body, i);
    if (is_carried[i - 2]) inputs.carried.push_back(layer.input(i));
  }
  const std::vector<Value> outputs = layer.emitter().add_loop(inputs, [&](const Trip& trip) {
    std::vector<Symbol> arguments;
    for (const Term value : {layer.term(trip.index), layer.scalar(DataType::Bool, 1)}) {
      arguments.push_back(
          {body.inputs[arguments.size()].shape.rank() == 1 ? value.reshape({1}) : value});
    }
    auto carried = trip.carried.begin();
    for (size_t i = 2; i < count; ++i) {
      arguments.push_back(is_carried[i - 2] ? Symbol{*carried++} : layer.symbol(i));
    }
    const std::vector<Symbol> made = layer.scope().lower_body(body, arguments);
    // Exporters write a `break` even where the loop has no first condition.
    TripResult result{.go_on = layer.scope().plain(made[0])};
    for (size_t i = 0; i < is_carried.size(); ++i) {
      const bool grows = i + 2 < count && !is_carried[i];
      const Symbol item = grows ? last_item(made[1 + i]) : made[1 + i];
      (is_carried[i] ? result.carried : result.collected).push_back(layer.scope().plain(item));
    }
    return result;
  });
  size_t next_carried = 0;
  size_t next_collected = inputs.carried.size();
  for (size_t i = 0; i < is_carried.size(); ++i) {
    const Value value = outputs[is_carried[i] ? next_carried++ : next_collected++];
    const bool grows = i + 2 < count && !is_carried[i];
    layer.output_symbol(
        grows ? Symbol{.items = std::vector<Value>(), .stacked = value} : Symbol{value}, i);
  }
}

/// Entry `index` of a list attribute that is all zeros if it is left out.
int entry_of(Layer& layer, std::string_view name, size_t index) {
  const std::span<const int64_t> values = layer.integer_view(name);
  if (values.empty()) return 0;
  if (index >= values.size() || values[index] < -kMaxRank || values[index] >= kMaxRank) {
    invalid("{} has no valid entry {}", name, index);
  }
  return static_cast<int>(values[index]);
}

Term reversed(Term x) { return x.slice(0, -1, -kEnd, -1); }

/// Scans `inputs`, which are the first states and then the sequences.
std::vector<Value> scan_sequences(Layer& layer, const std::vector<Value>& inputs) {
  const proto::Graph& body = layer.graph("body");
  const int count = static_cast<int>(inputs.size());
  const int states = count - layer.bounded("num_scan_inputs", std::nullopt, 1, count);
  require_outputs(body, states);
  LoopInputs loop{.carried = {inputs.begin(), inputs.begin() + states}};
  const char* directions = layer.opset() < 9 ? "directions" : "scan_input_directions";
  for (int i = 0; states + i < count; ++i) {
    const Term x =
        layer.term(inputs[states + i]).move_axis(entry_of(layer, "scan_input_axes", i), 0);
    loop.scanned.push_back(entry_of(layer, directions, i) != 0 ? reversed(x) : x);
  }
  std::vector<Value> outputs = layer.emitter().add_loop(loop, [&](const Trip& trip) {
    std::vector<Value> arguments = trip.carried;
    arguments.insert(arguments.end(), trip.slices.begin(), trip.slices.end());
    const std::vector<Value> made = lower_on_tensors(layer, body, arguments);
    return TripResult{{made.begin(), made.begin() + states}, {made.begin() + states, made.end()}};
  });
  for (size_t i = 0; states + i < outputs.size(); ++i) {
    Term y = layer.term(outputs[states + i]);
    if (entry_of(layer, "scan_output_directions", i) != 0) y = reversed(y);
    outputs[states + i] = y.move_axis(0, entry_of(layer, "scan_output_axes", i));
  }
  return outputs;
}

void scan(Layer& layer) {
  if (layer.opset() >= 9) {
    layer.outputs(scan_sequences(layer, inputs_from(layer, 0, layer.input_count())));
    return;
  }
  // In opset 8, everything has a batch axis first.
  if (layer.has_input(0)) unsupported("sequence_lens isn't implemented");
  layer.outputs(layer.emitter().add_loop(
      {.scanned = inputs_from(layer, 1, layer.input_count())}, [&](const Trip& trip) {
        return TripResult{.collected = scan_sequences(layer, trip.slices)};
      }));
}

constexpr Lowering kLowerings[] = {
    {"If", if_else, "If"},
    {"Loop", loop, "Loop"},
    {"Scan", scan, "Loop"},
};

}  // namespace

Family control_family() { return kLowerings; }

}  // namespace dunnock::onnx
