#include "commands.hpp"
#include "console.hpp"
#include "dunnock/model.hpp"
#include "files.hpp"
#include "inputs.hpp"
#include "labels.hpp"
#include "numpy.hpp"
#include "results.hpp"

namespace dunnock::cli {
namespace {

constexpr int kDefaultTop = 5;

void require_labels_fit(const std::vector<std::string>& labels, const Tensors& outputs,
                        const std::string& file) {
  std::vector<std::string> shapes;
  for (const NamedTensor& output : outputs) {
    if (!labels_for(labels, class_count(output.tensor.shape())).empty()) return;
    shapes.push_back(fmt::format("'{}' {}", output.name, to_string(output.tensor.shape())));
  }
  fail(ErrorKind::InvalidInput,
       "{}: it has {} labels, but no output has that many classes. Each class needs a line, a "
       "background class too. The model's outputs: {}",
       file, labels.size(), join(shapes, ", "));
}

std::string report(const std::vector<Port>& ports, const Tensors& outputs,
                   const std::vector<std::string>& given_labels, bool from_photo,
                   const std::optional<int>& top) {
  std::string text;
  const bool alone = outputs.size() == 1;
  for (std::size_t index = 0; index < outputs.size(); ++index) {
    const Port& port = ports[index];
    const Tensor& tensor = outputs[index];
    const std::int64_t classes = class_count(tensor.shape());
    const auto labels = labels_for(given_labels.empty() ? port.labels : given_labels, classes);
    const bool scores = !labels.empty() || (classes > 1 && (top || (alone && from_photo)));
    if (!scores || !alone) {
      text +=
          fmt::format("{} {}:{}", printable(port.name),
                      to_string(TensorInfo{tensor.type(), tensor.shape()}), scores ? '\n' : ' ');
    }
    text += scores ? top_classes(tensor, port.info.quantization, labels, top.value_or(kDefaultTop))
                   : summarize(tensor, port.info.quantization);
  }
  return text;
}

void save(const std::vector<Port>& ports, const Tensors& outputs, const Arguments& arguments) {
  std::vector<NamedTensor> saved(outputs.begin(), outputs.end());
  for (std::size_t index = 0; arguments.dequantize && index < saved.size(); ++index) {
    const Quantization& quantization = ports[index].info.quantization;
    if (!quantization.empty()) saved[index].tensor = dequantize(outputs[index], quantization);
  }
  write_file(arguments.output, arguments.output.ends_with(".npy") ? encode_npy(saved[0].tensor)
                                                                  : encode_npz(Tensors(saved)));
}

}  // namespace

void run_command(const Arguments& arguments) {
  const Model model = Model::load(arguments.model, load_options(arguments));
  if (arguments.output.ends_with(".npy") && model.outputs().size() != 1) {
    fail(ErrorKind::InvalidArgument, "a .npy file holds one output, but the model has {}; use .npz",
         model.outputs().size());
  }
  const Inputs inputs = read_inputs(model.inputs(), arguments, Missing::Refuse);
  const auto labels =
      arguments.labels.empty() ? std::vector<std::string>{} : read_labels(arguments.labels);

  const Tensors outputs = model.session().run(inputs.bindings);
  if (!labels.empty()) require_labels_fit(labels, outputs, arguments.labels);
  const std::string text =
      report(model.outputs(), outputs, labels, inputs.has_photo, arguments.top);
  if (!arguments.output.empty()) save(model.outputs(), outputs, arguments);
  print(text);
}

}  // namespace dunnock::cli
