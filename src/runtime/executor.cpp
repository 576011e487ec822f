#include "runtime/executor.hpp"

#include <algorithm>
#include <cstring>

#include "core/errors.hpp"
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

Executor::Executor(const Program& program)
    : program_(program),
      graph_(*program.graph),
      slots_(graph_.values.size()),
      segments_(program.segments.size()) {
  for (size_t index = 0; index < slots_.size(); ++index) {
    if (const std::optional<Tensor>& constant = graph_.values[index].constant) {
      slots_[index] = {constant->shape(), constant->bytes().data()};
    }
  }
  for (size_t index = 0; index < segments_.size(); ++index) {
    if (!program.segments[index].has_barrier) continue;
    for (const Program& body : program.nodes[program.segments[index].end_node].bodies) {
      segments_[index].barrier.bodies.push_back(std::make_unique<Executor>(body));
    }
  }
}

void Executor::run(Run& run, Destinations* destinations) {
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

Plan& Executor::find_plan(const Segment& segment, std::list<Plan>& plans, const Run& run) {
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

void Executor::run_plan(const Segment& segment, Plan& plan, Run& run, Destinations* destinations) {
  if (plan.operations > run.limits.operations - run.operations) {
    fail(ErrorKind::Limit, "the run would pass the limit of {} operations", run.limits.operations);
  }
  run.operations += plan.operations;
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

  const bool observed = static_cast<bool>(run.observer);
  for (const Plan::Step& step : plan.steps) {
    run.watcher.check();
    const Workload& workload = step.node->workload;
    void* const* inputs = &plan.pointers[step.first_pointer];
    void* const* outputs = inputs + workload.inputs.size();
    const Clock::time_point start = observed ? Clock::now() : Clock::time_point{};
    std::vector<TimedPart> parts;
    try {
      step.kernel.run({inputs, outputs, writable(outputs[workload.outputs.size()]), run.team,
                       observed ? &parts : nullptr});
    } catch (const Error& error) {
      rethrow_from_run(graph_.nodes[workload.nodes.front()], error);
    }
    if (observed && workload.parts == 0) {
      const auto duration = Clock::now() - start;
      report(plan, step,
             {.start = start, .duration = duration, .threads = run.watcher.take_spans()}, run);
    }
    for (const TimedPart& part : parts) {
      const Identity& whole = step.node->identity;
      const std::string name =
          part.nodes.empty() ? std::string(part.kernel) : joined_names(graph_, part.nodes);
      run.observer({whole.id + part.number, name, whole.backend, part.kernel, start + part.start,
                    part.duration, part.operations, part.bytes});
    }
  }

  size_t pointer = plan.pointers.size() - segment.outputs.size();
  for (const Value output : segment.outputs) {
    slot(output) = {plan.shapes[pointer], plan.pointers[pointer]};
    ++pointer;
  }
}

void Executor::report(const Plan& plan, const Plan::Step& step, WorkloadEvent event,
                      const Run& run) const {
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
  const std::vector<Input> inputs = bind(step.node->workload.inputs);
  const std::vector<Input> outputs = bind(step.node->workload.outputs);
  event.id = step.node->identity.id;
  event.name = step.node->identity.name;
  event.backend = step.node->identity.backend;
  event.kernel = step.kernel.name;
  event.operations = step.operations;
  event.bytes = step.bytes;
  event.inputs = inputs;
  event.outputs = outputs;
  run.observer(event);
}

}  // namespace dunnock::runtime
