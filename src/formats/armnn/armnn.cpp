#include "formats/armnn/armnn.hpp"

#include <algorithm>
#include <cstring>

#include "backends/ref/ref.hpp"
#include "formats/armnn/layer.hpp"
#include "formats/armnn/wiring.hpp"
#include "formats/import.hpp"
#include "graph/custom.hpp"
#include "graph/switches.hpp"

namespace dunnock::armnn_file {
namespace {

// Lowering them keeps a set of conditions for each value.
constexpr int kMostSwitches = 256;

template <typename T>
T number_at(std::span<const std::byte> bytes, int64_t offset) {
  T number{};
  std::memcpy(&number, bytes.data() + offset, sizeof number);
  return number;
}

const schema::File& verified(std::span<const std::byte> bytes) {
  flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t*>(bytes.data()),
                                 std::min<size_t>(bytes.size(), FLATBUFFERS_MAX_BUFFER_SIZE - 1));
  if (!verifier.VerifyBuffer<schema::File>(nullptr)) {
    invalid("the .armnn file is damaged: it is truncated or corrupt");
  }
  const schema::File& file = *schema::GetFile(bytes.data());
  const schema::Versions& versions = or_defaults(file.versions());
  if (std::max({versions.lists_binding_ids(), versions.depthwise_channels_last(),
                versions.weights_are_inputs()}) > 1) {
    unsupported("the .armnn file's feature versions are later than those of Arm NN 25.02");
  }
  if (file.layers() == nullptr) invalid("the .armnn file is damaged: it has no layers");
  return file;
}

class Importer {
 public:
  Importer(const FileBytes& bytes, const Options& options)
      : options_(options),
        file_(verified(bytes.bytes())),
        wiring_(file_),
        reader_(bytes, options.limits),
        emit_(module_.graph, ref::evaluate, options.limits),
        made_(wiring_.layers.size()) {}

  ir::Module import() {
    note_readers();
    module_.inputs = ports_of(wiring_.inputs, "input");
    module_.outputs = ports_of(wiring_.outputs, "output");
    for (const size_t position : wiring_.order) {
      try {
        add_layer(wiring_.layers[position], made_[position]);
      } catch (const Error& error) {
        rethrow_within(wiring_.layers[position].describe(), error);
      }
    }
    for (const size_t position : wiring_.outputs) {
      const Value value = made_[position].slots[0].value;
      module_.outputs[module_.graph.outputs.size()].info = emit_.info(value);
      module_.graph.outputs.push_back(value);
    }
    if (switches_ > 0) ir::lower_switches(module_.graph);
    return std::move(module_);
  }

 private:
  struct Slot {
    Value value = Value::None;
    /// As the file has it.
    Quantization scales{};
    bool is_read = false;
  };

  /// What has become of a layer. An Output layer has one slot, for what it reads.
  struct Made {
    std::vector<Slot> slots{};
    bool feeds_port = false;
    /// The Switches before it that no Merge has closed.
    int open_switches = 0;
  };

  void note_readers() {
    for (size_t i = 0; i < made_.size(); ++i)
      made_[i].slots.resize(wiring_.layers[i].outputs.size());
    for (const Wiring::Layer& layer : wiring_.layers) {
      for (const Wiring::Source& source : layer.sources) {
        made_[source.layer].slots[source.slot].is_read = true;
        made_[source.layer].feeds_port |= layer.kind == Kind::Output;
      }
    }
  }

  std::vector<Port> ports_of(const std::vector<size_t>& positions, std::string_view unnamed) {
    std::map<std::string, int> counts;
    std::vector<Port> ports;
    for (const size_t position : positions) {
      const std::string_view name = formats::text_of(wiring_.layers[position].base->name());
      reader_.spend(name.size());
      ports.push_back({formats::unique_name(std::string(name.empty() ? unnamed : name), counts)});
    }
    return ports;
  }

  void add_layer(const Wiring::Layer& wired, Made& made) {
    const std::string label = wired.label();
    emit_.set_layer(label);
    SourceLayer layer{emit_, reader_, file_, wired.table};
    layer.has_own_shapes = has_own_shapes_;
    for (size_t i = 0; i < wired.inputs.size(); ++i) {
      read_input(*wired.inputs[i], wired.sources[i], layer);
      made.open_switches =
          std::max(made.open_switches, made_[wired.sources[i].layer].open_switches);
    }
    for (size_t i = 0; i < wired.outputs.size(); ++i) {
      SourceLayer::Output& output = layer.outputs.emplace_back();
      output.is_read = made.slots[i].is_read;
      const schema::Info* info = wired.outputs[i]->info();
      if (info == nullptr && wired.kind == Kind::Constant) {
        info = or_defaults(layer.as<schema::Constant>().data()).info();
      }
      if (info == nullptr) continue;
      const TensorInfo declared = reader_.info(info);
      made.slots[i].scales = declared.quantization;
      output.declared = formats::without_idle_scale(declared);
      validate_quantization(*output.declared);
    }
    count_scales(layer);
    layer.is_in_branch = made.open_switches > 0;
    layer.joins_ports = made.feeds_port && !wired.sources.empty() &&
                        wiring_.layers[wired.sources[0].layer].kind == Kind::Input;
    if (wired.kind == Kind::Output) {
      layer.require_slots(1, 0);
      made.slots = {{layer.x()}};
      return;
    }
    const Terms results =
        wired.kind == Kind::Input ? add_input(layer) : lower_or_refuse(wired, layer);
    for (size_t i = 0; i < results.size(); ++i) {
      made.slots[i].value = results[i];
      if (results[i] && module_.graph[results[i]].name.empty()) {
        module_.graph[results[i]].name = i == 0 ? label : text("{}:{}", label, i);
      }
    }
    if (wired.kind == Kind::Merge && layer.is_in_branch) --made.open_switches;
    if (wired.kind != Kind::Switch) return;
    ++made.open_switches;
    if (++switches_ > kMostSwitches) {
      fail(ErrorKind::Limit, "a network may have up to {} Switch layers", kMostSwitches);
    }
  }

