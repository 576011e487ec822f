// Infers, folds and specialises what new shapes reach, and stops where a result is as it was.

#include <algorithm>
#include <cstring>

#include "backends/ref/ref.hpp"
#include "core/errors.hpp"
#include "core/operation_meter.hpp"
#include "core/types.hpp"
#include "ops/attention.hpp"
#include "runtime/custom_backend.hpp"
#include "runtime/plan.hpp"
#include "runtime/prefetch.hpp"

namespace dunnock::runtime {
namespace {

bool has_elements(const Tensor& tensor, const void* data) {
  return tensor.bytes().empty() ||
         std::memcmp(tensor.bytes().data(), data, tensor.bytes().size()) == 0;
}

bool is_as_planned(const Plan::Entry& input, const Slot& slot) {
  return input.info.shape == slot.shape && (input.grown >= 0) == (slot.growing != nullptr) &&
         (slot.growing == nullptr || input.capacity == slot.growing->capacity()) &&
         (input.elements == nullptr || has_elements(*input.elements, slot.data));
}

/// What a workload within the cut is specialised for.
class CutShapes final : public Specialization {
 public:
  explicit CutShapes(const Plan& plan) : plan_(plan) {}

  [[nodiscard]] const TensorInfo& info(Value value) const override {
    const int entry = plan_.entry_of(value, true);
    return entry < 0 ? plan_.info(value) : plan_.entries[entry].info;
  }
  [[nodiscard]] const TensorView* values(Value value) const override { return plan_.values(value); }
  [[nodiscard]] int threads() const override { return plan_.threads(); }
  [[nodiscard]] std::shared_ptr<void>* shared_state(int node) const override {
    return plan_.shared_state(node);
  }

 private:
  const Plan& plan_;
};

/// Calls `visit` with the index of each flag that is set, in order. It may set later ones.
template <typename Visit>
void for_each_flag(const std::vector<uint8_t>& flags, const Visit& visit) {
  for (auto flag = flags.begin(); (flag = std::find(flag, flags.end(), 1)) != flags.end(); ++flag) {
    visit(static_cast<int>(flag - flags.begin()));
  }
}

class Reviser {
 public:
  Reviser(Plan& plan, std::span<const Slot> slots, const Limits& limits)
      : plan_(plan),
        graph_(plan.graph),
        segment_(plan.segment),
        slots_(slots),
        limits_(limits),
        needs_layout_(plan.addresses.empty()) {}

  void revise(const LastRows& last_rows) {
    read_inputs();
    if (!needs_layout_) prefetch_stale_nodes();
    for_each_flag(plan_.stale_nodes, [&](int place) {
      const int index = segment_.first_node + place;
      at_node(index, [&] { infer(index); });
    });
    plan_.last_rows = last_rows;
    replace_cut(cut_rows(plan_));
    for_each_flag(plan_.stale_steps, [&](int place) {
      Plan::Step& step = plan_.steps[place];
      at_node(step.node, [&] { specialize(step); });
    });
    std::ranges::fill(plan_.stale_nodes, 0);
    std::ranges::fill(plan_.stale_steps, 0);
    if (needs_layout_) lay_out(plan_, true);
    // Near the limit, the spare room might be what some other memory needs.
    if (working_bytes() > limits_.total_bytes / 2) lay_out(plan_, false);
    check_working_bytes(working_bytes());
  }

 private:
  template <typename Function>
  void at_node(int index, const Function& function) const {
    try {
      function();
    } catch (const Error& error) {
      blame_backend(plan_.program.nodes[index], error);
      rethrow_from_run(graph_.nodes[index], error);
    }
  }

  /// Back ends have relied on what the graph says of a value, which a compiled file may make up.
  void require_declared(Value value, const Shape& shape) const {
    const Shape& declared = graph_[value].info.shape;
    if (compatible(shape, declared)) return;
    invalid("a tensor is declared as {}, but is {}", to_string(declared), to_string(shape));
  }

  void mark_readers(Value value) {
    for (const int reader : plan_.wiring.readers(value)) {
      if (reader >= segment_.first_node && reader < segment_.end_node) {
        plan_.stale_nodes[reader - segment_.first_node] = 1;
      }
    }
  }

  void read_inputs() {
    for (size_t index = 0; index < segment_.inputs.size(); ++index) {
      prefetch(plan_.entries[index], graph_[segment_.inputs[index]].info.shape);
    }
    for (int index = 0; index < std::ssize(segment_.inputs); ++index) {
      const Value input = segment_.inputs[index];
      const Slot& slot = slots_[ir::index_of(input)];
      Plan::Entry& entry = plan_.entries[index];
      if (is_as_planned(entry, slot)) continue;
      require_declared(input, slot.shape);
      entry.info.shape = slot.shape;
      entry.grown = slot.growing != nullptr ? index : -1;
      entry.capacity = slot.growing != nullptr ? slot.growing->capacity() : 0;
      if (std::ranges::binary_search(segment_.keys, input)) {
        entry.elements = std::make_unique<Tensor>(view_of(entry.info.type, slot.shape, slot.data));
      }
      mark_readers(input);
    }
  }

