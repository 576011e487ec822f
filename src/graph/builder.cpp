#include "dunnock/builder.hpp"

#include <algorithm>

#include "core/bools.hpp"
#include "core/errors.hpp"
#include "core/internals.hpp"
#include "core/types.hpp"
#include "graph/emitter.hpp"
#include "graph/module.hpp"
#include "graph/recurrent.hpp"
#include "graph/switches.hpp"

namespace dunnock {
namespace {

/// For ports and variables.
template <typename Named>
void require_new_name(const std::vector<Named>& list, const std::string& name,
                      std::string_view what) {
  if (name.empty()) fail(ErrorKind::InvalidArgument, "{} needs a name", what);
  if (std::ranges::count(list, name, &Named::name) != 0) {
    fail(ErrorKind::InvalidArgument, "there is already {} named \"{}\"", what, name);
  }
}

const ir::Variable& variable_of(const ir::Module& module, int variable) {
  if (variable < 0 || variable >= std::ssize(module.variables)) {
    fail(ErrorKind::InvalidArgument, "there is no variable {}, as {} are declared", variable,
         module.variables.size());
  }
  return module.variables[variable];
}

Tensor checked_copy(const TensorView& tensor) {
  if (has_faulty_bools(tensor)) fail(ErrorKind::InvalidArgument, "a bool is neither 0 nor 1");
  return Tensor(tensor);
}

}  // namespace

struct Builder::State {
  ir::Module module;
  ir::Emitter emit{module.graph};
};

Builder::Builder() : state_(std::make_unique<State>()) {}
Builder::Builder(Builder&& other) noexcept = default;
Builder& Builder::operator=(Builder&& other) noexcept = default;
Builder::~Builder() = default;

Value Builder::input(const std::string& name, const TensorInfo& info) {
  require_new_name(state_->module.inputs, name, "an input");
  const Value value = state_->emit.input(name, info);
  state_->module.inputs.push_back({name, info});
  return value;
}

void Builder::output(const std::string& name, Value value) {
  require_new_name(state_->module.outputs, name, "an output");
  state_->module.outputs.push_back({name, info(value)});
  state_->module.graph.outputs.push_back(value);
}

Value Builder::constant(const TensorView& tensor, const Quantization& quantization) {
  return state_->emit.constant(checked_copy(tensor), quantization);
}

Value Builder::integers(const std::vector<int64_t>& values) {
  return state_->emit.integers(values);
}

Value Builder::add(const Operator& op, const std::vector<Value>& inputs,
                   const NodeOptions& options) {
  return add_all(op, inputs, options).front();
}

std::vector<Value> Builder::add_all(const Operator& op, const std::vector<Value>& inputs,
                                    const NodeOptions& options) {
  if (ops::is_control(op)) {
    fail(ErrorKind::InvalidArgument, "{} is added by add_if, add_loop, read or write",
         ops::name_of(op));
  }
  ir::Node node{options.name, op, inputs};
  if (node.as<op::Custom>() == nullptr) {
    if (!options.results.empty()) {
      fail(ErrorKind::InvalidArgument, "{} takes `result`, not `results`", describe(node));
    }
    return state_->emit.add_node(std::move(node), options.result ? &*options.result : nullptr);
  }
  if (options.result.has_value() != options.results.empty()) {
    fail(ErrorKind::InvalidArgument,
         "{} needs its result's type and shape, in one of `result` and `results`", describe(node));
  }
  for (const Value input : inputs) {
    if (input != Value::None) std::ignore = info(input);
  }
  return state_->emit.add_declared(std::move(node),
                                   options.result ? std::vector{*options.result} : options.results);
}

RecurrentOutputs Builder::add(const Lstm& layer) { return ir::lower(state_->emit, layer); }
RecurrentOutputs Builder::add(const Gru& layer) { return ir::lower(state_->emit, layer); }
RecurrentOutputs Builder::add(const Rnn& layer) { return ir::lower(state_->emit, layer); }

std::vector<Value> Builder::add_if(Value condition,
                                   const std::function<std::vector<Value>()>& if_true,
                                   const std::function<std::vector<Value>()>& if_false) {
  return state_->emit.add_if(condition, if_true, if_false);
}

std::vector<Value> Builder::add_loop(const LoopInputs& inputs,
                                     const std::function<TripResult(const Trip&)>& body) {
  return state_->emit.add_loop(inputs, body);
}

Branches Builder::add_switch(Value value, Value predicate) {
  return ir::add_switch(state_->emit, value, predicate);
}

Value Builder::add_merge(Value first, Value second) {
  return ir::add_merge(state_->emit, first, second);
}

int Builder::variable(const std::string& name, const TensorView& initial,
                      const Quantization& quantization) {
  std::vector<ir::Variable>& variables = state_->module.variables;
  require_new_name(variables, name, "a variable");
  const TensorInfo info{initial.type(), initial.shape(), quantization};
  validate_quantization(info);
  variables.push_back({name, info, checked_copy(initial)});
  return static_cast<int>(variables.size()) - 1;
}

Value Builder::read(int variable) {
  const ir::Variable& declared = variable_of(state_->module, variable);
  return state_->emit.add_declared({declared.name, op::ReadVariable{variable}}, {declared.info})[0];
}

void Builder::write(int variable, Value value) {
  const ir::Variable& declared = variable_of(state_->module, variable);
  const TensorInfo given = info(value);
  if (!same_encoding(given, declared.info) || !compatible(given.shape, declared.info.shape)) {
    invalid("variable \"{}\" holds {}, with one quantisation, but is given {}", declared.name,
            to_string(declared.info), to_string(given));
  }
  state_->emit.add_node({declared.name, op::WriteVariable{variable}, {value}});
}

TensorInfo Builder::info(Value value) const { return state_->emit.info(value); }

Network Builder::build() const {
  auto module = std::make_shared<ir::Module>(state_->module);
  if (module->outputs.empty()) invalid("a network needs at least one output");
  try {
    ir::verify(module->graph);
  } catch (const Error& error) {
    rethrow_within("a value may have been used outside the branch or the loop that made it", error);
  }
  ir::lower_switches(module->graph);
  return Internals::wrap<Network>(std::shared_ptr<const ir::Module>(std::move(module)));
}

}  // namespace dunnock