  void read_input(const schema::InputSlot& slot, const Wiring::Source& source, SourceLayer& layer) {
    const Slot& found = made_[source.layer].slots[source.slot];
    Term value = emit_.term(found.value);
    reader_.spend(found.scales.scales.size() + value.info().quantization.scales.size());
    layer.input_scales.push_back(found.scales);
    if (slot.has_own_info()) {
      const TensorInfo own = reader_.info(slot.info());
      layer.input_scales.back() = own.quantization;
      value = relabel(value, formats::without_idle_scale(own));
      if (own.shape.has_rank() &&
          (own.shape.is_static() || !compatible(own.shape, value.shape()))) {
        value = value.reshape({own.shape.begin(), own.shape.end()});
      }
    }
    layer.inputs.push_back(value);
  }

  /// Every slot may get a copy of the first input's scales, or of the first output's.
  void count_scales(const SourceLayer& layer) {
    if (layer.inputs.empty() || layer.outputs.empty()) return;
    const size_t scales =
        layer.x().info().quantization.scales.size() + layer.result().quantization.scales.size();
    reader_.spend(scales * (layer.inputs.size() + layer.outputs.size()));
  }

  /// The listed inputs come first in the order, and in their own.
  Terms add_input(const SourceLayer& layer) {
    layer.require_slots(0);
    if (module_.graph.inputs.size() == module_.inputs.size()) {
      if (layer.outputs[0].is_read) invalid("it isn't in the file's list of inputs");
      return {};
    }
    const std::optional<TensorInfo>& declared = layer.outputs[0].declared;
    if (!declared) invalid("its type and shape aren't set");
    Port& port = module_.inputs[module_.graph.inputs.size()];
    port.info = *declared;
    port.info.shape = formats::chosen_shape(port, options_);
    has_own_shapes_ &= port.info.shape == declared->shape;
    return {emit_.input(port.name, port.info)};
  }

  Terms lower_or_refuse(const Wiring::Layer& wired, const SourceLayer& layer) {
    const size_t node_count = module_.graph.nodes.size();
    try {
      return wired.kind == Kind::StandIn ? add_stand_in(wired, layer) : lower(wired.kind, layer);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::Unsupported) throw;
      module_.graph.nodes.resize(node_count);
      ir::Node refused{.op = op::Custom{text("{} layer", schema::EnumNameKind(wired.kind))},
                       .inputs = {layer.inputs.begin(), layer.inputs.end()},
                       .refusal = error.what()};
      return emit_.terms(emit_.add_declared(std::move(refused), declared_outputs(layer)));
    }
  }

  /// It is the custom operator that has the layer's name.
  Terms add_stand_in(const Wiring::Layer& wired, const SourceLayer& layer) {
    const schema::StandInSettings& settings = layer.settings<schema::StandIn>();
    layer.require_slots(settings.inputs(), settings.outputs());
    const op::Custom op{wired.label()};
    ir::Node node{.op = op, .inputs = {layer.inputs.begin(), layer.inputs.end()}};
    std::vector<TensorInfo> outputs = declared_outputs(layer);
    if (const auto* custom = ir::find_operator(options_.custom_operators, op.name, "")) {
      outputs = ir::infer_custom(*custom, op, module_.graph.operands(node),
                                 {outputs.begin(), outputs.end()});
    }
    return emit_.terms(emit_.add_declared(std::move(node), outputs));
  }

  static std::vector<TensorInfo> declared_outputs(const SourceLayer& layer) {
    TensorInfo unknown = layer.inputs.empty() ? TensorInfo{} : layer.x().info();
    unknown.shape = Shape::unranked();
    std::vector<TensorInfo> outputs;
    for (const SourceLayer::Output& output : layer.outputs) {
      outputs.push_back(output.declared.value_or(unknown));
      if (!layer.has_own_shapes) outputs.back().shape = unknown.shape;
    }
    return outputs;
  }

  const Options& options_;
  const schema::File& file_;
  const Wiring wiring_;
  TensorReader reader_;
  ir::Module module_;
  ir::Emitter emit_;
  std::vector<Made> made_;
  bool has_own_shapes_ = true;
  int switches_ = 0;
};

}  // namespace

// Arm NN writes no identifier, so this goes by the root table: it comes first, and has up to four
// fields. Its vtable lies before it, unless an earlier table had the same one.
bool recognizes(std::span<const std::byte> bytes) {
  constexpr int64_t kLastRoot = 24;
  if (std::ssize(bytes) < kLastRoot + 4) return false;
  if (schema::FileBufferHasIdentifier(bytes.data())) return true;
  const int64_t root = number_at<uint32_t>(bytes, 0);
  if (root < 4 || root > kLastRoot || root % 4 != 0) return false;
  const int64_t vtable = root - number_at<int32_t>(bytes, root);
  if (vtable < 4 || vtable % 2 != 0) return false;
  if (vtable + 2 > std::ssize(bytes)) return root <= 8;
  const int size = number_at<uint16_t>(bytes, vtable);
  return size == 10 || size == 12;
}

ir::Module import_model(const FileBytes& file, const Options& options) {
  return Importer(file, options).import();
}

}  // namespace dunnock::armnn_file
