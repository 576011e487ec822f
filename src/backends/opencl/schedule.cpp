#include "backends/opencl/schedule.hpp"

#include <algorithm>
#include <bit>

#include "backends/opencl/layers.hpp"
#include "backends/opencl/likeness.hpp"

namespace dunnock::opencl {
namespace {

class DispatchWriter {
 public:
  DispatchWriter(const Subgraph& subgraph, const Specialization& shapes, const Choices& choices)
      : subgraph_(subgraph), shapes_(shapes), choices_(choices) {}

  std::vector<std::shared_ptr<const Dispatch>> write(const Schedule* earlier) && {
    std::vector<const std::shared_ptr<const Dispatch>*> known(subgraph_.nodes.size());
    if (earlier != nullptr) {
      for (const auto& each : earlier->dispatches)
        known[place_of_node(subgraph_, each->head)] = &each;
    }
    std::vector<std::shared_ptr<const Dispatch>> dispatches;
    const std::vector<LayerNodes> layers = group_layers(subgraph_, shapes_);
    for (const LayerNodes& layer : layers) {
      if (is_empty(layer)) continue;
      describe(layer);
      const auto* before = known[place_of_node(subgraph_, layer.head)];
      const bool has_same_nodes = before != nullptr && (*before)->nodes == blank_.nodes;
      if (has_same_nodes && (*before)->key == blank_.key) {
        dispatches.push_back(*before);
        continue;
      }
      blank_.likeness = has_same_nodes ? (*before)->likeness
                                       : std::make_shared<Likeness>(likeness_of(subgraph_, blank_));
      dispatches.push_back(add_layer(layer, earlier == nullptr));
    }
    build_drafts();
    for (const auto& [draft, first] : repeats_) {
      if (!repeat(*first, *draft.dispatch)) start_draft(draft);
    }
    build_drafts();
    return dispatches;
  }

 private:
  /// A dispatch whose kernels haven't been built.
  struct Draft {
    const LayerNodes* layer;
    std::shared_ptr<Dispatch> dispatch;
    int variant = -1;
  };

  [[nodiscard]] const ir::Node& node(int index) const { return subgraph_.graph.nodes[index]; }
  [[nodiscard]] int choice_of(const LayerNodes& layer) const {
    return choices_[std::min(place_of_node(subgraph_, layer.head), choices_.size() - 1)];
  }
  [[nodiscard]] const Weights* weights_of(const LayerNodes& layer) const {
    const auto found = subgraph_.weights.find(layer.head);
    return found == subgraph_.weights.end() ? nullptr : &found->second;
  }
  [[nodiscard]] bool is_empty(const LayerNodes& layer) const {
    return std::ranges::all_of(node(layer.head).outputs, [&](Value output) {
      return shapes_.info(output).shape.element_count() == 0;
    });
  }

  /// Gives `blank_` the layer's nodes and key.
  void describe(const LayerNodes& layer) {
    blank_.head = layer.head;
    blank_.nodes = layer.prologue;
    const Weights* weights = weights_of(layer);
    const auto heads = weights != nullptr ? std::span(weights->nodes) : std::span(&layer.head, 1);
    blank_.nodes.insert(blank_.nodes.end(), heads.begin(), heads.end());
    blank_.nodes.insert(blank_.nodes.end(), layer.followers.begin(), layer.followers.end());
    blank_.key.assign(1, static_cast<char>(choice_of(layer)));
    for (const int index : blank_.nodes) {
      for (size_t i = 0; i < node(index).inputs.size(); ++i) {
        const Value input = node(index).inputs[i];
        if (input == Value::None) continue;
        const Shape& shape = shapes_.info(input).shape;
        append_bytes<int64_t>(blank_.key, {{shape.rank(), shapes_.capacity(input)}});
        append_bytes<int64_t>(blank_.key, {shape.begin(), shape.end()});
        if (ops::sizes_output(node(index).op, i)) {
          append_bytes(blank_.key, shapes_.values(input)->bytes());
        }
      }
    }
  }

  void count_work(Dispatch& dispatch) const {
    for (const int index : dispatch.nodes) {
      const ir::Node& each = node(index);
      dispatch.operations +=
          ops::operation_count(each.op, shapes_.operands(each), shapes_.outputs(each));
      for (const std::vector<Value>* values : {&each.inputs, &each.outputs}) {
        for (const Value value : *values) {
          if (value == Value::None) continue;
          indexable(shapes_.info(value).shape.element_count());
          const bool is_inner =
              std::ranges::count(dispatch.nodes, subgraph_.edges.fusible_producer(value)) > 0 &&
              std::ranges::count(dispatch.nodes, subgraph_.edges.sole_consumer(value)) > 0;
          if (!is_inner) dispatch.bytes += byte_count(shapes_.info(value));
        }
      }
    }
  }

