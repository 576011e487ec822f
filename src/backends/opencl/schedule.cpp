#include "backends/opencl/schedule.hpp"

#include <algorithm>
#include <bit>
#include <map>
#include <unordered_set>

#include "ops/rearrangement.hpp"

namespace dunnock::opencl {
namespace {

// A line of any device's cache.
constexpr int64_t kBlockAlignment = 128;
// Keeps a kernel's arguments within the 1,024 bytes that every device allows.
constexpr size_t kMostFused = 8;

std::vector<Launch> write_layer(const FusedLayer& layer) {
  const ir::Node& node = layer.node;
  if (ops::is_rearrangement(node.op)) return write_rearrangement(layer);
  if (ops::has_weights(node.op)) return {write_product(layer)};
  if (const auto* op = node.as<op::MatMul>()) return {write_matmul(layer, *op)};
  if (const auto* op = node.as<op::Pool>()) return {write_pool(layer, *op)};
  if (const auto* op = node.as<op::Resize>()) return {write_resize(layer, *op)};
  if (const auto* op = node.as<op::Reduce>()) return {write_reduce(layer, *op)};
  if (const auto* op = node.as<op::Softmax>()) return {write_softmax(layer, *op)};
  if (const auto* op = node.as<op::Gather>()) return {write_gather(layer, *op)};
  if (const auto* op = node.as<op::LayerNormalization>()) return {write_normalization(layer, *op)};
  if (const auto* op = node.as<op::LocalResponseNormalization>()) {
    return {write_normalization(layer, *op)};
  }
  return {write_elementwise(layer)};
}

class ScheduleWriter {
 public:
  ScheduleWriter(const Subgraph& subgraph, const Specialization& shapes)
      : subgraph_(subgraph),
        engine_(*subgraph.engine),
        shapes_(shapes),
        arrays_(subgraph.constants) {
    exported_.insert(subgraph.outputs.begin(), subgraph.outputs.end());
    for (auto index = subgraph.nodes.rbegin(); index != subgraph.nodes.rend(); ++index) {
      if (ops::is_view(node(*index).op) && exported_.contains(node(*index).outputs[0])) {
        exported_.insert(node(*index).inputs[0]);
      }
    }
  }

  Schedule write(const Choices& choices, int64_t largest_group) && {
    for (const Value input : subgraph_.inputs) add_block(input, kInputs);
    for (const auto& [last, nodes] : group_layers()) {
      if (ops::is_view(node(last).op)) {
        arrays_[node(last).outputs[0]] = arrays_.at(node(last).inputs[0]);
        continue;
      }
      Preference preference =
          preferences()[choices[std::min(schedule_.dispatches.size(), choices.size() - 1)]];
      preference.group_size = std::min(preference.group_size, static_cast<int>(largest_group));
      add_layer(nodes, preference);
    }
    for (const Value output : subgraph_.outputs) {
      schedule_.output_blocks.push_back(arrays_.at(output).block);
    }
    place_blocks();
    join_sources();
    return std::move(schedule_);
  }

 private:
  [[nodiscard]] const ir::Node& node(int index) const { return subgraph_.graph.nodes[index]; }
  [[nodiscard]] int now() const { return static_cast<int>(schedule_.dispatches.size()); }

  /// Each layer's nodes, by its last, in whose place it runs.
  [[nodiscard]] std::map<int, std::vector<int>> group_layers() const {
    std::map<int, std::vector<int>> layers;
    OpenNodes open = subgraph_.ungrouped;
    for (const int head : subgraph_.nodes) {
      if (!open.is_open(head)) continue;
      std::vector<int> nodes =
          open.take_group(head, [&](std::span<const int> followers, const ir::Node& next) {
            const int last = followers.empty() ? head : followers.back();
            return followers.size() < kMostFused && can_follow(last, next) &&
                   !can_follow_later(last, next);
          });
      const int last = nodes.back();
      layers[last] = std::move(nodes);
    }
    return layers;
  }

  [[nodiscard]] bool can_follow(int last, const ir::Node& next) const {
    const ir::Node& before = node(last);
    return !ops::is_view(before.op) && !ops::is_rearrangement(before.op) &&
           shapes_.info(before.outputs[0]).shape == shapes_.info(next.outputs[0]).shape;
  }

  /// Of two layers that could take a node, the later would be waited for anyway.
  [[nodiscard]] bool can_follow_later(int last, const ir::Node& next) const {
    return std::ranges::any_of(next.inputs, [&](Value input) {
      const int rival = subgraph_.ungrouped.fusible_producer(input);
      return rival > last && can_follow(rival, next);
    });
  }

  int64_t add_block(Value value, MemoryRegion region) {
    const TensorInfo& info = shapes_.info(value);
    indexable(info.shape.element_count());
    const bool is_half = engine_.fp16 && region == kArena && info.type == DataType::Float32;
    arrays_[value] = {is_half ? DeviceType::Half : element_of(info.type), nullptr,
                      static_cast<int>(schedule_.blocks.size())};
    const int64_t bytes = byte_count(info) / (is_half ? 2 : 1);
    schedule_.blocks.push_back({region, {bytes, now(), now()}});
    return bytes;
  }