  /// Each pass asks for what the last one's lines point to.
  void prefetch_stale_nodes() const {
    const auto for_each_stale = [&](const auto& visit) {
      for_each_flag(plan_.stale_nodes, [&](int place) {
        const int index = segment_.first_node + place;
        visit(index, graph_.nodes[index], plan_.program.nodes[index]);
      });
    };
    for_each_stale([](int, const ir::Node& node, const NodeProgram& prepared) {
      prefetch(node, prepared.role, prepared.workload);
    });
    for_each_stale([&](int index, const ir::Node& node, const NodeProgram& prepared) {
      const Workload& workload = prepared.workload;
      if (prepared.covered) prefetch(plan_.steps[plan_.step_of(index)]);
      for (const void* list : std::initializer_list<const void*>{
               node.inputs.data(), node.outputs.data(), workload.nodes.data(),
               workload.inputs.data(), workload.outputs.data(), workload.growths.data()}) {
        __builtin_prefetch(list);
      }
    });
    for_each_stale([&](int, const ir::Node& node, const NodeProgram&) {
      for (const Value input : node.inputs) {
        if (input != Value::None && plan_.makes(input))
          prefetch(plan_.entries[plan_.entry_of(input)]);
      }
      for (const Value output : node.outputs) {
        prefetch(plan_.entries[plan_.entry_of(output)], graph_[output].info.shape);
      }
    });
  }

  void infer(int index) {
    const ir::Node& node = graph_.nodes[index];
    const NodeProgram& prepared = plan_.program.nodes[index];
    if (prepared.is_skipped) return;
    const ops::Operands inputs = plan_.operands(node);
    const TensorInfo* result = &graph_[node.outputs.front()].info;
    std::vector<TensorInfo> outputs = node.as<op::Custom>() != nullptr
                                          ? custom_outputs(*prepared.backend, graph_, node, inputs)
                                          : ops::infer(node.op, inputs, result);
    for (size_t i = 0; i < outputs.size(); ++i) {
      check_size(outputs[i], limits_);
      require_declared(node.outputs[i], outputs[i].shape);
    }
    int64_t& operations = plan_.node_operations[index - segment_.first_node];
    const int64_t count =
        node.as<op::ShapeOf>() != nullptr ? 0 : ops::operation_count(node.op, inputs, outputs);

    if (prepared.role == Role::Folded) {
      charge(operations, count);
      std::vector<Tensor> tensors = ref::evaluate(node.op, inputs, result);
      for (size_t i = 0; i < tensors.size(); ++i) {
        outputs[i].shape = tensors[i].shape();
        require_declared(node.outputs[i], outputs[i].shape);
        set_folded(node.outputs[i], std::move(outputs[i]), std::move(tensors[i]));
      }
      return;
    }
    operations = count;
    if (prepared.covered) plan_.stale_steps[plan_.step_of(index)] = 1;
    for (size_t i = 0; i < outputs.size(); ++i) {
      TensorInfo& known = plan_.entries[plan_.entry_of(node.outputs[i])].info;
      if (known == outputs[i]) continue;
      known = std::move(outputs[i]);
      mark_readers(node.outputs[i]);
    }
  }

  void set_folded(Value value, TensorInfo info, Tensor tensor) {
    const int index = plan_.entry_of(value);
    Plan::Entry& entry = plan_.entries[index];
    if (entry.info == info && has_elements(*entry.elements, tensor.bytes().data())) return;
    if (entry.elements == nullptr) entry.elements = std::make_unique<Tensor>();
    plan_.folded_bytes += std::ssize(tensor.bytes()) - std::ssize(entry.elements->bytes());
    check_working_bytes(plan_.folded_bytes);
    entry.info = std::move(info);
    *entry.elements = std::move(tensor);
    if (!needs_layout_) plan_.addresses[index] = entry.elements->mutable_bytes().data();
    mark_readers(value);
  }

  void replace_cut(RowCut cut) {
    if (cut.nodes.empty() && plan_.cut.nodes.empty()) return;
    needs_layout_ = true;
    const auto mark = [&](bool is_cut) {
      for (const int node : plan_.cut.nodes) {
        if (!plan_.program.nodes[node].covered) continue;
        plan_.stale_steps[plan_.step_of(node)] = 1;
        plan_.steps[plan_.step_of(node)].is_cut = is_cut;
      }
    };
    mark(false);
    plan_.cut = std::move(cut);
    mark(true);
    plan_.entries.resize(plan_.whole_entries());
    for (const Value value : plan_.cut.values) {
      Plan::Entry entry;
      entry.info = plan_.info(value);
      entry.info.shape = with_rows(entry.info.shape, plan_.last_rows.count);
      plan_.entries.push_back(std::move(entry));
    }
  }

