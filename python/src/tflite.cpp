// A .tflite file by its own indices, for dunnock.litert.

#include "formats/tflite/tflite.hpp"

#include <deque>

#include "bindings.hpp"
#include "core/internals.hpp"
#include "formats/import.hpp"
#include "formats/tflite/mapper.hpp"
#include "formats/tflite/source.hpp"
#include "runtime/guarded.hpp"
#include "runtime/loader.hpp"

namespace dunnock::python {
namespace {

/// The tensors of numbers that the nodes write.
std::vector<int> computed_tensors(const tflite::SubgraphView& graph) {
  std::vector<int> computed;
  for (const tflite::NodeEntry& node : graph.nodes) {
    for (const int index : node.outputs) {
      if (index < 0 || index >= std::ssize(graph.tensors)) continue;
      const tflite::TensorEntry& tensor = graph.tensors[index];
      if (tensor.contents != tflite::Contents::Resource && !tensor.is_variable) {
        computed.push_back(index);
      }
    }
  }
  return computed;
}

nb::object pairs_of(const std::vector<tflite::Alias>& aliases) {
  return tuple_of(aliases, [](const tflite::Alias& alias) {
    return nb::make_tuple(to_python(alias.name), alias.tensor);
  });
}

nb::object describe_sparsity(const tflite::schema::Sparsity* table) {
  if (table == nullptr) return nb::none();
  const tflite::Sparsity sparsity = tflite::read_sparsity(*table);
  return nb::make_tuple(to_python(sparsity.order), to_python(sparsity.blocked_axes),
                        tuple_of(sparsity.levels, [](const tflite::SparseLevel& level) {
                          return nb::make_tuple(level.compressed, level.size,
                                                to_python(level.offsets), to_python(level.indices));
                        }));
}

bool begins_as_tflite(const std::filesystem::path& path) {
  constexpr int64_t kHeadBytes = 8;
  std::error_code error;
  return std::filesystem::file_size(path, error) >= kHeadBytes && !error &&
         tflite::recognizes(FileBytes(path, 0, kHeadBytes).bytes());
}

/// A file is for one thread to parse, so the interpreter's lock is held throughout.
class TfliteFile {
 public:
  TfliteFile(FileBytes file, std::optional<std::filesystem::path> path)
      : file_(std::move(file)),
        path_(std::move(path)),
        view_(tflite::read_model(file_, path_, limits_)) {
    // A session's state goes by name, and the file's names needn't differ.
    for (size_t number = 0; number < view_.subgraphs.size(); ++number) {
      std::vector<tflite::TensorEntry>& tensors = view_.subgraphs[number].tensors;
      for (size_t index = 0; index < tensors.size(); ++index) {
        if (!tensors[index].is_variable) continue;
        tensors[index].name = names_.emplace_back(text("{} of subgraph {}", index, number));
      }
    }
  }
  TfliteFile(const TfliteFile&) = delete;
  TfliteFile& operator=(const TfliteFile&) = delete;

  /// Null for a file of another format.
  static TfliteFile* open(nb::handle source) {
    const std::optional<TensorView> given = find_view(source);
    const std::filesystem::path path = given ? "" : read_path(source);
    if (given ? !tflite::recognizes(given->bytes()) : !begins_as_tflite(path)) return nullptr;
    return runtime::guarded([&] {
      // On a load's heap, the constants can share the file's memory.
      const Options options;
      const runtime::Loader accounting(options);
      if (given) return new TfliteFile(FileBytes(given->bytes()), std::nullopt);
      return new TfliteFile(FileBytes(path), path);
    });
  }

  [[nodiscard]] nb::object subgraphs() const {
    return tuple_of(view_.subgraphs, [](const tflite::SubgraphView& graph) {
      return nb::make_tuple(graph.tensors.size(), to_python(graph.inputs), to_python(graph.outputs),
                            to_python(computed_tensors(graph)));
    });
  }

