#include "formats/armnn/wiring.hpp"

#include <map>
#include <utility>

#include "formats/armnn/layer.hpp"

namespace dunnock::armnn_file {
namespace {

using Positions = std::map<int64_t, size_t>;

constexpr size_t kLongestLabel = 1024;

template <typename Slot>
std::vector<const Slot*> by_index(const flatbuffers::Vector<flatbuffers::Offset<Slot>>* list) {
  std::vector<const Slot*> slots(formats::length_of(list));
  for (size_t i = 0; i < slots.size(); ++i) {
    const uint32_t index = list->Get(i)->index();
    if (index >= slots.size() || slots[index] != nullptr) {
      invalid("its slots must be numbered from 0 to {}, once each", slots.size() - 1);
    }
    slots[index] = list->Get(i);
  }
  return slots;
}

const schema::Binding& binding_of(const Wiring::Layer& layer) {
  return or_defaults(static_cast<const schema::Bound*>(layer.table)->binding());
}

Wiring::Layer read_layer(const schema::Layer& stored, size_t position) {
  Wiring::Layer layer{stored.kind_type(), stored.kind()};
  if (layer.kind != Kind::NONE && layer.table != nullptr) {
    // The verifier passes over a table of a kind that it doesn't know.
    if (*schema::EnumNameKind(layer.kind) == '\0') {
      unsupported("layer {} is of kind {}, which Arm NN 25.02 doesn't have", position,
                  static_cast<int>(layer.kind));
    }
    const bool is_bound = layer.kind == Kind::Input || layer.kind == Kind::Output;
    // Every other table starts as a Plain does.
    layer.base = is_bound ? binding_of(layer).base()
                          : static_cast<const schema::Plain*>(layer.table)->base();
  }
  if (layer.base == nullptr) invalid("the .armnn file is damaged: layer {} is empty", position);
  return layer;
}

/// Hand-written files give ports and constants stray slots, which Arm NN never reads.
size_t output_count(const Wiring::Layer& layer) {
  return layer.kind == Kind::Output ? 0 : formats::length_of(layer.base->outputs());
}

void connect(Wiring::Layer& layer, const std::vector<Wiring::Layer>& layers,
             const Positions& positions) {
  if (output_count(layer) > 0) layer.outputs = by_index(layer.base->outputs());
  if (layer.kind == Kind::Input || layer.kind == Kind::Constant) return;
  layer.inputs = by_index(layer.base->inputs());
  for (const schema::InputSlot* slot : layer.inputs) {
    const schema::Source* source = slot->source();
    if (source == nullptr) invalid("input {} isn't connected", slot->index());
    const auto found = positions.find(source->layer());
    if (found == positions.end() || source->slot() >= output_count(layers[found->second])) {
      invalid("input {} is connected to output {} of layer {}, which doesn't exist", slot->index(),
              source->slot(), source->layer());
    }
    layer.sources.push_back({found->second, source->slot()});
  }
}

/// The layers of one kind that a list of ids names.
std::vector<size_t> find_ports(const std::vector<Wiring::Layer>& layers, Kind kind,
                               const flatbuffers::Vector<int32_t>* ids, bool by_binding) {
  Positions unlisted;
  for (size_t i = 0; i < layers.size(); ++i) {
    const Wiring::Layer& layer = layers[i];
    if (by_binding && layer.kind != kind) continue;
    const int64_t id = by_binding ? binding_of(layer).id() : int64_t{layer.base->index()};
    if (!unlisted.emplace(id, i).second) {
      invalid("{}: another layer has its binding id, {}", layer.describe(), id);
    }
  }
  std::vector<size_t> ports;
  for (const int64_t id : formats::copy_of<int64_t>(ids)) {
    const auto found = unlisted.extract(id);
    const Kind listed = found ? layers[found.mapped()].kind : Kind::NONE;
    if (listed == kind) {
      ports.push_back(found.mapped());
    } else if (kind != Kind::Input || listed != Kind::Constant) {  // That needs no feeding.
      invalid("the .armnn file is damaged: id {} isn't that of one {} layer", id,
              schema::EnumNameKind(kind));
    }
  }
  return ports;
}

/// Depth first from the outputs, which keeps a layer next to those that it can be fused with.
std::vector<size_t> running_order(const Wiring& wiring) {
  enum State : uint8_t { kUnseen, kOpen, kDone };
  std::vector<State> states(wiring.layers.size(), kUnseen);
  std::vector<size_t> order;
  // Each is a layer, and the number of its inputs that have been followed.
  std::vector<std::pair<size_t, size_t>> path;
  const auto enter = [&](size_t layer) {
    if (states[layer] == kOpen)
      invalid("{}: it depends on itself", wiring.layers[layer].describe());
    if (states[layer] == kDone) return;
    states[layer] = kOpen;
    path.emplace_back(layer, 0);
  };
  const auto visit = [&](size_t first) {
    for (enter(first); !path.empty();) {
      const size_t layer = path.back().first;
      const std::vector<Wiring::Source>& sources = wiring.layers[layer].sources;
      if (path.back().second < sources.size()) {
        enter(sources[path.back().second++].layer);
      } else {
        states[layer] = kDone;
        order.push_back(layer);
        path.pop_back();
      }
    }
  };
  for (const size_t layer : wiring.inputs) visit(layer);
  for (const size_t layer : wiring.outputs) visit(layer);
  for (size_t layer = 0; layer < states.size(); ++layer) visit(layer);
  return order;
}

}  // namespace

std::string Wiring::Layer::label() const {
  const std::string_view name = formats::text_of(base->name()).substr(0, kLongestLabel);
  return name.empty() ? text("{}_{}", schema::EnumNameKind(kind), base->index())
                      : std::string(name);
}

std::string Wiring::Layer::describe() const {
  return text("{} layer \"{}\"", schema::EnumNameKind(kind), label());
}

Wiring::Wiring(const schema::File& file) {
  Positions positions;
  for (size_t i = 0; i < formats::length_of(file.layers()); ++i) {
    const uint32_t index = layers.emplace_back(read_layer(*file.layers()->Get(i), i)).base->index();
    if (!positions.emplace(index, i).second) {
      invalid("the .armnn file is damaged: two layers have the index {}", index);
    }
  }
  for (Layer& layer : layers) {
    try {
      connect(layer, layers, positions);
    } catch (const Error& error) {
      rethrow_within(layer.describe(), error);
    }
  }
  const bool by_binding = or_defaults(file.versions()).lists_binding_ids() != 0;
  inputs = find_ports(layers, Kind::Input, file.inputs(), by_binding);
  outputs = find_ports(layers, Kind::Output, file.outputs(), by_binding);
  order = running_order(*this);
}

}  // namespace dunnock::armnn_file