  void specialize(Plan::Step& step) {
    const Workload& workload = plan_.workload(step);
    grow_in_place(workload, step);
    int64_t written = 0;
    for (const Value output : workload.outputs) {
      Plan::Entry& entry = plan_.entries[plan_.entry_of(output, step.is_cut)];
      const int64_t count = entry.info.shape.element_count();
      written = checked_add(written, count);
      needs_layout_ |= !entry.room.resize(count * static_cast<int64_t>(size_of(entry.info.type)));
    }

    Kernel& kernel = step.kernel;
    const bool had_run = kernel.run != nullptr;
    const bool was_view = !kernel.view_offsets.empty();
    kernel = {};  // It may hold a device's memory.
    if (written > 0) {
      kernel = step.is_cut ? workload.specialize(CutShapes(plan_)) : workload.specialize(plan_);
    }
    const bool is_view = !kernel.view_offsets.empty();
    if (is_view) kernel.run = nullptr;
    needs_layout_ |= !step.scratch.resize(kernel.scratch_bytes);
    needs_layout_ |= was_view != is_view || had_run != (kernel.run != nullptr);
    for (size_t i = 0; i < kernel.view_offsets.size() && !needs_layout_; ++i) {
      plan_.views[step.first_view + i].offset = kernel.view_offsets[i];
    }

    step.operations = 0;
    for (const int node : workload.nodes) {
      step.operations =
          checked_add(step.operations, plan_.node_operations[node - segment_.first_node]);
    }
    if (step.is_cut) step.operations = step.operations / plan_.cut.rows * plan_.last_rows.count;
    charge(step.charge, kernel.run ? std::max(step.operations, written) : 0);
  }

  void grow_in_place(const Workload& workload, Plan::Step& step) {
    step.offsets = {};
    if (workload.copies_growths) step.copied_growths = workload.growths;
    for (const Growth& growth : workload.growths) {
      const int from = plan_.entry_of(growth.from);
      const bool in_place = from >= 0 && plan_.entries[from].grown == from;
      Plan::Entry& to = plan_.entries[plan_.entry_of(growth.to)];
      needs_layout_ |= in_place != (to.grown >= 0);
      to.grown = in_place ? from : -1;
      to.capacity = 0;
      if (!in_place) continue;
      TiedTensor& tied = *slots_[ir::index_of(growth.from)].growing;
      plan_.entries[from].capacity = to.capacity = tied.make_room(to.info.shape[-2]);

      const ir::Node& node = graph_.nodes[plan_.wiring.producer(growth.to)];
      const Value offsets = node.input(ops::attention_input::kOffsets);
      if (offsets == Value::None || step.offsets.input >= 0 || workload.copies_growths) continue;
      const TensorInfo& info = plan_.info(offsets);
      step.offsets = {
          static_cast<int>(std::ranges::find(workload.inputs, offsets) - workload.inputs.begin()),
          info.type == DataType::Int64, info.shape[0], tied.shape()[-2]};
    }
  }

  /// Replaces one part of the plan's operations.
  void charge(int64_t& part, int64_t operations) {
    plan_.operations = checked_add(plan_.operations - part, operations);
    part = operations;
    check_operations(plan_.operations, limits_.operations);
  }

  [[nodiscard]] int64_t working_bytes() const {
    int64_t total = checked_add(plan_.arena_bytes, plan_.folded_bytes);
    for (const Plan::Export& exported : plan_.exports) {
      total = checked_add(total, plan_.entries[exported.whole].room.bytes);
    }
    return total;
  }

  void check_working_bytes(int64_t bytes) const {
    if (bytes > limits_.total_bytes) {
      fail(ErrorKind::Limit, "the run needs {} bytes of working memory, over the limit of {}",
           bytes, limits_.total_bytes);
    }
  }

  Plan& plan_;
  const ir::Graph& graph_;
  const Segment& segment_;
  std::span<const Slot> slots_;
  const Limits& limits_;
  bool needs_layout_;
};

}  // namespace

bool holds_for(const Plan& plan, std::span<const Slot> slots, const LastRows& last_rows) {
  for (size_t index = 0; index < plan.segment.inputs.size(); ++index) {
    const Slot& slot = slots[ir::index_of(plan.segment.inputs[index])];
    if (!is_as_planned(plan.entries[index], slot)) return false;
  }
  return plan.last_rows == last_rows;
}

void revise(Plan& plan, std::span<const Slot> slots, const LastRows& last_rows,
            const Limits& limits) {
  Reviser(plan, slots, limits).revise(last_rows);
}

}  // namespace dunnock::runtime