  [[nodiscard]] nb::object signatures() const {
    return tuple_of(view_.signatures, [](const tflite::SignatureEntry& signature) {
      return nb::make_tuple(to_python(signature.name), signature.subgraph,
                            pairs_of(signature.inputs), pairs_of(signature.outputs));
    });
  }

  /// As the file states it, where the view has it as the engine takes it.
  [[nodiscard]] nb::object tensor(size_t subgraph, int index) const {
    using formats::copy_of;
    const tflite::TensorEntry& entry = tflite::tensor_at(view_.subgraphs.at(subgraph), index);
    const tflite::schema::Model& model = *tflite::schema::GetModel(file_.bytes().data());
    const tflite::schema::Tensor& stated = *model.subgraphs()->Get(subgraph)->tensors()->Get(index);
    const tflite::schema::Quantization* encoding = stated.quantization();
    const bool is_encoded = encoding != nullptr;
    const auto* blocks = is_encoded ? encoding->details_as_Blockwise() : nullptr;
    return nb::make_tuple(
        to_python(formats::text_of(stated.name())), static_cast<int>(stated.type()),
        to_python(copy_of<int64_t>(stated.shape())),
        to_python(copy_of<int64_t>(stated.shape_signature())),
        to_python(copy_of<float>(is_encoded ? encoding->scales() : nullptr)),
        to_python(copy_of<int64_t>(is_encoded ? encoding->zero_points() : nullptr)),
        is_encoded ? encoding->axis() : 0, blocks != nullptr ? blocks->block_size() : 0,
        describe_sparsity(stated.sparsity()), entry.load != nullptr,
        to_python(entry.is_variable ? entry.name : ""));
  }

  [[nodiscard]] nb::object constant(size_t subgraph, int index) const {
    const tflite::TensorEntry& entry = tflite::tensor_at(view_.subgraphs.at(subgraph), index);
    if (!entry.load) fail(ErrorKind::InvalidArgument, "tensor {} isn't a constant", index);
    return to_python(runtime::guarded([&] { return Tensor(TensorView(entry.load())); }));
  }

  /// A subgraph with these shapes, by index, and these tensors as its outputs; and the names of its
  /// variables.
  [[nodiscard]] nb::object network(int subgraph, nb::handle shapes, nb::handle outputs,
                                   nb::handle settings) const {
    const auto options = read_as<Options>(settings, "options");
    tflite::ModelView view = view_;
    tflite::SubgraphView& graph = view.subgraphs.at(subgraph);
    graph.outputs = read_as<std::vector<int>>(outputs, "outputs");
    for (const nb::handle pair : read_items(shapes, "shapes")) {
      graph.tensors.at(read_as<int>(pair[0], "index")).info.shape =
          read_as<Shape>(pair[1], "shape");
    }
    const auto module = runtime::guarded([&] {
      const runtime::Loader accounting(options);
      auto mapped =
          std::make_shared<ir::Module>(tflite::map_model(view, {.subgraph = subgraph}, options));
      ir::verify(mapped->graph);
      return mapped;
    });
    return nb::make_tuple(
        Internals::wrap<Network>(std::shared_ptr<const ir::Module>(module)),
        tuple_of(module->variables, [](const ir::Variable& each) { return to_python(each.name); }));
  }

 private:
  // The view refers to all of these.
  FileBytes file_;
  std::optional<std::filesystem::path> path_;
  Limits limits_;
  std::deque<std::string> names_;
  tflite::ModelView view_;
};

}  // namespace

void bind_tflite(nb::module_& module) {
  nb::class_<TfliteFile>(module, "TfliteFile")
      .def_static("open", TfliteFile::open)
      .def("subgraphs", &TfliteFile::subgraphs)
      .def("signatures", &TfliteFile::signatures)
      .def("tensor", &TfliteFile::tensor)
      .def("constant", &TfliteFile::constant)
      .def("network", &TfliteFile::network);
}

}  // namespace dunnock::python
