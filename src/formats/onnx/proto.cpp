// Field numbers are those of onnx.proto. A field of another number or wire type is skipped.

#include "formats/onnx/proto.hpp"

#include <algorithm>
#include <protozero/pbf_reader.hpp>

#include "core/errors.hpp"
#include "formats/onnx/tensor_proto.hpp"

namespace dunnock::onnx::proto {
namespace {

using protozero::pbf_reader;
using protozero::pbf_wire_type;
using protozero::tag_and_type;

constexpr uint32_t varint(uint32_t field) { return tag_and_type(field, pbf_wire_type::varint); }
constexpr uint32_t fixed32(uint32_t field) { return tag_and_type(field, pbf_wire_type::fixed32); }
constexpr uint32_t fixed64(uint32_t field) { return tag_and_type(field, pbf_wire_type::fixed64); }
constexpr uint32_t sized(uint32_t field) {
  return tag_and_type(field, pbf_wire_type::length_delimited);
}

std::string_view read_string(pbf_reader& reader) {
  const protozero::data_view view = reader.get_view();
  return {view.data(), view.size()};
}

/// The bytes of one fixed-size number.
std::string_view read_fixed(pbf_reader& reader) {
  const char* start = reader.data().data();
  reader.skip();
  return {start, reader.data().data()};
}

/// A repeated field may be packed or not, whatever the schema says.
void append_integers(pbf_reader& reader, std::vector<int64_t>& list) {
  if (reader.wire_type() == pbf_wire_type::varint) {
    list.push_back(reader.get_int64());
    return;
  }
  for (const int64_t value : reader.get_packed_int64()) list.push_back(value);
}

std::string_view read_domain(pbf_reader& reader) {
  const std::string_view domain = read_string(reader);
  return domain == "ai.onnx" ? std::string_view() : domain;
}

std::string qualified(std::string_view domain, std::string_view name) {
  return domain.empty() ? std::string(name) : text("{}.{}", domain, name);
}

std::pair<std::string_view, std::string_view> read_entry(pbf_reader reader) {
  std::pair<std::string_view, std::string_view> entry;
  while (reader.next()) {
    switch (reader.tag_and_type()) {
      case sized(1): entry.first = read_string(reader); break;
      case sized(2): entry.second = read_string(reader); break;
      default: reader.skip();
    }
  }
  return entry;
}

Tensor read_tensor(pbf_reader reader) {
  Tensor tensor;
  while (reader.next()) {
    switch (reader.tag_and_type()) {
      case varint(1):
      case sized(1): append_integers(reader, tensor.dimensions); break;
      case varint(2): tensor.type = static_cast<ElementType>(reader.get_int32()); break;
      case sized(4):
      case sized(9):
      case sized(10): tensor.bytes.push_back(read_string(reader)); break;
      case fixed32(4):
      case fixed64(10): tensor.bytes.push_back(read_fixed(reader)); break;
      case varint(5):
      case sized(5):
      case varint(7):
      case sized(7):
      case varint(11):
      case sized(11): append_integers(reader, tensor.integers); break;
      case sized(8): tensor.name = read_string(reader); break;
      case sized(13): tensor.external.insert(read_entry(reader.get_message())); break;
      case varint(14): tensor.is_external = reader.get_int32() == 1; break;
      default: reader.skip();
    }
  }
  return tensor;
}

Tensor read_sparse_tensor(pbf_reader reader) {
  Tensor values;
  auto indices = std::make_shared<Tensor>();
  std::vector<int64_t> dimensions;
  while (reader.next()) {
    switch (reader.tag_and_type()) {
      case sized(1): values = read_tensor(reader.get_message()); break;
      case sized(2): *indices = read_tensor(reader.get_message()); break;
      case varint(3):
      case sized(3): append_integers(reader, dimensions); break;
      default: reader.skip();
    }
  }
  values.sparse_indices = std::move(indices);
  values.dense_dimensions = std::move(dimensions);
  return values;
}

void read_dimension(pbf_reader reader, ValueInfo& info) {
  int64_t size = kDynamic;
  std::string_view name;
  while (reader.next()) {
    switch (reader.tag_and_type()) {
      // Some exporters write a dynamic dimension as a negative number.
      case varint(1): size = std::max(reader.get_int64(), kDynamic); break;
      case sized(2): name = read_string(reader); break;
      default: reader.skip();
    }
  }
  info.shape.push_back(size);
  if (name.empty() && info.dimension_names.empty()) return;
  info.dimension_names.resize(info.shape.rank());
  info.dimension_names.back() = name;
}

void read_shape(pbf_reader reader, ValueInfo& info) {
  info.shape = {};
  info.dimension_names.clear();
  while (reader.next(1, pbf_wire_type::length_delimited))
    read_dimension(reader.get_message(), info);
}

void read_type(pbf_reader type, ValueInfo& info) {
  if (!type.next(1, pbf_wire_type::length_delimited)) return;
  pbf_reader reader = type.get_message();
  while (reader.next()) {
    switch (reader.tag_and_type()) {
      case varint(1): info.type = static_cast<ElementType>(reader.get_int32()); break;
      case sized(2): read_shape(reader.get_message(), info); break;
      default: reader.skip();
    }
  }
}

ValueInfo read_value_info(pbf_reader reader) {
  ValueInfo info;
  while (reader.next()) {
    switch (reader.tag_and_type()) {
      case sized(1): info.name = read_string(reader); break;
      case sized(2): read_type(reader.get_message(), info); break;
      default: reader.skip();
    }
  }
  return info;
}

void declare(Graph& graph, const ValueInfo& info) { graph.declared[info.name] = info; }

Graph read_graph(pbf_reader reader, int nesting);

Attribute read_attribute(pbf_reader reader, int nesting) {
  Attribute attribute;
  while (reader.next()) {
    switch (reader.tag_and_type()) {
      case sized(1): attribute.name = read_string(reader); break;
      case fixed32(2):
      case fixed32(7): attribute.floats.push_back(reader.get_float()); break;
      case sized(7):
        for (const float value : reader.get_packed_float()) attribute.floats.push_back(value);
        break;
      case varint(3):
      case varint(8):
      case sized(8): append_integers(reader, attribute.integers); break;
      case sized(4):
      case sized(9): attribute.strings.push_back(read_string(reader)); break;
      case sized(5):
        attribute.tensor = std::make_shared<Tensor>(read_tensor(reader.get_message()));
        break;
      case sized(22):
        attribute.tensor = std::make_shared<Tensor>(read_sparse_tensor(reader.get_message()));
        break;
      case sized(6):
        attribute.graph = std::make_shared<Graph>(read_graph(reader.get_message(), nesting - 1));
        break;
      case varint(20): attribute.type = static_cast<AttributeType>(reader.get_int32()); break;
      case sized(21): attribute.reference = read_string(reader); break;
      default: reader.skip();
    }
  }
  // Writers of proto3 leave out a value that is zero or empty.
  if (attribute.type == AttributeType::Float) attribute.floats.resize(1);
  if (attribute.type == AttributeType::Int) attribute.integers.resize(1);
  if (attribute.type == AttributeType::String) attribute.strings.resize(1);
  return attribute;
}

Node read_node(pbf_reader reader, int nesting) {
  Node node;
  std::string_view op;
  while (reader.next()) {
    switch (reader.tag_and_type()) {
      case sized(1): node.inputs.push_back(read_string(reader)); break;
      case sized(2): node.outputs.push_back(read_string(reader)); break;
      case sized(3): node.name = read_string(reader); break;
      case sized(4): op = read_string(reader); break;
      case sized(5):
        node.attributes.push_back(read_attribute(reader.get_message(), nesting));
        break;
      case sized(7): node.domain = read_domain(reader); break;
      case sized(8): node.overload = read_string(reader); break;
      default: reader.skip();
    }
  }
  if (op.empty()) invalid("node \"{}\" names no operator", node.name);
  node.op = qualified(node.domain, op);
  if (node.name.empty()) node.name = node.output(0);
  return node;
}

Graph read_graph(pbf_reader reader, int nesting) {
  if (nesting < 0) fail(ErrorKind::Limit, "subgraphs are nested deeper than the limit");
  Graph graph;
  while (reader.next()) {
    switch (reader.tag_and_type()) {
      case sized(1): graph.nodes.push_back(read_node(reader.get_message(), nesting)); break;
      case sized(2): graph.name = read_string(reader); break;
      case sized(5): graph.initializers.push_back(read_tensor(reader.get_message())); break;
      case sized(10): graph.description = read_string(reader); break;
      case sized(11): graph.inputs.push_back(read_value_info(reader.get_message())); break;
      case sized(12): graph.outputs.push_back(read_value_info(reader.get_message())); break;
      case sized(13): declare(graph, read_value_info(reader.get_message())); break;
      case sized(15): graph.initializers.push_back(read_sparse_tensor(reader.get_message())); break;
      default: reader.skip();
    }
  }
  for (const ValueInfo& output : graph.outputs) declare(graph, output);
  return graph;
}

void read_opset(pbf_reader reader, Opsets& opsets) {
  std::string_view domain;
  int64_t version = 0;
  while (reader.next()) {
    switch (reader.tag_and_type()) {
      case sized(1): domain = read_domain(reader); break;
      case varint(2): version = reader.get_int64(); break;
      default: reader.skip();
    }
  }
  opsets[domain] = std::max(opsets[domain], version);
}

Function read_function(pbf_reader reader, int nesting) {
  Function function;
  std::string_view name;
  std::string_view domain;
  while (reader.next()) {
    switch (reader.tag_and_type()) {
      case sized(1): name = read_string(reader); break;
      case sized(4): function.body.inputs.push_back({read_string(reader)}); break;
      case sized(5): function.body.outputs.push_back({read_string(reader)}); break;
      case sized(7): function.body.nodes.push_back(read_node(reader.get_message(), nesting)); break;
      case sized(9): read_opset(reader.get_message(), function.opsets); break;
      case sized(10): domain = read_domain(reader); break;
      case sized(11):
        function.defaults.push_back(read_attribute(reader.get_message(), nesting));
        break;
      case sized(12): declare(function.body, read_value_info(reader.get_message())); break;
      case sized(13): function.overload = read_string(reader); break;
      default: reader.skip();
    }
  }
  function.op = qualified(domain, name);
  return function;
}

Model read_model(pbf_reader reader, int nesting) {
  Model model;
  while (reader.next()) {
    switch (reader.tag_and_type()) {
      case varint(1): model.format_version = reader.get_int64(); break;
      case sized(2): model.producer = read_string(reader); break;
      case sized(3): model.producer_version = read_string(reader); break;
      case sized(4): model.domain = read_string(reader); break;
      case varint(5): model.version = reader.get_int64(); break;
      case sized(6): model.description = read_string(reader); break;
      case sized(7): model.graph = read_graph(reader.get_message(), nesting); break;
      case sized(8): read_opset(reader.get_message(), model.opsets); break;
      case sized(14): model.metadata.push_back(read_entry(reader.get_message())); break;
      case sized(25):
        model.functions.push_back(read_function(reader.get_message(), nesting));
        break;
      default: reader.skip();
    }
  }
  if (model.graph.outputs.empty()) invalid("the ONNX file has no graph with an output");
  if (model.opsets.empty()) invalid("the ONNX file names no operator set, and may be cut short");
  return model;
}

template <typename Read>
auto read_whole(std::span<const std::byte> bytes, const Read& read) {
  try {
    return read(pbf_reader(reinterpret_cast<const char*>(bytes.data()), bytes.size()));
  } catch (const protozero::end_of_buffer_exception&) {
    invalid("the ONNX file is cut short or damaged: a field runs past its end");
  } catch (const protozero::exception& error) {
    invalid("the ONNX file is damaged: {}", error.what());
  }
}

}  // namespace

Model parse(std::span<const std::byte> bytes, int nesting) {
  return read_whole(bytes, [nesting](pbf_reader reader) { return read_model(reader, nesting); });
}

Tensor parse_tensor(std::span<const std::byte> bytes) { return read_whole(bytes, read_tensor); }

}  // namespace dunnock::onnx::proto