  void write_draft(const Draft& draft, int64_t largest_group) const {
    const LayerNodes& nodes = *draft.layer;
    draft.dispatch->launches.clear();
    draft.dispatch->scratch.clear();
    FusedLayer layer{subgraph_, shapes_, node(nodes.head), *draft.dispatch};
    for (const int index : nodes.followers) layer.fused.push_back(&node(index));
    if (!nodes.prologue.empty()) layer.prologue = &node(nodes.prologue[0]);
    layer.weights = weights_of(nodes);
    layer.choice = choice_of(nodes);
    layer.variant = draft.variant;
    layer.largest_group = largest_group;
    write_layer(layer);
  }

  void start_draft(const Draft& draft) {
    count_work(*draft.dispatch);
    write_draft(draft, subgraph_.engine->device.limits().group_size);
    drafts_.push_back(draft);
  }

  /// Gives a copy of `blank_`, which will have its launches once the drafts are built.
  std::shared_ptr<Dispatch> add_layer(const LayerNodes& layer, bool with_variants) {
    auto dispatch = std::make_shared<Dispatch>(blank_);
    const auto [first, is_new] =
        firsts_.try_emplace({dispatch->likeness->traits, dispatch->key}, dispatch.get());
    if (!is_new) {
      repeats_.emplace_back(Draft{&layer, dispatch}, first->second);
      return dispatch;
    }
    start_draft({&layer, dispatch});
    const bool may_change = !subgraph_.graph[node(layer.head).outputs[0]].info.shape.is_static();
    for (int variant = 0; with_variants && may_change && variant < dispatch->variants; ++variant) {
      start_draft({&layer, std::make_shared<Dispatch>(blank_), variant});
    }
    return dispatch;
  }

  /// Where the driver can't run a kernel in so large a group, that layer alone is written again.
  void build_drafts() {
    while (!drafts_.empty()) {
      std::vector<Launch*> launches;
      for (const Draft& draft : drafts_) {
        for (Launch& launch : draft.dispatch->launches) launches.push_back(&launch);
      }
      subgraph_.engine->compiler.build(launches);
      std::erase_if(drafts_, [&](const Draft& draft) {
        const auto is_oversized = [](const Launch& launch) {
          return launch.group_size > launch.program->largest_group;
        };
        const auto found = std::ranges::find_if(draft.dispatch->launches, is_oversized);
        if (found == draft.dispatch->launches.end()) return true;
        const auto largest =
            static_cast<int64_t>(std::bit_floor<uint64_t>(found->program->largest_group));
        // No kernel has a smaller group than this.
        constexpr int64_t kLeastGroup = 4;
        if (largest < kLeastGroup)
          fail(ErrorKind::Backend, "the device can't run one of the kernels");
        write_draft(draft, largest);
        return false;
      });
    }
  }

  const Subgraph& subgraph_;
  const Specialization& shapes_;
  const Choices& choices_;
  std::vector<Draft> drafts_;
  /// By their traits and keys.
  std::map<std::pair<std::string_view, std::string_view>, const Dispatch*> firsts_;
  /// Each with the first that it is like.
  std::vector<std::pair<Draft, const Dispatch*>> repeats_;
  /// Its memory is used again, as a decoder describes every layer in every step.
  Dispatch blank_;
};

}  // namespace

size_t place_of_node(const Subgraph& subgraph, int node) {
  return std::ranges::lower_bound(subgraph.nodes, node) - subgraph.nodes.begin();
}

Schedule write_schedule(const Subgraph& subgraph, const Specialization& shapes,
                        const Choices& choices, const Schedule* earlier) {
  const Engine& engine = *subgraph.engine;
  Schedule schedule;
  schedule.choices = choices;
  schedule.dispatches = DispatchWriter(subgraph, shapes, choices).write(earlier);
  lay_out(subgraph, shapes, schedule);
  if (schedule.region_bytes[kArena] > engine.working_bytes) {
    fail(ErrorKind::Limit, "the run needs {} bytes of working memory, over the limit of {}",
         schedule.region_bytes[kArena], engine.working_bytes);
  }
  for (const int64_t bytes : schedule.region_bytes) engine.device.require_room(bytes);
  return schedule;
}

}  // namespace dunnock::opencl
