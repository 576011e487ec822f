#include <algorithm>

#include "c/boundary.hpp"
#include "core/types.hpp"

using namespace dunnock;
using namespace dunnock::c;

namespace {

std::vector<const char*> texts_of(const std::vector<std::string>& texts) {
  std::vector<const char*> pointers(texts.size());
  std::ranges::transform(texts, pointers.begin(),
                         [](const std::string& text) { return text.c_str(); });
  return pointers;
}

/// A model's inputs or outputs as C sees them. They point into the model's own ports.
class PortViews {
 public:
  PortViews(const std::vector<Port>& ports, const char* kind) : kind_(kind) {
    for (const Port& port : ports) {
      const auto& [type, shape, quantization] = port.info;
      ports_.push_back(
          {.name = port.name.c_str(),
           .alias = port.alias.c_str(),
           .type = static_cast<dunnock_type>(type),
           .rank = shape.has_rank() ? shape.rank() : DUNNOCK_DYNAMIC,
           .shape = shape.begin(),
           .bytes = static_cast<size_t>(shape.is_static() ? byte_count(type, shape) : 0),
           .quantization_count = quantization.scales.size(),
           .scales = quantization.scales.data(),
           .zero_points = quantization.zero_points.data(),
           .quantization_axis = quantization.axis,
           .sample_rate = port.sample_rate,
           .label_count = port.labels.size(),
           .labels = lists_.emplace_back(texts_of(port.labels)).data(),
           .dimension_name_count = port.dimension_names.size(),
           .dimension_names = lists_.emplace_back(texts_of(port.dimension_names)).data()});
    }
  }

  [[nodiscard]] size_t size() const { return ports_.size(); }
  [[nodiscard]] const dunnock_port* at(size_t index) const {
    if (index >= size()) {
      fail(ErrorKind::InvalidArgument, "there is no {} {} among {}", kind_, index, size());
    }
    return &ports_[index];
  }

 private:
  const char* kind_;
  std::vector<std::vector<const char*>> lists_;
  std::vector<dunnock_port> ports_;
};

/// Likewise its metadata.
class MetadataView {
 public:
  explicit MetadataView(const Metadata& metadata) {
    for (const auto& [key, value] : metadata.properties) {
      keys_.push_back(key.c_str());
      values_.push_back(value.c_str());
    }
    view_ = {.producer = metadata.producer.c_str(),
             .producer_version = metadata.producer_version.c_str(),
             .domain = metadata.domain.c_str(),
             .version = metadata.version ? &*metadata.version : nullptr,
             .description = metadata.description.c_str(),
             .graph_name = metadata.graph_name.c_str(),
             .graph_description = metadata.graph_description.c_str(),
             .property_count = keys_.size(),
             .property_keys = keys_.data(),
             .property_values = values_.data()};
  }

  [[nodiscard]] const dunnock_metadata* get() const { return &view_; }

 private:
  std::vector<const char*> keys_;
  std::vector<const char*> values_;
  dunnock_metadata view_{};
};

std::filesystem::path path_of(const char* path, const char* name) { return required(path, name); }

std::span<const std::byte> bytes_of(const void* data, size_t bytes) {
  return span_of(static_cast<const std::byte*>(data), bytes, "data");
}

template <typename Source>
void compile(const Source& source, const dunnock_options* options, const char* compiled_path) {
  const std::filesystem::path path = path_of(compiled_path, "compiled_path");
  const Options given = load_options(options);
  Network::load(source, given).save(path, given);
}

}  // namespace

struct dunnock_model {
  Model model;
  PortViews inputs{model.inputs(), "input"};
  PortViews outputs{model.outputs(), "output"};
  MetadataView metadata{model.metadata()};
};

const Model& dunnock::c::model_of(const dunnock_model* model) {
  return required(model, "model")->model;
}

const Port& dunnock::c::input_of(const dunnock_model* model, size_t index) {
  std::ignore = required(model, "model")->inputs.at(index);
  return model->model.inputs()[index];
}

dunnock_status dunnock_model_load(const char* path, const dunnock_options* options,
                                  dunnock_model** model) {
  return give(model, [&] {
    return new dunnock_model{Model::load(path_of(path, "path"), load_options(options))};
  });
}

dunnock_status dunnock_model_load_memory(const void* data, size_t bytes,
                                         const dunnock_options* options, dunnock_model** model) {
  return give(model, [&] {
    return new dunnock_model{Model::load(bytes_of(data, bytes), load_options(options))};
  });
}

void dunnock_model_destroy(dunnock_model* model) { delete model; }

dunnock_status dunnock_model_input_count(const dunnock_model* model, size_t* count) {
  return give(count, [&] { return model_of(model).inputs().size(); });
}

dunnock_status dunnock_model_input(const dunnock_model* model, size_t index,
                                   const dunnock_port** port) {
  return give(port, [&] { return required(model, "model")->inputs.at(index); });
}

dunnock_status dunnock_model_output_count(const dunnock_model* model, size_t* count) {
  return give(count, [&] { return model_of(model).outputs().size(); });
}

dunnock_status dunnock_model_output(const dunnock_model* model, size_t index,
                                    const dunnock_port** port) {
  return give(port, [&] { return required(model, "model")->outputs.at(index); });
}

dunnock_status dunnock_model_metadata(const dunnock_model* model,
                                      const dunnock_metadata** metadata) {
  return give(metadata, [&] { return required(model, "model")->metadata.get(); });
}

dunnock_status dunnock_compile(const char* path, const dunnock_options* options,
                               const char* compiled_path) {
  return attempt([&] { compile(path_of(path, "path"), options, compiled_path); });
}

dunnock_status dunnock_compile_memory(const void* data, size_t bytes,
                                      const dunnock_options* options, const char* compiled_path) {
  return attempt([&] { compile(bytes_of(data, bytes), options, compiled_path); });
}
