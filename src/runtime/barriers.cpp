// The nodes that run between plans: control flow, variables, and operators sized by their data.

#include <algorithm>
#include <limits>

#include "backends/ref/ref.hpp"
#include "core/errors.hpp"
#include "core/operation_meter.hpp"
#include "core/types.hpp"
#include "runtime/executor.hpp"

namespace dunnock::runtime {
namespace {

void require_single(const Slot& value, std::string_view what) {
  if (value.shape.element_count() != 1) {
    invalid("{} must be one value, but has the shape {}", what, to_string(value.shape));
  }
}

bool holds(const Slot& condition) {
  require_single(condition, "a condition");
  return *static_cast<const uint8_t*>(condition.data) != 0;
}

/// Back ends have relied on what the graph says of a body's inputs.
void pass(Executor& executor, const ir::Graph& body, size_t index, const Slot& value) {
  const Shape& declared = body[body.inputs[index]].info.shape;
  if (!compatible(value.shape, declared)) {
    invalid("its body takes the shape {}, but is given {}", to_string(declared),
            to_string(value.shape));
  }
  executor.set_input(index, value);
}

/// -1 if it isn't among them.
int place_in(const std::vector<Value>& values, Value value) {
  const auto found = std::ranges::find(values, value);
  return found == values.end() ? -1 : static_cast<int>(found - values.begin());
}

/// Lets an If's branch write straight to the memory for the outer graph's outputs.
class BranchDestinations final : public Destinations {
 public:
  BranchDestinations(const ir::Graph& graph, const ir::Node& node, Destinations* outer)
      : graph_(graph), node_(node), outer_(outer) {}

  void* find(size_t output, const Shape& shape) override {
    const int place = outer_ == nullptr ? -1 : place_in(graph_.outputs, node_.outputs[output]);
    return place < 0 ? nullptr : outer_->find(place, shape);
  }

 private:
  const ir::Graph& graph_;
  const ir::Node& node_;
  Destinations* outer_;
};

Shape stacked(int64_t count, const Shape& item) {
  Shape shape{count};
  for (const int64_t size : item) shape.push_back(std::max<int64_t>(size, 0));
  return shape;
}

void reverse_items(std::span<std::byte> items, int64_t count) {
  const int64_t size = count == 0 ? 0 : std::ssize(items) / count;
  for (int64_t low = 0, high = count - 1; low < high; ++low, --high) {
    std::swap_ranges(items.data() + low * size, items.data() + (low + 1) * size,
                     items.data() + high * size);
  }
}

}  // namespace

void Executor::run_barrier(int index, BarrierState& state, RunContext& run,
                           Destinations* destinations, const LastRows& last_rows) {
  const ir::Node& node = graph_.nodes[index];
  run.watcher.check();
  try {
    if (node.as<op::If>() != nullptr) {
      run_if(node, state, run, destinations, last_rows);
    } else if (const auto* loop = node.as<op::Loop>()) {
      run_loop(node, *loop, state, run);
    } else if (const auto* read = node.as<op::ReadVariable>()) {
      const StoredTensor& variable = run.variables[read->variable].latest();
      if (!variable.has_value()) invalid("the variable is read before it is written");
      charge_operations(variable.shape.element_count());
      StoredTensor& copy = stored_[node.outputs[0]];
      copy.assign(type(node.outputs[0]), variable.slot());
      slot(node.outputs[0]) = copy.slot();
    } else if (const auto* write = node.as<op::WriteVariable>()) {
      const TensorInfo& declared = run.declared_variables[write->variable].info;
      const Slot& value = slot(node.inputs[0]);
      if (!compatible(value.shape, declared.shape)) {
        invalid("the variable holds {}, but is given {}", to_string(declared),
                to_string(value.shape));
      }
      charge_operations(value.shape.element_count());
      StoredVariable& variable = run.variables[write->variable];
      variable.written.assign(declared.type, value);
      variable.is_written = true;
    } else {
      evaluate(index, state, run);
    }
  } catch (const Error& error) {
    rethrow_from_run(node, error);
  }
}

void Executor::run_if(const ir::Node& node, BarrierState& state, RunContext& run,
                      Destinations* destinations, const LastRows& last_rows) {
  const size_t taken = holds(slot(node.inputs[0])) ? 0 : 1;
  Executor& branch = *state.bodies[taken];
  for (size_t i = 1; i < node.inputs.size(); ++i) {
    pass(branch, node.bodies[taken], i - 1, slot(node.inputs[i]));
  }
  BranchDestinations of_branch(graph_, node, destinations);
  LastRows rows = last_rows;
  if (rows.output >= 0) rows.output = place_in(node.outputs, graph_.outputs[rows.output]);
  branch.run(run, &of_branch, rows);
  for (size_t i = 0; i < node.outputs.size(); ++i) slot(node.outputs[i]) = branch.output(i);
}

int64_t Executor::most_trips(const ir::Node& node, const op::Loop& loop) {
  if (node.inputs[1] != Value::None && !holds(slot(node.inputs[1]))) return 0;
  int64_t most = std::numeric_limits<int64_t>::max();
  if (const Value limit = node.inputs[0]; limit != Value::None) {
    require_single(slot(limit), "the most trips");
    most = type(limit) == DataType::Int32 ? view(limit).values<int32_t>()[0]
                                          : view(limit).values<int64_t>()[0];
  }
  for (int i = 0; i < loop.scanned; ++i) {
    const Shape& shape = slot(node.inputs[2 + loop.carried + i]).shape;
    const Shape& first = slot(node.inputs[2 + loop.carried]).shape;
    if (shape.rank() == 0 || shape[0] != first[0]) {
      invalid("it can't scan {} beside {}", to_string(shape), to_string(first));
    }
    most = std::min(most, shape[0]);
  }
  return most;
}

void Executor::run_loop(const ir::Node& node, const op::Loop& loop, BarrierState& state,
                        RunContext& run) {
  Executor& executor = *state.bodies[0];
  const ir::Graph& body = node.bodies[0];
  const size_t carried = loop.carried;
  const size_t varying = carried + loop.scanned;
  const std::span<const Value> operands = std::span(node.inputs).subspan(2);
  state.carried.resize(carried);
  state.next_carried.resize(carried);
  state.collected.resize(node.outputs.size() - carried);

  // While the loop runs, its outputs' slots hold the carried values and the collected shapes.
  for (size_t i = 0; i < carried; ++i) slot(node.outputs[i]) = slot(operands[i]);
  for (size_t i = carried; i < node.outputs.size(); ++i) {
    state.collected[i - carried].size = 0;
    slot(node.outputs[i]).shape = body[body.outputs[1 + i]].info.shape;
  }
  for (size_t i = varying; i < operands.size(); ++i) pass(executor, body, 1 + i, slot(operands[i]));

  const int64_t most = most_trips(node, loop);
  int64_t trip = 0;
  for (bool go_on = true; go_on && trip < most; ++trip) {
    run.watcher.check();
    if (++run.loop_trips > run.limits.loop_trips) {
      fail(ErrorKind::Limit, "the run has made the limit of {} loop trips", run.limits.loop_trips);
    }
    executor.set_input(0, {{}, &trip});
    for (size_t i = 0; i < carried; ++i) pass(executor, body, 1 + i, slot(node.outputs[i]));
    for (size_t i = carried; i < varying; ++i) {
      const Slot& whole = slot(operands[i]);
      const Shape item(std::span(whole.shape.begin() + 1, whole.shape.end()));
      const int64_t index = loop.reverse ? whole.shape[0] - 1 - trip : trip;
      const int64_t offset = index * byte_count(type(operands[i]), item);
      pass(executor, body, 1 + i, {item, static_cast<const std::byte*>(whole.data) + offset});
    }
    executor.run(run);

    go_on = holds(executor.output(0));
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      const Slot& result = executor.output(1 + i);
      Slot& output = slot(node.outputs[i]);
      charge_operations(result.shape.element_count());
      if (i < carried) {
        state.next_carried[i].assign(type(node.outputs[i]), result);
        output = state.next_carried[i].slot();
        continue;
      }
      if (trip > 0 && result.shape != output.shape) {
        invalid("it collects {} and then {}", to_string(output.shape), to_string(result.shape));
      }
      output.shape = result.shape;
      check_size({type(node.outputs[i]), stacked(trip + 1, result.shape)}, run.limits);
      state.collected[i - carried].append(
          view_of(type(node.outputs[i]), result.shape, result.data).bytes());
    }
    state.carried.swap(state.next_carried);
  }

