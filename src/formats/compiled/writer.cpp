#include <network_generated.h>

#include <algorithm>
#include <set>

#include "core/errors.hpp"
#include "formats/compiled/compiled.hpp"
#include "ops/fields.hpp"

namespace dunnock::compiled {
namespace {

using flatbuffers::Offset;
using AttributeOffset = Offset<schema::Attribute>;
using AttributeBuilder = schema::AttributeBuilder;

// Fewer bytes lie within the graph's section, as they aren't worth a read of their own.
constexpr size_t kSectionBytes = 1024;
// Well short of FlatBuffers' 2 GiB.
constexpr size_t kLargestGraph = size_t{1} << 30;

/// How much of a constant must be stored.
enum class Need { Nothing, Packed, Elements };

std::vector<Need> needs_of(const ir::Graph& graph, const WeightCache& weights) {
  std::vector<Need> needs(graph.values.size());
  for (const Value output : graph.outputs) needs[ir::index_of(output)] = Need::Elements;
  for (const ir::Node& node : graph.nodes) {
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (node.inputs[i] == Value::None) continue;
      const bool packed = WeightCache::stands_in_for(node, i) && weights.find(node) != nullptr;
      Need& need = needs[ir::index_of(node.inputs[i])];
      need = std::max(need, packed ? Need::Packed : Need::Elements);
    }
  }
  return needs;
}

/// Adds one graph section and its data to a layout, which it must outlive.
class Writer {
 public:
  Writer(FileLayout& layout, const WeightCache& weights) : layout_(layout), weights_(weights) {}

  void add(Kind kind, const ir::Module& module) {
    const auto main = table(module.graph);
    const auto inputs = tables(module.inputs);
    const auto outputs = tables(module.outputs);
    const auto variables = tables(module.variables);
    const auto signatures = tables(module.signatures);
    const auto metadata = table(module.metadata);
    std::vector<uint32_t> sections(sections_.begin(), sections_.end());
    flat_.Finish(schema::CreateNetwork(flat_, main, inputs, outputs, variables, signatures,
                                       numbers<uint32_t>(sections), metadata));
    layout_.add(kind, std::as_bytes(std::span(flat_.GetBufferPointer(), flat_.GetSize())));
  }

 private:
  void require_room(size_t bytes) const {
    if (flat_.GetSize() + bytes <= kLargestGraph) return;
    fail(ErrorKind::Limit, "the graph takes more than {} bytes, beside its weights", kLargestGraph);
  }

  [[gnu::noinline]] Offset<flatbuffers::String> string(const std::string& text) {
    require_room(text.size());
    return text.empty() ? 0 : flat_.CreateString(text);
  }

  /// One of the format's own words, which is stored once.
  Offset<flatbuffers::String> word(const char* name) { return flat_.CreateSharedString(name); }

  template <typename Enum>
  Offset<flatbuffers::String> enumerator(Enum value) {
    const auto& [name, enumerators] = ops::kEnumeration<Enum>;
    const auto number = static_cast<size_t>(value);
    if (number >= enumerators.size()) invalid("{} isn't a {}", number, name);
    return word(enumerators[number]);
  }

  template <typename Stored, typename Range>
  Offset<flatbuffers::Vector<Stored>> numbers(const Range& range) {
    std::vector<Stored> stored;
    stored.reserve(range.end() - range.begin());
    for (const auto number : range) stored.push_back(static_cast<Stored>(number));
    require_room(stored.size() * sizeof(Stored));
    return flat_.CreateVector(stored);
  }

  Offset<flatbuffers::Vector<int64_t>> shape(const Shape& shape) {
    return shape.has_rank() ? numbers<int64_t>(shape) : 0;
  }

  Offset<schema::Bytes> bytes(std::span<const std::byte> bytes) {
    if (bytes.size() < kSectionBytes) return schema::CreateBytes(flat_, numbers<uint8_t>(bytes));
    return schema::CreateBytes(flat_, 0, *sections_.insert(layout_.add(kData, bytes)).first);
  }

  Offset<schema::Text> table(const std::string& text) {
    return schema::CreateText(flat_, string(text));
  }

