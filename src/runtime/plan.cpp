#include "runtime/plan.hpp"

#include <algorithm>
#include <unordered_map>

#include "backends/ref/ref.hpp"
#include "core/errors.hpp"
#include "core/operation_meter.hpp"
#include "core/types.hpp"
#include "runtime/custom_backend.hpp"

namespace dunnock::runtime {
namespace {

constexpr size_t kArenaBase = 0;

/// A stretch of memory, which one or more values view.
struct Root {
  /// Set for a constant. Otherwise it is at one of the plan's bases.
  const std::byte* constant = nullptr;
  size_t base = kArenaBase;
  ArenaBlock block{};
  Value value = Value::None;

  [[nodiscard]] bool in_arena() const { return constant == nullptr && base == kArenaBase; }
};

struct Location {
  int root = -1;
  int64_t offset = 0;
};

class Planner final : public Specialization {
 public:
  Planner(const Program& program, int threads, const Limits& limits)
      : program_(program), graph_(*program.graph), threads_(threads), limits_(limits) {}

  Plan plan(const Segment& segment, std::span<const Slot> slots) && {
    bind_inputs(segment, slots);
    for (int index = segment.first_node; index < segment.end_node; ++index) {
      try {
        add_node(graph_.nodes[index], program_.nodes[index]);
      } catch (const Error& error) {
        rethrow_from_run(graph_.nodes[index], error);
      }
    }
    export_outputs(segment);
    place_memory();
    return std::move(plan_);
  }

  const TensorInfo& info(Value value) const override {
    const auto found = known_.find(value);
    return found == known_.end() ? graph_[value].info : found->second.info;
  }
  const TensorView* values(Value value) const override {
    const auto found = known_.find(value);
    return found == known_.end() ? graph_.constant(value) : found->second.values;
  }
  int threads() const override { return threads_; }

 private:
  struct Known {
    TensorInfo info{};
    const TensorView* values = nullptr;
    Location location{};
  };

  /// Back ends have relied on what the graph says of a value, which a compiled file may make up.
  void require_declared(Value value) const {
    const Shape& declared = graph_[value].info.shape;
    if (compatible(info(value).shape, declared)) return;
    invalid("a tensor is declared as {}, but is {}", to_string(declared),
            to_string(info(value).shape));
  }

  void bind_inputs(const Segment& segment, std::span<const Slot> slots) {
    plan_.bases.resize(1 + segment.inputs.size());
    for (const Value input : segment.inputs) {
      Known& known = known_[input];
      known.info = graph_[input].info;
      known.info.shape = plan_.input_shapes.emplace_back(slots[ir::index_of(input)].shape);
      require_declared(input);
      known.location = add_root({.base = plan_.input_shapes.size()});
    }
    plan_.keys.reserve(segment.keys.size());  // So that none moves.
    for (const Value key : segment.keys) {
      const Slot& slot = slots[ir::index_of(key)];
      known_[key].values =
          &plan_.keys.emplace_back(view_of(graph_[key].info.type, slot.shape, slot.data));
    }
  }

  void add_node(const ir::Node& node, const NodeProgram& prepared) {
    const ops::Operands inputs = operands(node);
    const TensorInfo* result = &graph_[node.outputs.front()].info;
    std::vector<TensorInfo> outputs = node.as<op::Custom>() != nullptr
                                          ? custom_outputs(*prepared.backend, graph_, node, inputs)
                                          : ops::infer(node.op, inputs, result);
    for (const TensorInfo& output : outputs) check_size(output, limits_);
    for (size_t i = 0; i < outputs.size(); ++i) {
      known_[node.outputs[i]].info = std::move(outputs[i]);
      require_declared(node.outputs[i]);
    }

    if (prepared.role == Role::Folded) {
      if (node.as<op::ShapeOf>() == nullptr) {
        charge(ops::operation_count(node.op, inputs, Specialization::outputs(node)));
      }
      std::vector<Tensor> tensors = ref::evaluate(node.op, inputs, result);
      for (size_t i = 0; i < tensors.size(); ++i) {
        Known& known = known_[node.outputs[i]];
        known.info.shape = tensors[i].shape();
        require_declared(node.outputs[i]);
        known.values = &plan_.constants.emplace_back(std::move(tensors[i]));
        check_working_bytes(folded_bytes_ += byte_count(known.info));
      }
    } else if (!prepared.covered) {
      known_[node.outputs.front()].location = locate(node.inputs.front());
    } else if (!prepared.workload.nodes.empty()) {
      add_step(prepared);
    }
  }

  void add_step(const NodeProgram& prepared) {
    const Workload& workload = prepared.workload;
    const bool has_work = std::ranges::any_of(
        workload.outputs, [&](Value output) { return info(output).shape.element_count() > 0; });
    Kernel kernel = has_work ? workload.specialize(*this) : Kernel{};
    if (!kernel.view_offsets.empty()) {
      const Location whole = locate(workload.inputs.front());
      for (size_t i = 0; i < workload.outputs.size(); ++i) {
        known_[workload.outputs[i]].location = {whole.root, whole.offset + kernel.view_offsets[i]};
      }
      return;
    }
    for (const Value output : workload.outputs) {
      known_[output].location = add_block(byte_count(info(output)), output);
    }
    if (!has_work) return;

    Plan::Step step{&prepared, std::move(kernel), uses_.size()};
    for (const Value input : workload.inputs) use(input);
    for (const Value output : workload.outputs) use(output);
    uses_.push_back(step.kernel.scratch_bytes > 0 ? add_block(step.kernel.scratch_bytes)
                                                  : Location{});
    plan_.shapes.emplace_back();
    measure(workload, step);
    int64_t written = 0;
    for (const Value output : workload.outputs)
      written = checked_add(written, info(output).shape.element_count());
    charge(std::max(step.operations, written));
    plan_.steps.push_back(std::move(step));
  }

