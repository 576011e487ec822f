#include <algorithm>

#include "formats/tflite/source.hpp"
#include "formats/tflite/tflite.hpp"

namespace dunnock::tflite {
namespace {

using formats::Allowance;

constexpr uint32_t kSchemaVersion = 3;

NodeEntry read_node(const ModelFile& source, const schema::Operator& op) {
  const auto& entry = entry_of(source.model.codes(), op.code_index(), "operator code");
  const int code = std::max<int>(entry.code(), entry.short_code());
  NodeEntry node{.is_custom = code == static_cast<int>(schema::Builtin::CUSTOM),
                 .version = entry.version(),
                 .inputs = copy_of<int>(op.inputs()),
                 .outputs = copy_of<int>(op.outputs()),
                 .intermediates = copy_of<int>(op.intermediates())};
  node.name = node.is_custom ? std::string(text_of(entry.custom_name())) : builtin_name(code);
  if (node.is_custom) {
    node.custom_options =
        bytes_of(source, op.custom_options(), op.custom_options_offset(), op.custom_options_size());
  } else {
    read_options(op, static_cast<schema::Builtin>(code), entry.version(), node);
  }
  return node;
}

SubgraphView read_subgraph(const ModelFile& source, const schema::Subgraph& subgraph,
                           Allowance& allowance) {
  SubgraphView view{.inputs = copy_of<int>(subgraph.inputs()),
                    .outputs = copy_of<int>(subgraph.outputs())};
  allowance.spend(view.inputs.size() + view.outputs.size());
  view.tensors.reserve(length_of(subgraph.tensors()));
  for (size_t i = 0; i < length_of(subgraph.tensors()); ++i) {
    const schema::Tensor& tensor = *subgraph.tensors()->Get(i);
    allowance.spend(text_of(tensor.name()).size() + size_of_lists(tensor));
    try {
      view.tensors.push_back(read_tensor(source, subgraph, tensor));
    } catch (const Error& error) {
      rethrow_within(text("tensor \"{}\"", text_of(tensor.name())), error);
    }
  }
  // A tensor that is a port many times over has its name and its scales copied for each.
  for (const std::vector<int>* ports : {&view.inputs, &view.outputs}) {
    for (const int index : *ports) {
      if (index < 0 || index >= std::ssize(view.tensors)) continue;
      const TensorEntry& port = view.tensors[index];
      allowance.spend(port.name.size() + port.info.quantization.scales.size());
    }
  }
  view.nodes.reserve(length_of(subgraph.operators()));
  for (size_t i = 0; i < length_of(subgraph.operators()); ++i) {
    const auto& node = view.nodes.emplace_back(read_node(source, *subgraph.operators()->Get(i)));
    allowance.spend(node.name.size() + node.inputs.size() + node.outputs.size() +
                    node.intermediates.size() + node.custom_options.size() +
                    node.attributes.length());
  }
  return view;
}

std::vector<Alias> read_aliases(const flatbuffers::Vector<flatbuffers::Offset<schema::Alias>>* list,
                                Allowance& allowance) {
  std::vector<Alias> aliases;
  for (size_t i = 0; i < length_of(list); ++i) {
    aliases.push_back({text_of(list->Get(i)->name()), static_cast<int>(list->Get(i)->tensor())});
    allowance.spend(aliases.back().name.size());
  }
  return aliases;
}

}  // namespace

bool recognizes(std::span<const std::byte> bytes) {
  return bytes.size() >= 8 && schema::ModelBufferHasIdentifier(bytes.data());
}

std::string builtin_name(int code) {
  const std::string name = schema::EnumNameBuiltin(static_cast<schema::Builtin>(code));
  return name.empty() ? text("BUILTIN_{}", code) : name;
}

std::span<const std::byte> bytes_of(const ModelFile& source,
                                    const flatbuffers::Vector<uint8_t>* inside, uint64_t offset,
                                    uint64_t size) {
  if (length_of(inside) > 0) return std::as_bytes(std::span(inside->data(), inside->size()));
  if (offset <= 1) return {};
  const std::span<const std::byte> all = source.file.bytes();
  if (offset > all.size() || size > all.size() - offset) {
    invalid("the file is truncated: it has {} bytes, but {} are wanted from byte {}", all.size(),
            size, offset);
  }
  return all.subspan(offset, size);
}

std::span<const std::byte> buffer_bytes(const ModelFile& source, uint32_t index) {
  if (index == 0) return {};
  const schema::Buffer& buffer = entry_of(source.model.buffers(), index, "buffer");
  return bytes_of(source, buffer.data(), buffer.offset(), buffer.size());
}

ModelView read_model(const FileBytes& file, const std::optional<std::filesystem::path>& model_path,
                     const Limits& limits) {
  const std::span<const std::byte> bytes = file.bytes();
  // A larger file keeps its weights after the flatbuffer.
  flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t*>(bytes.data()),
                                 std::min<size_t>(bytes.size(), FLATBUFFERS_MAX_BUFFER_SIZE - 1));
  if (!schema::VerifyModelBuffer(verifier)) invalid("the TFLite file is truncated or corrupt");
  const schema::Model& model = *schema::GetModel(bytes.data());
  if (model.version() != kSchemaVersion) {
    unsupported("the TFLite schema's version must be {}, but is {}", kSchemaVersion,
                model.version());
  }
  const auto external = std::make_shared<ExternalBuffers>();
  for (size_t i = 0; i < length_of(model.external_buffers()); ++i) {
    external->emplace(model.external_buffers()->Get(i)->id(), model.external_buffers()->Get(i));
  }
  const ModelFile source{file, model, model_path, limits, external};
  Allowance allowance(bytes.size());
  ModelView view;
  for (size_t i = 0; i < length_of(model.subgraphs()); ++i) {
    view.subgraphs.push_back(read_subgraph(source, *model.subgraphs()->Get(i), allowance));
  }
  for (size_t i = 0; i < length_of(model.signatures()); ++i) {
    const schema::Signature& signature = *model.signatures()->Get(i);
    allowance.spend(text_of(signature.name()).size());
    view.signatures.push_back({text_of(signature.name()), static_cast<int>(signature.subgraph()),
                               read_aliases(signature.inputs(), allowance),
                               read_aliases(signature.outputs(), allowance)});
  }
  for (size_t i = 0; i < length_of(model.metadata()); ++i) {
    const schema::Metadata& entry = *model.metadata()->Get(i);
    const std::string_view name = text_of(entry.name());
    // A model runs without its metadata.
    if (entry.buffer() >= length_of(model.buffers())) continue;
    const std::span<const std::byte> contents = buffer_bytes(source, entry.buffer());
    allowance.spend(name.size() + contents.size());
    view.entries.emplace_back(name, contents);
    if (name == "TFLITE_METADATA") view.metadata = contents;
  }
  view.description = text_of(model.description());
  return view;
}

}  // namespace dunnock::tflite