  Offset<schema::Bytes> table(const Buffer& part) {
    return bytes({part.data(), static_cast<size_t>(part.size())});
  }

  Offset<schema::Info> table(const TensorInfo& info) {
    const Quantization& quantization = info.quantization;
    const auto type = enumerator(info.type);
    const auto dimensions = shape(info.shape);
    if (quantization == Quantization{}) return schema::CreateInfo(flat_, type, dimensions);
    const auto scales = numbers<float>(quantization.scales);
    const auto zero_points = numbers<int32_t>(quantization.zero_points);
    return schema::CreateInfo(flat_, type, dimensions, scales, zero_points, quantization.axis);
  }

  Offset<schema::Value> table(const ir::ValueData& value, Need need) {
    const auto name = string(value.name);
    const auto info = table(value.info);
    if (!value.constant) need = Need::Nothing;
    const auto constant = need == Need::Elements ? bytes(value.constant->bytes()) : 0;
    return schema::CreateValue(flat_, name, info, constant, need == Need::Packed);
  }

  Offset<schema::Value> table(const Tensor& tensor) {
    return table({"", {tensor.type(), tensor.shape()}, tensor}, Need::Elements);
  }

  AttributeOffset table(const op::Attribute& custom) {
    require_room(custom.name.size());
    const auto name = flat_.CreateString(custom.name);
    return std::visit([&](const auto& value) { return this->attribute(name, value); },
                      custom.value);
  }

  Offset<schema::Node> table(const ir::Node& node) {
    const auto name = string(node.name);
    const auto [op, attributes] = std::visit(
        [&]<typename Op>(const Op& held) {
          const auto op_name = word(ops::kDescription<Op>.name);
          return std::pair(op_name, fields(held));
        },
        node.op);
    const auto inputs = numbers<int32_t>(node.inputs);
    const auto outputs = numbers<int32_t>(node.outputs);
    const auto bodies = node.bodies.empty() ? 0 : tables(node.bodies);
    const auto refusal = string(node.refusal);
    const PackedWeights* found = weights_.find(node);
    const auto packed = found == nullptr
                            ? 0
                            : schema::CreatePackedWeights(flat_, found->form, tables(found->parts));
    return schema::CreateNode(flat_, name, op, attributes, inputs, outputs, bodies, refusal,
                              packed);
  }

  Offset<schema::Graph> table(const ir::Graph& graph) {
    const std::vector<Need> needs = needs_of(graph, weights_);
    std::vector<Offset<schema::Value>> each;
    for (size_t i = 0; i < needs.size(); ++i) each.push_back(table(graph.values[i], needs[i]));
    const auto values = flat_.CreateVector(each);
    const auto nodes = tables(graph.nodes);
    const auto inputs = numbers<int32_t>(graph.inputs);
    return schema::CreateGraph(flat_, values, nodes, inputs, numbers<int32_t>(graph.outputs));
  }

  Offset<schema::Port> table(const Port& port) {
    const auto name = string(port.name);
    const auto info = table(port.info);
    const auto alias = string(port.alias);
    const auto default_shape = shape(port.default_shape);
    const auto mean = numbers<float>(port.mean);
    const auto deviation = numbers<float>(port.deviation);
    const auto labels = tables(port.labels);
    const auto declared_shape = shape(port.declared_shape);
    return schema::CreatePort(flat_, name, info, alias, default_shape, mean, deviation,
                              port.sample_rate, labels, port.bgr, declared_shape,
                              tables(port.dimension_names));
  }

  Offset<schema::Property> table(const std::pair<std::string, std::string>& property) {
    const auto key = string(property.first);
    return schema::CreateProperty(flat_, key, string(property.second));
  }

  Offset<schema::Metadata> table(const Metadata& metadata) {
    const auto producer = string(metadata.producer);
    const auto producer_version = string(metadata.producer_version);
    const auto domain = string(metadata.domain);
    const auto description = string(metadata.description);
    const auto graph_name = string(metadata.graph_name);
    const auto graph_description = string(metadata.graph_description);
    const auto properties = tables(metadata.properties);
    const auto buffers = tables(metadata.buffers);
    return schema::CreateMetadata(flat_, producer, producer_version, domain, metadata.version,
                                  description, graph_name, graph_description, properties, buffers,
                                  tables(metadata.optional_inputs));
  }

