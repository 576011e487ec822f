// The operators whose outputs the graph works out, from their bodies, variables or registered code.

#include "ops/inference.hpp"

namespace dunnock::ops {
namespace {

[[noreturn]] Outputs left_to_graph(const Operator& op) {
  fail(ErrorKind::InvalidArgument, "{} has the outputs that its graph gives it", name_of(op));
}

}  // namespace

const Traits kIfTraits{
    .inputs = {data("condition")},
    .is_variadic = true,
    .category = Category::Control,
};

Outputs outputs_of(const op::If& op, const Call&) { return left_to_graph(op); }

const Traits kLoopTraits{
    .is_variadic = true,
    .category = Category::Control,
};

Outputs outputs_of(const op::Loop& op, const Call&) { return left_to_graph(op); }

const Traits kReadVariableTraits{.category = Category::Control};

Outputs outputs_of(const op::ReadVariable& op, const Call&) { return left_to_graph(op); }

const Traits kWriteVariableTraits{
    .inputs = {data("value")},
    .category = Category::Control,
};

Outputs outputs_of(const op::WriteVariable& op, const Call&) { return left_to_graph(op); }

const Traits kCustomTraits{
    .is_variadic = true,
    .rounds_freely = true,
};

Outputs outputs_of(const op::Custom& op, const Call&) { return left_to_graph(op); }

}  // namespace dunnock::ops
