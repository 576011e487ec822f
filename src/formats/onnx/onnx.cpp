#include "formats/onnx/onnx.hpp"

#include <algorithm>

#include "backends/ref/ref.hpp"
#include "formats/onnx/arrange.hpp"
#include "formats/onnx/blocked_weights.hpp"
#include "formats/onnx/families.hpp"
#include "formats/onnx/metadata.hpp"

namespace dunnock::onnx {
namespace {

std::unordered_map<std::string_view, const Lowering*> all_lowerings() {
  std::unordered_map<std::string_view, const Lowering*> lowerings;
  for (const auto family : {activation_family,
                            aten_family,
                            attention_family,
                            bit_family,
                            branch_family,
                            cumulative_family,
                            einsum_family,
                            elementwise_family,
                            embedding_family,
                            expert_family,
                            fused_attention_family,
                            gguf_family,
                            grouped_attention_family,
                            indexing_family,
                            legacy_family,
                            linear_attention_family,
                            loop_family,
                            loss_family,
                            machine_learning_family,
                            microsoft_family,
                            movement_family,
                            ngram_family,
                            normalization_family,
                            packed_weight_family,
                            pooling_family,
                            product_family,
                            quantization_family,
                            quantized_operator_family,
                            recurrent_family,
                            reduction_family,
                            resampling_family,
                            sequence_family,
                            signal_family,
                            source_family}) {
    for (const Lowering& lowering : family()) lowerings[lowering.op] = &lowering;
  }
  return lowerings;
}

Port input_port(const proto::ValueInfo& input, const Options& options) {
  try {
    if (input.type == proto::ElementType::Undefined) {
      unsupported("only tensors of a declared type are implemented as inputs");
    }
    Port port{std::string(input.name), {exact_type(input.type), input.shape}};
    port.info.shape = formats::chosen_shape(port, options);
    return port;
  } catch (const Error& error) {
    rethrow_within(text("input \"{}\"", input.name), error);
  }
}

void add_inputs(Scope& scope, const Options& options) {
  // An input with an initializer is a constant.
  std::set<std::string_view> initialized;
  for (const proto::Tensor& tensor : scope.graph().initializers) initialized.insert(tensor.name);
  for (const proto::ValueInfo& input : scope.graph().inputs) {
    if (initialized.contains(input.name)) continue;
    const Port& port = scope.importer().module.inputs.emplace_back(input_port(input, options));
    scope.define(input.name, {scope.emitter().input(port.name, port.info)});
  }
}

void add_output(Scope& scope, std::string_view name, const Symbol& symbol) {
  if (symbol.items) unsupported("output \"{}\" is a sequence, and only tensors can be", name);
  if (symbol.value == Value::None) invalid("output \"{}\" has no value", name);
  ir::Module& module = scope.importer().module;
  scope.emitter().set_layer(std::string(name));
  const Term value = scope.plain(symbol);
  scope.define(name, {value});
  module.graph.outputs.push_back(value);
  module.outputs.push_back({std::string(name), value.info()});
}

}  // namespace

bool recognizes(std::span<const std::byte> bytes) {
  // The format has no magic number, but its first field is ir_version.
  constexpr std::byte kVersionTag{0x08};
  return !bytes.empty() && bytes[0] == kVersionTag;
}

ir::Module import_model(const FileBytes& file,
                        const std::optional<std::filesystem::path>& model_path,
                        const Options& options) {
  proto::Model model = proto::parse(file.bytes(), options.limits.nesting);
  arrange(model.graph);

  ir::Module module;
  ir::Emitter emit(module.graph, ref::evaluate, options.limits);
  Importer importer{module, emit, {file, model_path, options.limits}, options, all_lowerings()};
  for (proto::Function& function : model.functions) {
    arrange(function.body);
    for (const proto::Attribute& fallback : function.defaults) {
      if (fallback.graph) arrange(*fallback.graph);
    }
    importer.functions[{function.op, function.overload}] = &function;
  }

  Scope scope(importer, model.graph, model.opsets);
  add_inputs(scope, options);
  const std::vector<Symbol> outputs = scope.lower();
  for (size_t i = 0; i < outputs.size(); ++i) {
    add_output(scope, model.graph.outputs[i].name, outputs[i]);
  }
  drop_wide_weights(importer);
  read_metadata(model, module);
  return module;
}

std::vector<std::pair<std::string, std::string>> supported_operators() {
  std::vector<std::pair<std::string, std::string>> operators;
  for (const auto& [op, lowering] : all_lowerings()) {
    if (!lowering->becomes.empty()) operators.emplace_back(op, lowering->becomes);
  }
  std::ranges::sort(operators);
  return operators;
}

}  // namespace dunnock::onnx
