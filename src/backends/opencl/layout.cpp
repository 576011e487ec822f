// Decides where each of a schedule's tensors lies.

#include <algorithm>
#include <limits>

#include "backends/opencl/schedule.hpp"
#include "core/arena.hpp"

namespace dunnock::opencl {
namespace {

class Layout {
 public:
  Layout(const Subgraph& subgraph, const Specialization& shapes, Schedule& schedule)
      : subgraph_(subgraph),
        shapes_(shapes),
        schedule_(schedule),
        block_of_(subgraph.graph.values.size()) {}

  void make() && {
    add_block(kOutputs, kFaultBytes);
    add_siblings();
    add_ports();
    std::vector<Part> operands;
    for (const auto& dispatch : schedule_.dispatches) {
      std::vector<Part> scratch;
      for (const Dispatch::Scratch& each : dispatch->scratch) {
        scratch.push_back(add_block(each.is_exported ? kOutputs : kArena, each.bytes));
      }
      for (const Launch& launch : dispatch->launches) {
        for (const auto& [array, offset] : launch.arrays) {
          if (array.constant) continue;
          operands.push_back(array.block >= 0 ? part_of(static_cast<Value>(array.block), kArena)
                             : array.block == Array::kFaults
                                 ? Part{0}
                                 : scratch[Array::kFirstScratch - array.block]);
          ArenaBlock& extent = blocks_[operands.back().block].extent;
          extent.first_step = std::min(extent.first_step, now_);
          extent.last_step = now_;
        }
      }
      if (dispatch->extension) add_extension(*dispatch, scratch);
      ++now_;
    }
    place_arena();
    for (const Part& part : operands) schedule_.operands.push_back(place_of(part));
  }

 private:
  struct Block {
    MemoryRegion region;
    int port;
    ArenaBlock extent;
  };
  struct Part {
    int block = -1;
    int64_t offset = 0;
  };

  [[nodiscard]] int64_t bytes_of(Value value) const {
    return indexable(shapes_.info(value).shape.element_count()) *
           size_of(subgraph_.arrays.at(value).element);
  }
  [[nodiscard]] Place place_of(const Part& part) const {
    const Block& block = blocks_[part.block];
    return {block.region, block.port, block.extent.offset + part.offset, block.extent.bytes};
  }

  Part add_block(MemoryRegion region, int64_t bytes, int port = -1) {
    constexpr int kUnused = std::numeric_limits<int>::max();
    Block& block = blocks_.emplace_back(Block{region, port, {bytes, kUnused, 0}});
    if (region == kInputs || region == kOutputs) {
      block.extent.offset = schedule_.region_bytes[region];
      schedule_.region_bytes[region] += round_up(bytes, kBlockAlignment);
    }
    return {static_cast<int>(blocks_.size()) - 1};
  }

  /// It is added to this region, if it is new.
  Part part_of(Value value, MemoryRegion region, int port = -1) {
    Part& part = block_of_[ir::index_of(value)];
    if (part.block < 0) part = add_block(region, bytes_of(value), port);
    return part;
  }

  void add_ports() {
    for (int index = 0; index < std::ssize(subgraph_.growths); ++index) {
      const Growth& growth = subgraph_.growths[index];
      if (shapes_.capacity(growth.to) == 0) continue;
      block_of_[ir::index_of(growth.from)] = part_of(growth.to, kCaches, index);
    }
    schedule_.inputs.resize(subgraph_.inputs.size());
    for (const bool is_known : {false, true}) {
      if (is_known) schedule_.changing_bytes = schedule_.region_bytes[kInputs];
      for (int index = 0; index < std::ssize(subgraph_.inputs); ++index) {
        const Value input = subgraph_.inputs[index];
        if ((shapes_.values(input) != nullptr) != is_known) continue;
        schedule_.inputs[index] = place_of(part_of(input, kInputs, index));
      }
    }
    for (const Value output : subgraph_.outputs) {
      const auto viewed = static_cast<Value>(subgraph_.arrays.at(output).block);
      schedule_.outputs.emplace_back(place_of(part_of(viewed, kOutputs))).bytes = bytes_of(viewed);
    }
  }

  void add_siblings() {
    for (const int index : subgraph_.nodes) {
      const auto found = subgraph_.weights.find(index);
      if (found == subgraph_.weights.end() || found->second.nodes.size() == 1) continue;
      const Value first = subgraph_.graph.nodes[index].outputs[0];
      const int64_t apart = sibling_stride(shapes_.info(first).shape.element_count());
      const int64_t element = size_of(subgraph_.arrays.at(first).element);
      const bool is_exported = std::ranges::any_of(subgraph_.outputs, [&](Value output) {
        return std::ranges::any_of(found->second.nodes, [&](int sibling) {
          return subgraph_.arrays.at(output).block ==
                 static_cast<int>(subgraph_.graph.nodes[sibling].outputs[0]);
        });
      });
      Part part = add_block(is_exported ? kOutputs : kArena,
                            indexable(apart * found->second.groups) * element);
      for (const int sibling : found->second.nodes) {
        block_of_[ir::index_of(subgraph_.graph.nodes[sibling].outputs[0])] = part;
        part.offset += apart * element;
      }
    }
  }

  void add_extension(const Dispatch& dispatch, const std::vector<Part>& scratch) {
    const Dispatch::Extension& left = *dispatch.extension;
    Extension& extension = schedule_.extensions.emplace_back(Extension{
        &subgraph_.graph.nodes[dispatch.head], left.sizes, place_of(scratch[left.offsets])});
    for (size_t side = 0; side < left.rows.size(); ++side) {
      if (left.rows[side] < 0) continue;
      const Value present = subgraph_.graph.nodes[dispatch.head].outputs[1 + side];
      const TensorInfo& info = shapes_.info(present);
      extension.sides.push_back({place_of(part_of(present, kCaches)).port,
                                 static_cast<size_t>(std::ranges::find(subgraph_.outputs, present) -
                                                     subgraph_.outputs.begin()),
                                 shapes_.capacity(present), byte_count(info.type, {info.shape[-1]}),
                                 place_of(scratch[left.rows[side]])});
    }
  }

  void place_arena() {
    const auto is_inner = [](const Block& block) {
      return block.region == kArena && block.extent.first_step <= block.extent.last_step;
    };
    std::vector<ArenaBlock> inner;
    for (const Block& block : blocks_) {
      if (is_inner(block)) inner.push_back(block.extent);
    }
    schedule_.region_bytes[kArena] = plan_arena(inner, kBlockAlignment);
    auto placed = inner.begin();
    for (Block& block : blocks_) {
      if (is_inner(block)) block.extent = *placed++;
    }
  }

  const Subgraph& subgraph_;
  const Specialization& shapes_;
  Schedule& schedule_;
  std::vector<Block> blocks_;
  /// By value.
  std::vector<Part> block_of_;
  int now_ = 0;
};

}  // namespace

void lay_out(const Subgraph& subgraph, const Specialization& shapes, Schedule& schedule) {
  Layout(subgraph, shapes, schedule).make();
}

}  // namespace dunnock::opencl
