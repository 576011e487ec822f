// Nodes that a user's operator runs.

#include "graph/custom.hpp"

#include <algorithm>

#include "core/errors.hpp"
#include "formats/onnx/scope.hpp"

namespace dunnock::onnx {
namespace {

op::Attribute attribute_of(std::string_view name, const proto::Attribute& attribute,
                           const TensorReader& tensors) {
  using enum proto::AttributeType;
  const auto named = [&](auto value) { return op::Attribute{std::string(name), std::move(value)}; };
  // Writers may leave out a value that is zero or empty.
  const auto single = [&]<typename T>(const std::vector<T>& list) {
    return named(list.empty() ? T{} : list.back());
  };
  const std::vector<std::string> strings(attribute.strings.begin(), attribute.strings.end());
  switch (attribute.type) {
    case Float: return single(attribute.floats);
    case Int: return single(attribute.integers);
    case String: return single(strings);
    case Floats: return named(attribute.floats);
    case Ints: return named(attribute.integers);
    case Strings: return named(strings);
    default: break;
  }
  if (!attribute.tensor) {
    unsupported("attribute \"{}\" is of a kind that a custom operator can't be given", name);
  }
  return named(tensors.read(*attribute.tensor));
}

}  // namespace

op::Custom Scope::custom_named(const proto::Node& node) {
  return {.name = node.op.substr(node.domain.empty() ? 0 : node.domain.size() + 1),
          .domain = std::string(node.domain)};
}

const CustomOperator* Scope::registered(const proto::Node& node) const {
  const op::Custom custom = custom_named(node);
  return ir::find_operator(importer_.options.custom_operators, custom.name, custom.domain);
}

std::vector<std::optional<TensorInfo>> Scope::declared_outputs(const proto::Node& node) const {
  std::vector<std::optional<TensorInfo>> infos(node.outputs.size());
  for (size_t i = 0; i < infos.size(); ++i) {
    const auto declared = graph_.declared.find(node.outputs[i]);
    if (declared == graph_.declared.end() || !has_holding_type(declared->second.type)) continue;
    infos[i] = TensorInfo{holding_type(declared->second.type), declared->second.shape};
  }
  return infos;
}

std::vector<Symbol> Scope::add_custom(const proto::Node& node, const std::vector<Symbol>& inputs) {
  const CustomOperator* custom = registered(node);
  const std::vector<std::optional<TensorInfo>> declared = declared_outputs(node);
  const bool is_declared = !declared.empty() && std::ranges::all_of(declared, [](const auto& info) {
    return info.has_value();
  });
  const bool follows = std::ranges::any_of(inputs, &Symbol::is_unknown);
  if (custom == nullptr && (node.domain.empty() || !is_declared || follows)) {
    return refuse(node, inputs,
                  "this ONNX operator isn't implemented; a program can give it to Model::load or "
                  "Network::load in Options::custom_operators");
  }
  if (follows) return refuse(node, inputs, {});

  op::Custom op = custom_named(node);
  for (const auto& [name, attribute] : attributes_of(node)) {
    op.attributes.push_back(attribute_of(name, *attribute, importer_.tensors));
  }
  for (const std::string_view name : node.outputs) {
    const auto found = graph_.declared.find(name);
    if (found == graph_.declared.end() || found->second.type == proto::ElementType::Undefined) {
      continue;
    }
    std::ignore = exact_type(found->second.type);
  }
  ir::Node made{.op = op};
  for (const Symbol& input : inputs) {
    if (input.narrow_type != proto::ElementType::Undefined) {
      std::ignore = exact_type(input.narrow_type);
    }
    made.inputs.push_back(plain(input));
  }
  const std::vector<TensorInfo> infos =
      custom == nullptr ? ir::or_unknown(declared)
                        : ir::infer_custom(*custom, op, emitter().graph().operands(made), declared);
  std::vector<Symbol> outputs;
  for (const Value value : emitter().add_declared(std::move(made), infos)) {
    outputs.push_back({value});
  }
  return outputs;
}

}  // namespace dunnock::onnx
