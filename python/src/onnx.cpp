// What dunnock.onnxruntime needs of an .onnx file, and a Network doesn't keep.

#include "formats/onnx/onnx.hpp"

#include "bindings.hpp"
#include "formats/import.hpp"
#include "formats/onnx/proto.hpp"
#include "runtime/guarded.hpp"

namespace dunnock::python {
namespace {

namespace proto = onnx::proto;

nb::dict keys_in(const proto::Graph& graph) {
  // Converters often put an Identity before an output.
  nb::dict keys;
  for (const proto::Node& node : graph.nodes) {
    if (node.op == "Identity" && keys.contains(to_python(node.input(0)))) {
      keys[to_python(node.output(0))] = keys[to_python(node.input(0))];
    }
    if (node.op != "ai.onnx.ml.ZipMap") continue;
    for (const proto::Attribute& labels : node.attributes) {
      if (!labels.integers.empty()) keys[to_python(node.output(0))] = to_python(labels.integers);
      if (!labels.strings.empty()) keys[to_python(node.output(0))] = to_python(labels.strings);
    }
  }
  return keys;
}

/// The keys of each tensor that a ZipMap makes, by its name.
nb::dict zip_map_keys(nb::handle source) {
  const std::optional<TensorView> view = find_view(source);
  const std::filesystem::path path = view ? "" : read_path(source);
  const bool is_onnx = onnx::recognizes(view ? view->bytes() : FileBytes(path, 0, 1).bytes());
  if (!is_onnx) return {};
  const FileBytes file = runtime::guarded(
      [&] { return view ? formats::read_model(view->bytes()) : formats::read_model(path); });
  const proto::Model model =
      runtime::guarded([&] { return proto::parse(file.bytes(), Limits().nesting); });
  return keys_in(model.graph);
}

}  // namespace

void bind_onnx(nb::module_& module) { module.def("zip_map_keys", zip_map_keys); }

}  // namespace dunnock::python