  void charge(int64_t operations) {
    plan_.operations = checked_add(plan_.operations, operations);
    check_operations(plan_.operations, limits_.operations);
  }

  void measure(const Workload& workload, Plan::Step& step) const {
    const auto count = [&](Value value) {
      if (value != Value::None) step.bytes += byte_count(info(value));
    };
    std::ranges::for_each(workload.inputs, count);
    std::ranges::for_each(workload.outputs, count);
    for (const int index : workload.nodes) {
      const ir::Node& node = graph_.nodes[index];
      step.operations = checked_add(step.operations,
                                    ops::operation_count(node.op, operands(node), outputs(node)));
      for (const Value input : node.inputs) {
        const bool packed = input != Value::None && !known_.contains(input) &&
                            std::ranges::find(workload.inputs, input) == workload.inputs.end();
        if (packed) count(input);
      }
    }
  }

  Location add_root(const Root& root) {
    roots_.push_back(root);
    return {static_cast<int>(roots_.size()) - 1};
  }

  Location add_block(int64_t bytes, Value value = Value::None) {
    return add_root({.block = {bytes, now(), now()}, .value = value});
  }

  [[nodiscard]] int now() const { return static_cast<int>(plan_.steps.size()); }

  Location locate(Value value) {
    const auto found = known_.find(value);
    if (found != known_.end() && found->second.location.root >= 0) return found->second.location;
    return add_root({.constant = values(value)->bytes().data()});
  }

  /// Appends the value's pointer, and keeps its memory until now.
  void use(Value value) {
    const bool absent = value == Value::None;
    const Location location = uses_.emplace_back(absent ? Location{} : locate(value));
    plan_.shapes.push_back(absent ? Shape{} : info(value).shape);
    if (!absent) roots_[location.root].block.last_step = now();
  }

  void export_outputs(const Segment& segment) {
    for (const Value output : segment.outputs) {
      use(output);
      Root& root = roots_[uses_.back().root];
      if (!root.in_arena()) continue;
      root.base = plan_.bases.size();
      plan_.bases.emplace_back();
      Plan::Export& exported = plan_.exports.emplace_back();
      exported = {output, root.block.bytes, info(output).shape};
      const auto found = std::ranges::find(graph_.outputs, output);
      if (found != graph_.outputs.end() && byte_count(info(output)) == root.block.bytes) {
        exported.graph_output = static_cast<int>(found - graph_.outputs.begin());
      }
    }
  }

  void place_memory() {
    std::vector<ArenaBlock> blocks;
    for (const Root& root : roots_) {
      if (root.in_arena()) blocks.push_back(root.block);
    }
    plan_.arena_bytes = plan_arena(blocks, kAlignment);
    int64_t total = checked_add(plan_.arena_bytes, folded_bytes_);
    for (const Plan::Export& exported : plan_.exports) total = checked_add(total, exported.bytes);
    check_working_bytes(total);
    auto placed = blocks.begin();
    for (Root& root : roots_) {
      if (!root.in_arena()) continue;
      root.block = *placed++;
      if (root.block.bytes > 0) plan_.blocks.push_back({root.value, root.block});
    }

    plan_.pointers.resize(uses_.size());
    for (size_t pointer = 0; pointer < uses_.size(); ++pointer) {
      const auto [index, offset] = uses_[pointer];
      if (index < 0) continue;
      const Root& root = roots_[index];
      if (root.constant != nullptr) {
        plan_.pointers[pointer] = const_cast<std::byte*>(root.constant + offset);
      } else {
        plan_.patches.push_back({pointer, root.base, root.block.offset + offset});
      }
    }
  }

  void check_working_bytes(int64_t bytes) const {
    if (bytes > limits_.total_bytes) {
      fail(ErrorKind::Limit, "the run needs {} bytes of working memory, over the limit of {}",
           bytes, limits_.total_bytes);
    }
  }

  const Program& program_;
  const ir::Graph& graph_;
  int threads_;
  const Limits& limits_;

  Plan plan_;
  std::unordered_map<Value, Known> known_;
  std::vector<Root> roots_;
  std::vector<Location> uses_;  // One for each of the plan's pointers.
  int64_t folded_bytes_ = 0;
};

}  // namespace

Plan make_plan(const Program& program, const Segment& segment, std::span<const Slot> slots,
               int threads, const Limits& limits) {
  return Planner(program, threads, limits).plan(segment, slots);
}

std::vector<MemoryBlock> memory_of(const ir::Graph& graph, const Plan& plan, int arena) {
  std::vector<MemoryBlock> memory;
  for (const auto& [value, extent] : plan.blocks) {
    const Identity& first = plan.steps[extent.first_step].node->identity;
    const bool is_named = value != Value::None && !graph[value].name.empty();
    memory.push_back({is_named ? graph[value].name : first.name, arena, extent.offset, extent.bytes,
                      first.id, plan.steps[extent.last_step].node->identity.id,
                      value == Value::None});
  }
  return memory;
}

void check_size(const TensorInfo& info, const Limits& limits) {
  if (byte_count(info) > limits.tensor_bytes) {
    fail(ErrorKind::Limit, "a tensor of {} is over the limit of {} bytes", to_string(info),
         limits.tensor_bytes);
  }
}

void rethrow_from_run(const ir::Node& node, const Error& error) {
  const bool from_shapes = error.kind() == ErrorKind::InvalidModel;
  rethrow_within(ir::describe(node),
                 Error(from_shapes ? ErrorKind::InvalidInput : error.kind(), error.what()));
}

}  // namespace dunnock::runtime