  void add_layer(const std::vector<int>& nodes, const Preference& preference) {
    Dispatch dispatch{nodes};
    for (const Value output : node(nodes.back()).outputs) {
      dispatch.bytes += add_block(output, exported_.contains(output) ? kOutputs : kArena);
    }
    if (dispatch.bytes == 0) return;
    const auto weights = subgraph_.weights.find(nodes.front());
    FusedLayer layer{engine_.device,
                     shapes_,
                     arrays_,
                     node(nodes.front()),
                     {},
                     weights == subgraph_.weights.end() ? nullptr : &weights->second,
                     preference};
    if (layer.weights != nullptr) dispatch.bytes += byte_count(layer.input(1));
    for (const int index : nodes) {
      if (index != nodes.front()) layer.fused.push_back(&node(index));
      dispatch.operations += ops::operation_count(node(index).op, shapes_.operands(node(index)),
                                                  shapes_.outputs(node(index)));
      for (const Value input : node(index).inputs) {
        const auto found = arrays_.find(input);
        if (found == arrays_.end()) continue;
        indexable(shapes_.info(input).shape.element_count());
        dispatch.bytes += byte_count(shapes_.info(input));
        if (!found->second.constant) schedule_.blocks[found->second.block].extent.last_step = now();
      }
    }
    if (const auto* gather = layer.node.as<op::Gather>()) {
      const int64_t size = layer.input(0).shape[gather->axis];
      schedule_.index_checks.push_back(
          {static_cast<size_t>(layer.array(1).block), layer.input(1), size});
      // Every run fails that check, but tuning would read the empty table.
      if (size == 0) return;
    }
    dispatch.launches = write_layer(layer);
    schedule_.dispatches.push_back(std::move(dispatch));
  }

  void place_blocks() {
    std::vector<ArenaBlock> inner;
    for (const DeviceBlock& block : schedule_.blocks) {
      if (block.region == kArena) inner.push_back(block.extent);
    }
    schedule_.region_bytes[kArena] = plan_arena(inner, kBlockAlignment);
    auto placed = inner.begin();
    for (DeviceBlock& block : schedule_.blocks) {
      if (block.region == kArena) {
        block.extent = *placed++;
      } else {
        block.extent.offset = schedule_.region_bytes[block.region];
        schedule_.region_bytes[block.region] += round_up(block.extent.bytes, kBlockAlignment);
      }
    }
    if (schedule_.region_bytes[kArena] > engine_.working_bytes) {
      fail(ErrorKind::Limit, "the run needs {} bytes of working memory, over the limit of {}",
           schedule_.region_bytes[kArena], engine_.working_bytes);
    }
    for (const int64_t bytes : schedule_.region_bytes) engine_.device.require_room(bytes);
    if (!engine_.device.limits().shares_host_memory) {
      engine_.device.require_room(schedule_.staging_bytes());
    }
  }

  void join_sources() {
    schedule_.source = text("{}{}", kernel_text("common"), kernel_text("operators"));
    std::unordered_map<std::string, std::string> names;
    for (Dispatch& dispatch : schedule_.dispatches) {
      for (Launch& launch : dispatch.launches) {
        const auto [entry, is_new] =
            names.emplace(std::move(launch.source), text("layer{}", names.size()));
        dispatch.functions.push_back(entry->second);
        if (!is_new) continue;
        schedule_.source += text("#define NAME {}\n{}#undef NAME\n", entry->second, entry->first);
      }
    }
  }

  const Subgraph& subgraph_;
  const Engine& engine_;
  const Specialization& shapes_;
  Arrays arrays_;
  /// The subgraph's outputs, and the values that they are views of.
  std::unordered_set<Value> exported_;
  Schedule schedule_;
};

/// The size of the smallest work-group that is too large for its kernel, or 0.
int64_t oversized_group(const Device& device, const Schedule& schedule) {
  int64_t smallest = 0;
  for (const Dispatch& dispatch : schedule.dispatches) {
    for (size_t i = 0; i < dispatch.launches.size(); ++i) {
      size_t most = 0;
      check(driver().clGetKernelWorkGroupInfo(
                make_function(schedule.program, dispatch.functions[i]).get(), device.id(),
                CL_KERNEL_WORK_GROUP_SIZE, sizeof(most), &most, nullptr),
            "describing a kernel");
      const int64_t size = dispatch.launches[i].group_size;
      if (size > static_cast<int64_t>(most) && (smallest == 0 || size < smallest)) smallest = size;
    }
  }
  return smallest;
}

}  // namespace

int64_t largest_group_of(const Device& device) {
  return static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(device.limits().group_size)));
}

Schedule write_schedule(const Subgraph& subgraph, const Specialization& shapes,
                        const Choices& choices, int64_t largest_group) {
  return ScheduleWriter(subgraph, shapes).write(choices, largest_group);
}

Schedule compile_schedule(Schedule schedule, const Subgraph& subgraph, const Specialization& shapes,
                          const Choices& choices) {
  const Engine& engine = *subgraph.engine;
  while (!schedule.dispatches.empty()) {
    schedule.program = compile(
        engine.device, subgraph.caches_programs ? engine.cache : DiskCache(""), schedule.source);
    const int64_t oversized = oversized_group(engine.device, schedule);
    if (oversized == 0) break;
    if (oversized == 1) fail(ErrorKind::Backend, "the device can't run one of the kernels");
    schedule = write_schedule(subgraph, shapes, choices, oversized / 2);
  }
  return schedule;
}

}  // namespace dunnock::opencl
