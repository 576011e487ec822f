#include "runtime/executor.hpp"

#include <algorithm>
#include <utility>

#include "core/errors.hpp"
#include "core/operation_meter.hpp"
#include "core/types.hpp"
#include "platform/pages.hpp"
#include "runtime/prefetch.hpp"

namespace dunnock::runtime {
namespace {

using Clock = std::chrono::steady_clock;

// Plans share one arena, so each costs only its tables and folded values.
constexpr size_t kPlansKept = 8;
// An arena between these sizes takes its pages at once. A smaller one mostly reuses some, and a
// larger one has huge pages.
constexpr int64_t kLeastPopulated = int64_t{64} << 10;
constexpr int64_t kMostPopulated = int64_t{2} << 20;

std::byte* writable(const void* data) { return static_cast<std::byte*>(const_cast<void*>(data)); }

bool grows_in_place(const Plan& plan) {
  return std::ranges::any_of(std::span(plan.entries).first(plan.segment.inputs.size()),
                             [](const Plan::Entry& input) { return input.grown >= 0; });
}

/// The size of a step's inputs, weights and outputs.
int64_t bytes_of(const Plan& plan, const Plan::Step& step) {
  const Workload& workload = plan.workload(step);
  int64_t bytes = 0;
  const auto count = [&](Value value) {
    if (value == Value::None) return;
    const int entry = plan.entry_of(value, step.is_cut);
    bytes += byte_count(entry < 0 ? plan.info(value) : plan.entries[entry].info);
  };
  std::ranges::for_each(workload.inputs, count);
  std::ranges::for_each(workload.outputs, count);
  for (const int index : workload.nodes) {
    for (const Value input : plan.graph.nodes[index].inputs) {
      const bool packed = input != Value::None && plan.entry_of(input) < 0 &&
                          std::ranges::find(workload.inputs, input) == workload.inputs.end();
      if (packed) count(input);
    }
  }
  return bytes;
}

}  // namespace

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
      wiring_(program),
      node_numbers_(number_nodes(graph_, first_node)),
      slots_(graph_.values.size(), {Shape::unranked()}),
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

void Executor::run(RunContext& run, Destinations* destinations, LastRows last_rows) {
  int maker = ir::kNoNode;
  if (last_rows.output >= 0) {
    const Value output = graph_.outputs[last_rows.output];
    if (wiring_.readers(output).empty() && std::ranges::count(graph_.outputs, output) == 1) {
      maker = wiring_.producer(output);
    }
  }
  const auto rows_between = [&](int first_node, int end_node) {
    return maker >= first_node && maker < end_node ? last_rows : LastRows{};
  };
  for (size_t index = 0; index < segments_.size(); ++index) {
    const Segment& segment = program_.segments[index];
    if (segment.first_node < segment.end_node) {
      Plan& plan = find_plan(segment, segments_[index].plans,
                             rows_between(segment.first_node, segment.end_node), run);
      charge_operations(plan.operations);
      bind_memory(plan, destinations);
      run_plan(plan, run);
    }
    if (segment.has_barrier) {
      run_barrier(segment.end_node, segments_[index].barrier, run, destinations,
                  rows_between(segment.end_node, segment.end_node + 1));
    }
  }
}

Plan& Executor::find_plan(const Segment& segment, std::list<Plan>& plans, const LastRows& last_rows,
                          RunContext& run) {
  const auto found = std::ranges::find_if(
      plans, [&](const Plan& plan) { return holds_for(plan, slots_, last_rows); });
  if (found != plans.end()) {
    plans.splice(plans.begin(), plans, found);
    return plans.front();
  }
  const Clock::time_point start = Clock::now();
  // The plan that is revised is one that is unlikely to hold again: the latest, if the state has
  // outgrown it, or else the one that would be dropped. It is out of the list until it is whole.
  std::list<Plan> taken;
  if (!plans.empty() && grows_in_place(plans.front())) {
    taken.splice(taken.end(), plans, plans.begin());
  } else if (plans.size() == kPlansKept) {
    taken.splice(taken.end(), plans, std::prev(plans.end()));
  }
  try {
    if (!taken.empty()) revise(taken.front(), slots_, last_rows, run.limits);
  } catch (const Error& error) {
    // Halfway through, its totals count some of the old shapes. A new plan has the last word.
    if (error.kind() != ErrorKind::Limit) throw;
    taken.clear();
  }
  if (taken.empty()) {
    taken.emplace_back(program_, wiring_, segment, run.threads).shared_states = &shared_states_;
    revise(taken.front(), slots_, last_rows, run.limits);
  }
  plans.splice(plans.begin(), taken);
  run.planning += Clock::now() - start;
  return plans.front();
}

void Executor::bind_memory(Plan& plan, Destinations* destinations) {
  std::vector<std::byte*>& addresses = plan.addresses;
  const bool grows = plan.arena_bytes > arena_.size();
  arena_.reserve(plan.arena_bytes);
  if (grows && arena_.size() >= kLeastPopulated && arena_.size() < kMostPopulated) {
    platform::populate_pages(arena_.data(), arena_.size());
  }
  if (std::exchange(addresses[plan.entries.size()], arena_.data()) != arena_.data()) {
    for (const Plan::Alias& block : plan.placed) {
      addresses[block.address] = arena_.data() + block.offset;
    }
  }
  for (size_t index = 0; index < plan.segment.inputs.size(); ++index) {
    const Slot& input = slot(plan.segment.inputs[index]);
    addresses[index] = input.growing != nullptr ? input.growing->data() : writable(input.data);
  }
  for (const Plan::Export& exported : plan.exports) {
    void* memory =
        destinations != nullptr && exported.graph_output >= 0 && plan.fills(exported)
            ? destinations->find(exported.graph_output, plan.entries[exported.entry].info.shape)
            : nullptr;
    if (memory == nullptr) {
      Buffer& own = stored_[exported.value].buffer;
      reserve_to_grow(own, plan.entries[exported.whole].room.bytes);
      memory = own.data();
    }
    addresses[exported.whole] = writable(memory);
  }
  for (const Plan::Alias& view : plan.views) {
    addresses[view.address] = addresses[view.from] + view.offset;
  }
  std::ranges::transform(plan.uses, plan.pointers.begin(), [&](int use) { return addresses[use]; });
}

void Executor::run_plan(Plan& plan, RunContext& run) {
  // These are set while the entries are still in the cache. Nothing reads them if a step fails.
  for (const Value output : plan.segment.outputs) prefetch(slot(output));
  for (size_t index = 0; index < plan.results.size(); ++index) {
    const Plan::Entry& entry = plan.entries[plan.results[index]];
    TiedTensor* const tied = growing(plan, entry);
    slot(plan.segment.outputs[index]) = {
        entry.info.shape, tied != nullptr ? nullptr : plan.addresses[plan.results[index]], tied};
  }
  for (const Plan::Step& step : plan.steps) {
    if (&step != &plan.steps.back()) prefetch((&step)[1].node, (&step)[1].kernel.run);
    if (!step.kernel.run) continue;
    run.watcher.check();
    if (step.offsets.input >= 0) save_overwritten(plan, step);
    if (run.observer) {
      observe_step(plan, step, run);
    } else {
      run_step(plan, step, run, nullptr);
    }
  }
}

void Executor::run_step(const Plan& plan, const Plan::Step& step, RunContext& run,
                        std::vector<TimedPart>* parts) {
  void* const* pointers = plan.pointers.data();
  growing_.clear();
  for (const Growth& growth : step.copied_growths) {
    growing_.push_back(growing(plan, plan.entries[plan.entry_of(growth.to)]));
  }
  try {
    step.kernel.run({pointers + step.first_input, pointers + step.first_output,
                     writable(pointers[step.scratch_pointer]), run.team, parts, growing_.data()});
  } catch (const Error& error) {
    blame_backend(program_.nodes[step.node], error);
    if (plan.workload(step).parts > 0) throw;  // It is many layers, and names the one at fault.
    rethrow_from_run(graph_.nodes[plan.workload(step).nodes.front()], error);
  }
}

void Executor::observe_step(Plan& plan, const Plan::Step& step, RunContext& run) {
  std::vector<Tensor> dense_copies;
  const auto bind = [&](const std::vector<Value>& values, int pointer) {
    std::vector<Input> tensors;
    for (const Value value : values) {
      const void* data = plan.pointers[pointer++];
      if (value == Value::None) continue;
      const int entry = plan.entry_of(value, step.is_cut);
      const Shape& shape = (entry < 0 ? plan.info(value) : plan.entries[entry].info).shape;
      if (TiedTensor* tied = entry < 0 ? nullptr : growing(plan, plan.entries[entry])) {
        data =
            dense_copies.emplace_back(copy_of(type(value), {shape, nullptr, tied})).bytes().data();
      }
      tensors.emplace_back(graph_[value].name, view_of(type(value), shape, data));
    }
    return tensors;
  };
  const Workload& workload = plan.workload(step);
  const Identity& whole = program_.nodes[step.node].identity;
  const std::vector<Input> inputs = bind(workload.inputs, step.first_input);

  std::vector<TimedPart> parts;
  const Clock::time_point start = Clock::now();
  run_step(plan, step, run, &parts);
  const Clock::duration duration = Clock::now() - start;
  const std::span<const ThreadSpan> threads = run.watcher.take_spans();

  const std::vector<Input> outputs = bind(workload.outputs, step.first_output);
  if (!plan.memory) plan.memory = memory_of(plan, node_numbers_.front());
  const auto from = [&](int id) {
    return std::ranges::lower_bound(*plan.memory, id, {}, &MemoryBlock::first_workload);
  };
  const std::span<const MemoryBlock> memory(from(whole.id), from(whole.id + 1));

  if (parts.empty()) {
    WorkloadEvent event{whole.id, whole.name, whole.backend,   step.kernel.name,
                        start,    duration,   step.operations, bytes_of(plan, step),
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
  event.planning = run.planning;
  run.observer(event);
}

}  // namespace dunnock::runtime
