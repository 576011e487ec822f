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

Port declared_port(const proto::ValueInfo& declared, const TensorInfo& info) {
  return {.name = std::string(declared.name),
          .info = info,
          .declared_shape = declared.shape,
          .dimension_names = {declared.dimension_names.begin(), declared.dimension_names.end()}};
}

Port input_port(const proto::ValueInfo& input) {
  try {
    if (input.type == proto::ElementType::Undefined) {
      unsupported("only tensors of a declared type are implemented as inputs");
    }
    return declared_port(input, {exact_type(input.type), input.shape});
  } catch (const Error& error) {
    rethrow_within(text("input \"{}\"", input.name), error);
  }
}

/// One of a type that no input can have stays a constant.
void add_optional_input(const proto::ValueInfo& input, Metadata& metadata) {
  try {
    metadata.optional_inputs.push_back(input_port(input));
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::Unsupported) throw;
  }
}

void add_inputs(Scope& scope, const proto::Model& model, const Options& options) {
  // Before this version, every initializer had to be listed as an input.
  constexpr int64_t kFirstWithOptionalInputs = 4;
  ir::Module& module = scope.importer().module;
  std::set<std::string_view> constants;
  for (const proto::Tensor& tensor : model.graph.initializers) constants.insert(tensor.name);
  const bool has_optional = model.format_version >= kFirstWithOptionalInputs;
  for (const auto& given : options.input_shapes) {
    if (has_optional) constants.erase(given.first);
  }
  std::vector<std::string_view> names;
  for (const proto::ValueInfo& input : model.graph.inputs) {
    if (!constants.contains(input.name)) {
      module.inputs.push_back(input_port(input));
      names.push_back(input.name);
    } else if (has_optional) {
      add_optional_input(input, module.metadata);
    }
  }
  const std::vector<Shape> shapes = formats::chosen_shapes(module.inputs, options);
  for (size_t i = 0; i < names.size(); ++i) {
    Port& port = module.inputs[i];
    port.info.shape = shapes[i];
    scope.define(names[i], {scope.emitter().input(port.name, port.info)});
  }
}

void add_output(Scope& scope, const proto::ValueInfo& output, const Symbol& symbol) {
  const std::string_view name = output.name;
  if (symbol.items) unsupported("output \"{}\" is a sequence, and only tensors can be", name);
  if (symbol.value == Value::None) invalid("output \"{}\" has no value", name);
  ir::Module& module = scope.importer().module;
  scope.emitter().set_layer(std::string(name));
  const Term value = scope.plain(symbol);
  scope.define(name, {value});
  module.graph.outputs.push_back(value);
  module.outputs.push_back(declared_port(output, value.info()));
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
  add_inputs(scope, model, options);
  const std::vector<Symbol> outputs = scope.lower();
  for (size_t i = 0; i < outputs.size(); ++i) {
    add_output(scope, model.graph.outputs[i], outputs[i]);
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
