#pragma once

// What the importers and the runtime share in dealing with users' operators.
//
// A Custom node with no refusal is one that a registered operator may run. One with a refusal only
// stands in for what an importer couldn't take.

#include "core/foreign.hpp"
#include "dunnock/custom.hpp"
#include "dunnock/options.hpp"
#include "graph/graph.hpp"

namespace dunnock::ir {

using CustomOperators = decltype(Options::custom_operators);

/// The refusal of a node that has no fault but that its inputs' types aren't known.
inline constexpr std::string_view kFollowsRefusal = "it follows an operator that is unsupported";

/// What such a node has for a back end, in NodeInfo.
inline constexpr std::string_view kUnknownBackend = "unknown";

/// Null if none is registered. Throws if the list holds a null, or holds this operator twice.
const CustomOperator* find_operator(const CustomOperators& operators, std::string_view name,
                                    std::string_view domain);

/// Calls into an operator. Whatever isn't a std::exception passes untouched, so that a binding's
/// interrupt reaches its caller.
template <typename Function>
auto call_operator(ErrorKind kind, const Function& function) {
  try {
    return function();
  } catch (const std::exception&) {
    rethrow_foreign("the custom operator", kind);
  }
}

/// With float32[...] for each output that isn't declared.
std::vector<TensorInfo> or_unknown(const std::vector<std::optional<TensorInfo>>& declared);

/// As CustomNode has them.
std::vector<TensorInfo> custom_inputs(const ops::Operands& inputs);

/// What the operator says of a node's outputs, once it is checked against the count, the types and
/// the quantisation that the model declares. Declared shapes are only hints.
std::vector<TensorInfo> infer_custom(const CustomOperator& custom, const op::Custom& op,
                                     const ops::Operands& inputs,
                                     const std::vector<std::optional<TensorInfo>>& declared);

}  // namespace dunnock::ir
