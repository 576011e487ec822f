// If, whose branches may give sequences as well as tensors.

#include "formats/onnx/families.hpp"

namespace dunnock::onnx {
namespace {

/// Values like these, whose making fails the run.
std::vector<Value> never_made(Term condition, const std::vector<Value>& like) {
  const Term outside = condition.reshape({}).cast(DataType::Int64) + 1;
  std::vector<Value> values;
  for (const Value value : like) {
    const Term model = condition.with(value);
    Integers sizes;
    for (const int64_t size : model.shape()) sizes.push_back(size == kDynamic ? 1 : size);
    const Term element = model.scalar(0).reshape({1}).gather(outside);
    values.push_back(element.broadcast_to(model.list(sizes)));
  }
  return values;
}

/// Passes what an If's branches give out of them as tensors, of which a sequence is two.
class BranchOutputs {
 public:
  explicit BranchOutputs(SourceLayer& layer) : layer_(layer) {}

  std::vector<Value> from_branch(const std::vector<Symbol>& made) {
    if (outputs_.empty()) {
      for (const Symbol& symbol : made) {
        outputs_.push_back({symbol.items.has_value(), symbol.narrow_type});
      }
    }
    if (made.size() != outputs_.size()) {
      invalid("its branches give {} and {} outputs", outputs_.size(), made.size());
    }
    std::vector<Value> values;
    for (size_t i = 0; i < made.size(); ++i) {
      const std::optional<Items>& items = made[i].items;
      if (items.has_value() != outputs_[i].is_sequence) {
        invalid("output {} is a sequence in only one branch", i);
      }
      if (!items) {
        values.push_back(made[i].value);
        continue;
      }
      outputs_[i].item = either_item(outputs_[i].item, item_info(layer_, *items));
      const Packed packed = pack(layer_, *items);
      values.insert(values.end(), {packed.elements, packed.table});
    }
    return values;
  }

  void output(const std::vector<Value>& values) const {
    auto next = values.begin();
    for (size_t i = 0; i < outputs_.size(); ++i) {
      const Value first = *next++;
      const auto& [is_sequence, narrow_type, item] = outputs_[i];
      if (!is_sequence) {
        layer_.output_symbol({.value = first, .narrow_type = narrow_type}, i);
        continue;
      }
      const Packed packed{first, *next++, item ? item->shape : Shape::unranked()};
      layer_.output_symbol({.items = item ? Items(packed) : Listed{layer_.term(first).type()}}, i);
    }
  }

 private:
  struct Output {
    bool is_sequence = false;
    proto::ElementType narrow_type = proto::ElementType::Undefined;
    std::optional<TensorInfo> item{};
  };

  SourceLayer& layer_;
  std::vector<Output> outputs_;
};

/// With a constant condition only one branch is lowered, and its outputs are the layer's.
void take_branch(SourceLayer& layer, Term condition) {
  const auto take = [&](std::string_view name) {
    return [&layer, &branch = layer.graph(name)] {
      layer.output_symbols(layer.scope().lower_body(branch, {}));
      return std::vector<Value>();
    };
  };
  layer.emitter().add_if(condition, take("then_branch"), take("else_branch"));
}

/// Exporters write branches that only suit shapes that never come to them, so a branch that can't
/// be lowered fails the run that takes it, rather than the load.
void if_else(SourceLayer& layer) {
  ir::Emitter& emit = layer.emitter();
  const Term condition = layer.input(0);
  if (condition.constant()) return take_branch(layer, condition);
  const proto::Graph& if_true = layer.graph("then_branch");
  const proto::Graph& if_false = layer.graph("else_branch");
  BranchOutputs outputs(layer);
  std::vector<Value> made;
  const auto lower = [&](const proto::Graph& branch) {
    return made = outputs.from_branch(layer.scope().lower_body(branch, {}));
  };
  std::string failure;
  const auto try_to_lower = [&](const proto::Graph& branch) {
    try {
      lower(branch);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::InvalidModel) throw;
      failure = error.what();
      emit.graph().nodes.clear();
    }
    return failure.empty();
  };
  const auto fail_the_run = [&] {
    emit.set_layer(text("{} takes a branch that can't run: {}", layer.name(), failure));
    return never_made(condition, made);
  };

  bool true_fails = false;
  try {
    outputs.output(emit.add_if(
        condition,
        [&] {
          true_fails = !try_to_lower(if_true);
          if (true_fails) throw Error(ErrorKind::InvalidModel, failure);
          return made;
        },
        [&] { return try_to_lower(if_false) ? made : fail_the_run(); }));
    return;
  } catch (const Error&) {
    if (!true_fails) throw;
  }
  // The branch that works comes first, as the other takes its outputs' types from it.
  emit.set_layer(std::string(layer.name()));
  outputs.output(emit.add_if(
      condition.unary(op::UnaryKind::Not), [&] { return lower(if_false); }, fail_the_run));
}

constexpr Lowering kBranchLowerings[] = {
    {"If", if_else, "If"},
};

}  // namespace

Family branch_family() { return kBranchLowerings; }

}  // namespace dunnock::onnx