  for (size_t i = carried; i < node.outputs.size(); ++i) {
    const std::span items(state.collected[i - carried].buffer.data(),
                          state.collected[i - carried].size);
    if (loop.reverse) reverse_items(items, trip);
    slot(node.outputs[i]) = {stacked(trip, slot(node.outputs[i]).shape), items.data()};
  }
}

void Executor::evaluate(int index, BarrierState& state, const RunContext& run) {
  const ir::Node& node = graph_.nodes[index];
  std::vector<TensorInfo> infos(node.inputs.size());
  std::vector<Input> inputs;
  inputs.reserve(node.inputs.size());
  std::vector<ops::Operand> operands(node.inputs.size());
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    const Value input = node.inputs[i];
    if (input == Value::None) continue;
    charge_operations(slot(input).shape.element_count());
    infos[i] = {type(input), slot(input).shape, graph_[input].info.quantization};
    operands[i] = {&infos[i], &inputs.emplace_back(graph_[input].name, view(input)).tensor};
  }
  const auto start = std::chrono::steady_clock::now();
  state.results =
      ref::evaluate(node.op, ops::Operands(std::move(operands)), &graph_[node.outputs[0]].info);
  const auto duration = std::chrono::steady_clock::now() - start;

  std::vector<Input> outputs;
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    check_size({state.results[i].type(), state.results[i].shape()}, run.limits);
    slot(node.outputs[i]) = {state.results[i].shape(), state.results[i].bytes().data()};
    outputs.emplace_back(graph_[node.outputs[i]].name, state.results[i]);
  }
  if (!run.observer) return;
  int64_t bytes = 0;
  for (const Input& input : inputs) bytes += std::ssize(input.tensor.bytes());
  for (const Input& output : outputs) bytes += std::ssize(output.tensor.bytes());
  const Identity& identity = program_.nodes[index].identity;
  notify({identity.id, identity.name, identity.backend, ops::name_of(node.op), start, duration, 0,
          bytes, inputs, outputs},
         {&index, 1}, run);
}

}  // namespace dunnock::runtime