  Offset<schema::Variable> table(const ir::Variable& variable) {
    const auto name = string(variable.name);
    const auto info = table(variable.info);
    return schema::CreateVariable(flat_, name, info,
                                  variable.initial ? table(*variable.initial) : 0);
  }

  template <typename Item>
  auto tables(const std::vector<Item>& items)
      -> Offset<flatbuffers::Vector<decltype(this->table(items[0]))>> {
    std::vector<decltype(table(items[0]))> each;
    each.reserve(items.size());
    for (const Item& item : items) each.push_back(table(item));
    return flat_.CreateVector(each);
  }

  template <typename Struct>
  Offset<flatbuffers::Vector<AttributeOffset>> fields(const Struct& owner) {
    std::vector<AttributeOffset> each;
    ops::for_each_field<Struct>([&](const auto& field) {
      each.push_back(this->attribute(word(field.name), owner.*field.member));
    });
    return flat_.CreateVector(each);
  }

  template <typename T>
  [[gnu::noinline]] AttributeOffset attribute(Offset<flatbuffers::String> name, const T& value) {
    const auto with = [&](auto add, auto stored) {
      AttributeBuilder builder(flat_);
      builder.add_name(name);
      (builder.*add)(stored);
      return builder.Finish();
    };
    if constexpr (std::is_enum_v<T>) {
      return with(&AttributeBuilder::add_text, enumerator(value));
    } else if constexpr (std::is_integral_v<T>) {
      return with(&AttributeBuilder::add_integer, static_cast<int64_t>(value));
    } else if constexpr (std::is_same_v<T, float>) {
      return with(&AttributeBuilder::add_real, value);
    } else if constexpr (std::is_same_v<T, std::string>) {
      return with(&AttributeBuilder::add_text, value.empty() ? word("") : string(value));
    } else if constexpr (std::is_same_v<T, Tensor>) {
      return with(&AttributeBuilder::add_tensor, table(value));
    } else if constexpr (std::is_same_v<T, op::Window>) {
      return with(&AttributeBuilder::add_members, fields(value));
    } else if constexpr (std::is_same_v<T, std::vector<op::Attribute>>) {
      return with(&AttributeBuilder::add_members, tables(value));
    } else if constexpr (std::is_same_v<T, std::vector<std::string>>) {
      return with(&AttributeBuilder::add_texts, tables(value));
    } else if constexpr (std::is_same_v<T, std::vector<std::byte>>) {
      return with(&AttributeBuilder::add_bytes, numbers<uint8_t>(value));
    } else if constexpr (std::is_same_v<T, std::vector<float>>) {
      return with(&AttributeBuilder::add_reals, numbers<float>(value));
    } else {
      static_assert(std::is_integral_v<typename T::value_type>);
      return with(&AttributeBuilder::add_integers, numbers<int64_t>(value));
    }
  }

  FileLayout& layout_;
  const WeightCache& weights_;
  flatbuffers::FlatBufferBuilder flat_;
  std::set<uint32_t> sections_;
};

}  // namespace

void write(const ir::Module& network, const Cache* cache,
           const std::function<void(Pieces)>& output) {
  FileLayout layout;
  const WeightCache none;
  Writer portable(layout, none);
  portable.add(kPortableGraph, network);
  std::optional<Writer> cached;
  if (cache != nullptr) {
    cached.emplace(layout, cache->weights).add(kCachedGraph, cache->optimized);
    layout.add(kCacheKey, std::as_bytes(std::span(cache->key)));
  }
  output(layout.pieces());
}

uint64_t checksum_of(const ir::Module& network) {
  uint64_t sum = 0;
  // The first piece ends with the checksum of all the sections' own.
  write(network, nullptr,
        [&](Pieces pieces) { copy_bytes(&sum, pieces[0].last(sizeof sum).data(), sizeof sum); });
  return sum;
}

}  // namespace dunnock::compiled
