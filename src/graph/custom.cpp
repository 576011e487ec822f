#include "graph/custom.hpp"

#include <algorithm>

#include "core/errors.hpp"
#include "core/types.hpp"

namespace dunnock::ir {
namespace {

void check_output(size_t index, const TensorInfo& given,
                  const std::optional<TensorInfo>& declared) {
  const bool is_sound =
      given.type <= DataType::Bool &&
      std::ranges::all_of(given.shape, [](auto size) { return size >= kDynamic; });
  if (!is_sound) invalid("the custom operator gives output {} an impossible type or shape", index);
  validate_quantization(given);
  if (!declared || same_encoding(given, *declared)) return;
  if (given.type == declared->type) {
    invalid("the custom operator gives output {} another quantisation than the model's", index);
  }
  invalid("the custom operator gives {} as output {}, but the model has {}", to_string(given),
          index, to_string(*declared));
}

}  // namespace

const CustomOperator* find_operator(const CustomOperators& operators, std::string_view name,
                                    std::string_view domain) {
  const CustomOperator* found = nullptr;
  for (const auto& custom : operators) {
    if (!custom) fail(ErrorKind::InvalidArgument, "one of the custom operators is null");
    if (custom->name() != name || custom->domain() != domain) continue;
    if (found != nullptr) {
      fail(ErrorKind::InvalidArgument, "the custom operator \"{}\" is registered twice", name);
    }
    found = custom.get();
  }
  return found;
}

std::vector<TensorInfo> or_unknown(const std::vector<std::optional<TensorInfo>>& declared) {
  std::vector<TensorInfo> infos(declared.size());
  for (size_t i = 0; i < infos.size(); ++i) {
    infos[i] = declared[i].value_or(TensorInfo{DataType::Float32, Shape::unranked()});
  }
  return infos;
}

std::vector<TensorInfo> custom_inputs(const ops::Operands& inputs) {
  std::vector<TensorInfo> infos;
  for (const ops::Operand& input : inputs) {
    infos.push_back(input ? *input.info : TensorInfo{DataType::Float32, {0}});
  }
  return infos;
}

std::vector<TensorInfo> infer_custom(const CustomOperator& custom, const op::Custom& op,
                                     const ops::Operands& inputs,
                                     const std::vector<std::optional<TensorInfo>>& declared) {
  if (declared.empty()) unsupported("a custom operator needs at least one output");
  const std::vector<TensorInfo> told = or_unknown(declared);
  std::vector<TensorInfo> outputs = call_operator(ErrorKind::InvalidModel, [&] {
    return custom.infer({op, custom_inputs(inputs), told});
  });
  if (outputs.size() != declared.size()) {
    invalid("the custom operator gives {} outputs, but the node has {}", outputs.size(),
            declared.size());
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (!is_quantized(outputs[i]) && outputs[i].type == told[i].type) {
      outputs[i].quantization = told[i].quantization;
    }
    check_output(i, outputs[i], declared[i]);
  }
  return outputs;
}

}  // namespace dunnock::ir
