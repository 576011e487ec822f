// Decides where each of a plan's tensors lies.

#include <algorithm>

#include "core/types.hpp"
#include "runtime/plan.hpp"

namespace dunnock::runtime {
namespace {

class MemoryLayout {
 public:
  MemoryLayout(Plan& plan, bool with_spare)
      : plan_(plan), with_spare_(with_spare), block_at_(plan.entries.size(), kNoBlock) {
    plan_.addresses.clear();
    for (Plan::Entry& entry : plan_.entries) {
      entry.room.given = Plan::Room::kNotInArena;
      plan_.addresses.push_back(entry.elements ? entry.elements->mutable_bytes().data() : nullptr);
    }
    arena_ = add_address();
    nowhere_ = add_address();
    plan_.placed.clear();
    plan_.views.clear();
    plan_.exports.clear();
    plan_.results.clear();
    plan_.uses.clear();
    plan_.blocks.clear();
    plan_.memory.reset();
  }

  void make() {
    for (int index = plan_.segment.first_node; index < plan_.segment.end_node; ++index) {
      const NodeProgram& prepared = plan_.program.nodes[index];
      if (!prepared.workload.nodes.empty()) {
        now_ = plan_.step_of(index);
        add_step(prepared.workload, plan_.steps[now_]);
      } else if (prepared.role == Role::Work && !prepared.covered && !prepared.is_skipped) {
        const ir::Node& node = plan_.graph.nodes[index];
        const bool is_cut = plan_.is_cut(index);
        add_view(plan_.entry_of(node.outputs[0], is_cut), locate(node.inputs[0], is_cut), 0);
      }
    }
    for (const Value output : plan_.segment.outputs) add_result(output);
    place_blocks();
    plan_.pointers.resize(plan_.uses.size());
  }

 private:
  static constexpr int kNoBlock = -1;

  /// Memory that a step writes, and one or more values view.
  struct Block {
    int address = 0;
    Plan::Room* room = nullptr;
    Plan::Allocation allocation;
    bool is_exported = false;
  };

  int add_address(const std::byte* data = nullptr) {
    plan_.addresses.push_back(const_cast<std::byte*>(data));
    block_at_.push_back(kNoBlock);
    return static_cast<int>(block_at_.size()) - 1;
  }

  int add_block(int address, Plan::Room& room, Value value) {
    block_at_[address] = static_cast<int>(blocks_.size());
    blocks_.push_back(
        {address, &room, {value, {with_spare_ ? room.wanted : room.bytes, now_, now_}}});
    return address;
  }

  int add_view(int address, int from, int64_t offset) {
    plan_.views.push_back({address, from, offset});
    block_at_[address] = block_at_[from];
    return address;
  }

  int locate(Value value, bool within_cut) {
    if (value == Value::None) return nowhere_;
    const int whole = plan_.entry_of(value);
    if (whole < 0) return add_address(plan_.graph.constant(value)->bytes().data());
    const int entry = plan_.entry_of(value, within_cut);
    if (entry == whole || is_made_in_cut(value)) return entry;
    return add_view(entry, whole,
                    byte_count(plan_.entries[whole].info) - byte_count(plan_.entries[entry].info));
  }

  [[nodiscard]] bool is_made_in_cut(Value value) const {
    return plan_.makes(value) && plan_.is_cut(plan_.wiring.producer(value));
  }

  /// Appends a pointer to the address, and keeps its memory until now.
  void use(int address) {
    plan_.uses.push_back(address);
    if (block_at_[address] != kNoBlock) {
      blocks_[block_at_[address]].allocation.extent.last_step = now_;
    }
  }

  void add_step(const Workload& workload, Plan::Step& step) {
    step.scratch.given = 0;
    if (!step.kernel.view_offsets.empty()) {
      const int whole = locate(workload.inputs.front(), step.is_cut);
      step.first_view = static_cast<int>(plan_.views.size());
      for (size_t i = 0; i < workload.outputs.size(); ++i) {
        add_view(plan_.entry_of(workload.outputs[i], step.is_cut), whole,
                 step.kernel.view_offsets[i]);
      }
      return;
    }
    for (const Value output : workload.outputs) {
      const int address = plan_.entry_of(output, step.is_cut);
      if (Plan::Entry& entry = plan_.entries[address]; entry.grown >= 0) {
        add_view(address, entry.grown, 0);
      } else {
        add_block(address, entry.room, output);
      }
    }
    if (!step.kernel.run) return;

    step.first_input = static_cast<int>(plan_.uses.size());
    for (const Value input : workload.inputs) use(locate(input, step.is_cut));
    step.first_output = static_cast<int>(plan_.uses.size());
    for (const Value output : workload.outputs) use(plan_.entry_of(output, step.is_cut));
    step.scratch_pointer = static_cast<int>(plan_.uses.size());
    use(step.scratch.bytes > 0 ? add_block(add_address(), step.scratch, Value::None) : nowhere_);
  }

  void add_result(Value output) {
    const int entry = plan_.results.emplace_back(plan_.entry_of(output, is_made_in_cut(output)));
    if (block_at_[entry] == kNoBlock || blocks_[block_at_[entry]].is_exported) return;
    Block& block = blocks_[block_at_[entry]];
    block.is_exported = true;
    const std::vector<Value>& outputs = plan_.graph.outputs;
    const auto found = std::ranges::find(outputs, output);
    plan_.exports.push_back(
        {output, entry, block.address,
         found == outputs.end() ? -1 : static_cast<int>(found - outputs.begin())});
  }

  void place_blocks() {
    std::erase_if(blocks_, [](const Block& block) { return block.is_exported; });
    std::vector<ArenaBlock> extents(blocks_.size());
    std::ranges::transform(blocks_, extents.begin(),
                           [](const Block& block) { return block.allocation.extent; });
    plan_.arena_bytes = plan_arena(extents, kAlignment);
    for (size_t index = 0; index < blocks_.size(); ++index) {
      const Block& block = blocks_[index];
      block.room->given = extents[index].bytes;
      plan_.placed.push_back({block.address, arena_, extents[index].offset});
      if (block.room->bytes > 0) plan_.blocks.push_back({block.allocation.value, extents[index]});
    }
  }

  Plan& plan_;
  bool with_spare_;
  int arena_ = 0;
  int nowhere_ = 0;
  int now_ = 0;
  std::vector<Block> blocks_;
  /// For each address, the block that it lies in.
  std::vector<int> block_at_;
};

}  // namespace

void lay_out(Plan& plan, bool with_spare) { MemoryLayout(plan, with_spare).make(); }

std::vector<MemoryBlock> memory_of(const Plan& plan, int arena) {
  const auto identity = [&](int step) -> const Identity& {
    return plan.program.nodes[plan.steps[step].node].identity;
  };
  std::vector<MemoryBlock> memory;
  for (const auto& [value, extent] : plan.blocks) {
    const Identity& first = identity(extent.first_step);
    const bool is_named = value != Value::None && !plan.graph[value].name.empty();
    memory.push_back({is_named ? plan.graph[value].name : first.name, arena, extent.offset,
                      extent.bytes, first.id, identity(extent.last_step).id, value == Value::None});
  }
  return memory;
}

}  // namespace dunnock::runtime
