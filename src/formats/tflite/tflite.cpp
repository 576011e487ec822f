#include "formats/tflite/tflite.hpp"

#include "core/errors.hpp"
#include "formats/tflite/mapper.hpp"
#include "formats/tflite/metadata.hpp"
#include "formats/tflite/reader.hpp"

namespace dunnock::tflite {
namespace {

SignatureEntry chosen_signature(const ModelView& model, const std::string& name) {
  std::string names;
  for (const SignatureEntry& signature : model.signatures) {
    if (name.empty() ? signature.subgraph == 0 : signature.name == name) return signature;
    names += text("{}\"{}\"", names.empty() ? "" : ", ", signature.name);
  }
  if (name.empty()) return {};
  fail(ErrorKind::InvalidArgument, "there is no signature \"{}\"; the model has {}", name,
       names.empty() ? "none" : names);
}

}  // namespace

ir::Module import_model(const FileBytes& file,
                        const std::optional<std::filesystem::path>& model_path,
                        const Options& options) {
  const ModelView model = read_model(file, model_path, options.limits);
  const SignatureEntry signature = chosen_signature(model, options.signature);
  ir::Module module = map_model(model, signature, options);
  apply_metadata(model.metadata, signature.subgraph, file.bytes(), module);
  for (const SignatureEntry& each : model.signatures) module.signatures.emplace_back(each.name);
  module.metadata.description = model.description;
  for (const auto& [name, bytes] : model.entries) {
    module.metadata.buffers.emplace_back(
        name, std::string_view(reinterpret_cast<const char*>(bytes.data()), bytes.size()));
  }
  return module;
}

}  // namespace dunnock::tflite
