#include "runtime/executor.hpp"

#include <algorithm>
#include <cstring>

#include "core/errors.hpp"
#include "core/operation_meter.hpp"
#include "core/types.hpp"

namespace dunnock::runtime {
namespace {

using Clock = std::chrono::steady_clock;

// Plans share one arena, so each costs only its tables and folded values.
constexpr size_t kPlansKept = 8;

std::byte* writable(const void* data) { return static_cast<std::byte*>(const_cast<void*>(data)); }

}  // namespace

void StoredTensor::assign(DataType type, const Slot& value) {
  const int64_t bytes = byte_count(type, value.shape);
  buffer.reserve(bytes);
  shape = value.shape;
  copy_bytes(buffer.data(), value.data, bytes);
}

void Collection::append(std::span<const std::byte> bytes) {
  const int64_t needed = checked_add(size, std::ssize(bytes));
  if (needed > buffer.size()) {
    Buffer larger(std::max(needed, size + size / 2));
    copy_bytes(larger.data(), buffer.data(), size);
    buffer = std::move(larger);
  }
  copy_bytes(buffer.data() + size, bytes.data(), bytes.size());
  size = needed;
}

std::vector<int> number_nodes(const ir::Graph& graph, int first) {
  std::vector<int> numbers{first};
  for (const ir::Node& node : graph.nodes) {
    int next = numbers.back() + 1;
    for (const ir::Graph& body : node.bodies) next = number_nodes(body, next).back();
    numbers.push_back(next);
  }
  return numbers;
}

Executor::Executor(const Program& program, int first_node)
    : program_(program),
      graph_(*program.graph),
      node_numbers_(number_nodes(graph_, first_node)),
      slots_(graph_.values.size()),
      segments_(program.segments.size()) {
  for (size_t index = 0; index < slots_.size(); ++index) {
    if (const std::optional<Tensor>& constant = graph_.values[index].constant) {
      slots_[index] = {constant->shape(), constant->bytes().data()};
    }
  }
  for (size_t index = 0; index < segments_.size(); ++index) {
    if (!program.segments[index].has_barrier) continue;
    const int barrier = program.segments[index].end_node;
    int next = node_numbers_[barrier] + 1;
    for (const Program& body : program.nodes[barrier].bodies) {
      segments_[index].barrier.bodies.push_back(std::make_unique<Executor>(body, next));
      next = segments_[index].barrier.bodies.back()->node_numbers_.back();
    }
  }
}

void Executor::run(RunContext& run, Destinations* destinations) {
  const bool is_subgraph = node_numbers_.front() > 0;
  if (!is_subgraph) run.number = runs_++;
  for (size_t index = 0; index < segments_.size(); ++index) {
    const Segment& segment = program_.segments[index];
    if (segment.first_node < segment.end_node) {
      run_plan(segment, find_plan(segment, segments_[index].plans, run), run, destinations);
    }
    if (segment.has_barrier) run_barrier(segment.end_node, segments_[index].barrier, run);
  }
}

bool Executor::holds_for(const Plan& plan, const Segment& segment) {
  for (size_t i = 0; i < segment.inputs.size(); ++i) {
    if (slot(segment.inputs[i]).shape != plan.input_shapes[i]) return false;
  }
  for (size_t i = 0; i < segment.keys.size(); ++i) {
    const std::span<const std::byte> key = plan.keys[i].bytes();
    if (!key.empty() && std::memcmp(key.data(), slot(segment.keys[i]).data, key.size()) != 0) {
      return false;
    }
  }
  return true;
}

Plan& Executor::find_plan(const Segment& segment, std::list<Plan>& plans, const RunContext& run) {
  const auto found =
      std::ranges::find_if(plans, [&](const Plan& plan) { return holds_for(plan, segment); });
  if (found != plans.end()) {
    plans.splice(plans.begin(), plans, found);
  } else {
    if (plans.size() == kPlansKept) plans.pop_back();
    plans.push_front(make_plan(program_, segment, slots_, run.threads, run.limits));
  }
  return plans.front();
}

void Executor::run_plan(const Segment& segment, Plan& plan, RunContext& run,
                        Destinations* destinations) {
  charge_operations(plan.operations);
  arena_.reserve(plan.arena_bytes);
  auto base = plan.bases.begin();
  *base++ = arena_.data();
  for (const Value input : segment.inputs) *base++ = writable(slot(input).data);
  for (const Plan::Export& exported : plan.exports) {
    void* memory = destinations != nullptr && exported.graph_output >= 0
                       ? destinations->find(exported.graph_output, exported.shape)
                       : nullptr;
    if (memory == nullptr) {
      Buffer& own = stored_[exported.value].buffer;
      own.reserve(exported.bytes);
      memory = own.data();
    }
    *base++ = writable(memory);
  }
  for (const Plan::Patch& patch : plan.patches) {
    plan.pointers[patch.pointer] = plan.bases[patch.base] + patch.offset;
  }

  for (const Plan::Step& step : plan.steps) {
    run.watcher.check();
    if (run.observer) {
      observe_step(plan, step, run);
    } else {
      run_step(plan, step, run, nullptr);
    }
  }

  size_t pointer = plan.pointers.size() - segment.outputs.size();
  for (const Value output : segment.outputs) {
    slot(output) = {plan.shapes[pointer], plan.pointers[pointer]};
    ++pointer;
  }
}

void Executor::run_step(const Plan& plan, const Plan::Step& step, RunContext& run,
                        std::vector<TimedPart>* parts) {
  const Workload& workload = step.node->workload;
  void* const* inputs = &plan.pointers[step.first_pointer];
  void* const* outputs = inputs + workload.inputs.size();
  try {
    step.kernel.run({inputs, outputs, writable(outputs[workload.outputs.size()]), run.team, parts});
  } catch (const Error& error) {
    rethrow_from_run(graph_.nodes[workload.nodes.front()], error);
  }
}

void Executor::observe_step(Plan& plan, const Plan::Step& step, RunContext& run) {
  std::vector<TimedPart> parts;
  const Clock::time_point start = Clock::now();
  run_step(plan, step, run, &parts);
  const Clock::duration duration = Clock::now() - start;
  const std::span<const ThreadSpan> threads = run.watcher.take_spans();

  size_t pointer = step.first_pointer;
  const auto bind = [&](const std::vector<Value>& values) {
    std::vector<Input> tensors;
    for (const Value value : values) {
      if (value != Value::None) {
        tensors.emplace_back(graph_[value].name,
                             view_of(type(value), plan.shapes[pointer], plan.pointers[pointer]));
      }
      ++pointer;
    }
    return tensors;
  };
  const Workload& workload = step.node->workload;
  const Identity& whole = step.node->identity;
  const std::vector<Input> inputs = bind(workload.inputs);
  const std::vector<Input> outputs = bind(workload.outputs);
  if (!plan.memory) plan.memory = memory_of(graph_, plan, node_numbers_.front());
  const auto from = [&](int id) {
    return std::ranges::lower_bound(*plan.memory, id, {}, &MemoryBlock::first_workload);
  };
  const std::span<const MemoryBlock> memory(from(whole.id), from(whole.id + 1));

  if (parts.empty()) {
    WorkloadEvent event{whole.id, whole.name, whole.backend,   step.kernel.name,
                        start,    duration,   step.operations, step.bytes,
                        inputs,   outputs,    threads};
    event.memory = memory;
    notify(event, workload.nodes, run);
  }
  for (const TimedPart& part : parts) {
    const std::string name =
        part.nodes.empty() ? std::string(part.kernel) : joined_names(graph_, part.nodes);
    WorkloadEvent event{whole.id + part.number, name,          whole.backend,   part.kernel,
                        start + part.start,     part.duration, part.operations, part.bytes};
    event.on_device = true;
    if (&part == &parts.front()) {
      event.inputs = inputs;
      event.memory = memory;
    }
    if (&part == &parts.back()) event.outputs = outputs;
    notify(event, part.nodes, run);
  }
}

void Executor::notify(WorkloadEvent event, std::span<const int> nodes,
                      const RunContext& run) const {
  std::vector<int> numbers(nodes.size());
  std::ranges::transform(nodes, numbers.begin(), [&](int node) { return node_numbers_[node]; });
  event.nodes = numbers;
  event.run = run.number;
  run.observer(event);
}

}  // namespace dunnock::runtime
