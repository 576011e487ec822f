// If, Loop and Scan.

#include <algorithm>

#include "formats/onnx/families.hpp"

namespace dunnock::onnx {
namespace {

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
    return made = layer.scope().lower_body(branch, {});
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

/// Parts a body's outputs, from `first` on, into those that are carried and those collected.
TripResult part_outputs(const std::vector<Value>& outputs, size_t first, size_t carried) {
  if (outputs.size() < first + carried) {
    invalid("its body must give at least {} outputs, but gives {}", first + carried,
            outputs.size());
  }
  const auto middle = outputs.begin() + static_cast<int64_t>(first + carried);
  return {{outputs.begin() + static_cast<int64_t>(first), middle}, {middle, outputs.end()}};
}

void loop(Layer& layer) {
  const proto::Graph& body = layer.graph("body");
  if (body.inputs.size() < 2) invalid("its body must take a trip number and a condition");
  const LoopInputs inputs{layer.optional_input(0), layer.optional_input(1),
                          inputs_from(layer, 2, layer.input_count())};
  layer.outputs(layer.emitter().add_loop(inputs, [&](const Trip& trip) {
    std::vector<Value> arguments{trip.index, layer.scalar(DataType::Bool, 1)};
    for (const int i : {0, 1}) {
      if (body.inputs[i].shape.rank() == 1) arguments[i] = layer.term(arguments[i]).reshape({1});
    }
    arguments.insert(arguments.end(), trip.carried.begin(), trip.carried.end());
    const std::vector<Value> outputs = layer.scope().lower_body(body, arguments);
    TripResult result = part_outputs(outputs, 1, trip.carried.size());
    if (inputs.condition != Value::None) result.go_on = outputs[0];
    return result;
  }));
}

/// Entry `index` of a list attribute that is all zeros if it is left out.
int entry_of(Layer& layer, std::string_view name, size_t index) {
  const Integers values = layer.integers(name);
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
    return part_outputs(layer.scope().lower_body(body, arguments), 0, states);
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
