#include "runtime/session_state.hpp"

#include <algorithm>

#include "core/bools.hpp"
#include "core/internals.hpp"
#include "core/memory_account.hpp"
#include "core/operation_meter.hpp"
#include "core/stopping.hpp"
#include "core/types.hpp"
#include "runtime/context.hpp"
#include "runtime/prefetch.hpp"

namespace dunnock::runtime {
namespace {

Slot slot_of(const TensorView& tensor) { return {tensor.shape(), tensor.bytes().data()}; }

size_t find_port(const std::vector<Port>& ports, std::string_view name, std::string_view kind) {
  auto found = std::ranges::find(ports, name, &Port::name);
  if (found == ports.end()) found = std::ranges::find(ports, name, &Port::alias);
  if (found != ports.end() && !name.empty()) return found - ports.begin();
  std::string names;
  for (const Port& port : ports) names += text("{}\"{}\"", names.empty() ? "" : ", ", port.name);
  fail(ErrorKind::InvalidInput, "the model has no {} \"{}\"; it has {}", kind, name,
       names.empty() ? "none" : names);
}

/// Gives named tensors their ports, and the others the remaining ports that `takes_unnamed`.
template <typename View, typename Predicate>
void match_ports(std::span<const Binding<View>> bindings, const std::vector<Port>& ports,
                 std::string_view kind, const Predicate& takes_unnamed,
                 std::vector<const View*>& given) {
  given.assign(ports.size(), nullptr);
  for (const Binding<View>& binding : bindings) {
    if (binding.name.empty()) continue;
    const View*& place = given[find_port(ports, binding.name, kind)];
    if (place != nullptr) {
      fail(ErrorKind::InvalidInput, "{} \"{}\" is given twice", kind, binding.name);
    }
    place = &binding.tensor;
  }
  size_t next = 0;
  for (const Binding<View>& binding : bindings) {
    if (!binding.name.empty()) continue;
    while (next < ports.size() && (given[next] != nullptr || !takes_unnamed(next))) ++next;
    if (next == ports.size()) {
      fail(ErrorKind::InvalidInput, "{} {}s are given, but the model has {}", bindings.size(), kind,
           ports.size());
    }
    given[next] = &binding.tensor;
  }
}

void require_fit(std::string_view kind, std::string_view name, DataType type, const Shape& shape,
                 DataType found_type, const Shape& found_shape) {
  if (found_type != type || !compatible(found_shape, shape)) {
    fail(ErrorKind::InvalidInput, "{} \"{}\" must be {}{}, but is {}{}", kind, name,
         to_string(type), to_string(shape), to_string(found_type), to_string(found_shape));
  }
}

/// For a tensor that is read.
void require_values(std::string_view kind, std::string_view name, const TensorInfo& info,
                    const TensorView& tensor) {
  require_fit(kind, name, info.type, info.shape, tensor.type(), tensor.shape());
  if (has_faulty_bools(tensor)) {
    fail(ErrorKind::InvalidInput, "{} \"{}\" has a bool that is neither 0 nor 1", kind, name);
  }
}

bool overlap(const TensorView& one, const TensorView& other) {
  const auto end = [](const TensorView& tensor) { return std::to_address(tensor.bytes().end()); };
  return std::max(one.bytes().data(), other.bytes().data()) < std::min(end(one), end(other));
}

class NewTensors final : public Destinations {
 public:
  /// With no names, all the outputs are wanted.
  NewTensors(const std::vector<Port>& ports, const std::vector<std::string>& names,
             MemoryAccount& account)
      : ports_(ports), account_(account), places_(ports.size()) {
    const size_t count = names.empty() ? ports.size() : names.size();
    tensors_.reserve(count);
    for (size_t index = 0; index < count; ++index) {
      const bool is_in_order =
          names.empty() || (index < ports.size() && ports[index].name == names[index]);
      const size_t output = is_in_order ? index : find_port(ports, names[index], "output");
      if (wants(output)) repeats_.emplace_back(index, places_[output].index);
      if (!wants(output)) places_[output].index = static_cast<int>(index);
      tensors_.push_back({ports[output].name, {}, ports[output].alias});
    }
  }

  [[nodiscard]] bool wants(size_t output) const { return places_[output].index >= 0; }

  void* find(size_t output, const Shape& shape) override {
    if (!wants(output)) return nullptr;
    const MemoryScope scope(&account_);
    Place& place = places_[output];
    Tensor& tensor = tensors_[place.index].tensor;
    if (!place.is_made) tensor = uninitialized_tensor(ports_[output].info.type, shape);
    place.is_made = true;
    return tensor.mutable_bytes().data();
  }

  Tensors take() {
    for (const auto& [again, first] : repeats_) tensors_[again].tensor = tensors_[first].tensor;
    return Tensors(std::move(tensors_));
  }

 private:
  /// Where an output is in `tensors_`.
  struct Place {
    int index = -1;
    bool is_made = false;
  };

  const std::vector<Port>& ports_;
  MemoryAccount& account_;
  std::vector<NamedTensor> tensors_;
  std::vector<Place> places_;
  std::vector<std::pair<size_t, int>> repeats_;
};

class CallerBuffers final : public Destinations {
 public:
  CallerBuffers(const std::vector<Port>& ports, std::span<const MutableTensorView* const> given)
      : ports_(ports), given_(given) {}

  void* find(size_t output, const Shape& shape) override {
    if (given_[output] == nullptr) return nullptr;
    require_fit("the buffer for output", ports_[output].name, ports_[output].info.type, shape,
                given_[output]->type(), given_[output]->shape());
    return given_[output]->mutable_bytes().data();
  }

 private:
  const std::vector<Port>& ports_;
  std::span<const MutableTensorView* const> given_;
};

}  // namespace

void require_no_chosen_outputs(const RunOptions& options, std::string_view taker) {
  if (options.outputs.empty()) return;
  fail(ErrorKind::InvalidArgument, "{} chooses its own outputs, so leave RunOptions::outputs empty",
       taker);
}

SessionState::SessionState(std::shared_ptr<const CompiledModel> model)
    : model_(std::move(model)),
      module_(model_->module),
      account_(std::make_shared<MemoryAccount>(Internals::state(model_->context).allocator,
                                               model_->limits.total_bytes)),
      results_account_(
          std::make_shared<MemoryAccount>(Internals::state(model_->context).allocator)),
      executors_(std::in_place, model_->program),
      variables_(module_.variables.size()),
      tie_of_(module_.inputs.size(), kNotTied),
      wanted_(module_.outputs.size()) {
  call([&] { reset(); });
}

SessionState::~SessionState() {
  if (has_queue()) queue_->wait();
}

bool SessionState::has_queue() {
  if (queue_ && queue_->is_inherited()) std::ignore = queue_.release();
  return queue_ != nullptr;
}

void SessionState::enqueue(std::function<void()> job) {
  if (!has_queue()) queue_ = std::make_unique<RunQueue>();
  queue_->push(std::move(job));
}

Tensors SessionState::run(std::span<const Input> inputs, const RunOptions& options) {
  NewTensors outputs(module_.outputs, options.outputs, *results_account_);
  const bool chooses = !options.outputs.empty();
  for (size_t index = 0; chooses && index < wanted_.size(); ++index) {
    wanted_[index] = outputs.wants(index);
  }
  execute(chooses, match_inputs(inputs), outputs, options, {});
  return outputs.take();
}

void SessionState::run_into(std::span<const Input> inputs, std::span<const Output> outputs,
                            const RunOptions& options) {
  require_no_chosen_outputs(options, "run_into, by its buffers,");
  match_ports(
      outputs, module_.outputs, "output", [](size_t) { return true; }, given_outputs_);
  for (size_t index = 0; index < given_outputs_.size(); ++index) {
    const TensorView* buffer = given_outputs_[index];
    const auto clashes = [&](const auto& other) {
      return &other.tensor != buffer && overlap(*buffer, other.tensor);
    };
    if (buffer == nullptr) continue;
    if (std::ranges::any_of(inputs, clashes) || std::ranges::any_of(outputs, clashes)) {
      fail(ErrorKind::InvalidInput,
           "the buffer for output \"{}\" shares memory with an input or another output",
           module_.outputs[index].name);
    }
  }
  CallerBuffers buffers(module_.outputs, given_outputs_);
  const bool chooses = outputs.size() < wanted_.size();
  for (size_t index = 0; chooses && index < wanted_.size(); ++index) {
    wanted_[index] = given_outputs_[index] != nullptr;
  }
  execute(chooses, match_inputs(inputs), buffers, options, {});
}

Executor& SessionState::executor_for_wanted() {
  for (const Tie& tie : ties_) wanted_[tie.output] = true;
  return executors_->for_outputs(wanted_);
}

std::span<const TensorView* const> SessionState::match_inputs(std::span<const Input> inputs) {
  match_ports(
      inputs, module_.inputs, "input", [&](size_t input) { return tie_of_[input] == kNotTied; },
      given_inputs_);
  return given_inputs_;
}

void SessionState::bind_inputs(Executor& executor, std::span<const TensorView* const> inputs) {
  for (const Port& port : module_.inputs) prefetch(port.info.type, port.info.shape);
  for (size_t index = 0; index < inputs.size(); ++index) {
    const Port& port = module_.inputs[index];
    if (inputs[index] != nullptr) {
      require_values("input", port.name, port.info, *inputs[index]);
      executor.set_input(index, slot_of(*inputs[index]));
    } else if (tie_of_[index] != kNotTied) {
      require_fit("input", port.name, port.info.type, port.info.shape, port.info.type,
                  tied(index).shape());
      executor.set_input(index, tied(index).slot());
    } else {
      fail(ErrorKind::InvalidInput, "input \"{}\", {}, is missing", port.name,
           to_string(port.info));
    }
  }
}

void SessionState::leave_backend(const BackendFailure& failure) {
  auto others = fall_back(fallback_ ? *fallback_ : *model_, failure);
  // A tensor that doesn't grow in place suits any program, should one of these throw.
  for (Tie& tie : ties_) tie.value.set_grows(false);
  executors_.emplace(others->program);
  fallback_ = std::move(others);
  for (Tie& tie : ties_) tie.value.set_grows(executors_->whole().can_grow(tie.input, tie.output));
}

void SessionState::execute(bool chooses, std::span<const TensorView* const> inputs,
                           Destinations& destinations, const RunOptions& options,
                           const LastRows& last_rows) {
  while (true) {
    try {
      return try_to_execute(chooses ? executor_for_wanted() : executors_->whole(), inputs,
                            destinations, options, last_rows);
    } catch (const BackendFailure& failure) {
      leave_backend(failure);
    }
  }
}

void SessionState::try_to_execute(Executor& executor, std::span<const TensorView* const> inputs,
                                  Destinations& destinations, const RunOptions& options,
                                  const LastRows& last_rows) {
  bind_inputs(executor, inputs);
  ThreadPool& pool = Internals::state(model_->context).pool;
  Watcher watcher(options, observer ? pool.threads() : 0);
  watcher.check();
  TaskWatcher* const of_tasks = watcher.is_needed() ? &watcher : nullptr;
  const StopScope scope(of_tasks);
  const OperationMeter meter(model_->limits.operations);
  Team team(pool, of_tasks);
  for (StoredVariable& variable : variables_) variable.is_written = false;
  RunContext run{team,       watcher,  pool.threads(), model_->limits, module_.variables,
                 variables_, observer, runs_++};
  try {
    executor.run(run, &destinations, last_rows);
    for (size_t index = 0; index < module_.outputs.size(); ++index) {
      const Slot& output = executor.output(index);
      void* destination = destinations.find(index, output.shape);
      if (destination == nullptr || destination == output.data) continue;
      copy_elements(destination, module_.outputs[index].info.type, output);
    }
    for (Tie& tie : ties_) tie.value.stage(executor.output(tie.output));
  } catch (...) {
    for (Tie& tie : ties_) tie.value.roll_back();
    throw;
  }
  planning_ = run.planning;
  for (Tie& tie : ties_) tie.value.commit();
  for (StoredVariable& variable : variables_) {
    if (variable.is_written) std::swap(variable.committed, variable.written);
  }
}

void SessionState::tie(std::string_view output, std::string_view input, const TensorView* initial) {
  const size_t from = find_port(module_.outputs, output, "output");
  tie(from, find_port(module_.inputs, input, "input"), initial);
}

void SessionState::tie(size_t output, size_t input, const TensorView* initial) {
  const Port& from = module_.outputs[output];
  const Port& to = module_.inputs[input];
  if (!same_encoding(from.info, to.info) || !compatible(from.info.shape, to.info.shape)) {
    fail(ErrorKind::InvalidArgument,
         "output \"{}\", {}, doesn't have the type, shape and quantisation of input \"{}\", {}",
         from.name, to_string(from.info), to.name, to_string(to.info));
  }
  Tensor first;
  if (initial != nullptr) {
    require_values("input", to.name, to.info, *initial);
    first = Tensor(*initial);
  } else {
    TensorInfo info = to.info;
    if (!info.shape.is_static()) info.shape = to.default_shape;
    if (!info.shape.is_static()) {
      fail(ErrorKind::InvalidArgument, "input \"{}\" is {}, so tying it needs a first value",
           to.name, to_string(to.info));
    }
    first = zero_tensor(info);
  }
  const bool grows = executors_->whole().can_grow(input, output);
  if (grows) {
    // Each step reads all of the caches, which is a sixth faster from huge pages.
    account_->open_heap();
    account_->settle_heap();
  }
  Tie tie{output, input, {std::move(first), grows}};
  if (tie_of_[input] != kNotTied) ties_.erase(ties_.begin() + tie_of_[input]);
  ties_.push_back(std::move(tie));
  for (int place = 0; place < std::ssize(ties_); ++place) tie_of_[ties_[place].input] = place;
}

Tensors SessionState::state() {
  const MemoryScope scope(results_account_.get());
  std::vector<NamedTensor> tensors;
  for (size_t index = 0; index < variables_.size(); ++index) {
    const ir::Variable& declared = module_.variables[index];
    const StoredTensor& stored = variables_[index].committed;
    if (!stored.has_value()) continue;
    tensors.push_back({declared.name, copy_of(declared.info.type, stored.slot())});
  }
  for (Tie& tie : ties_) {
    const Port& port = module_.inputs[tie.input];
    tensors.push_back({port.name, copy_of(port.info.type, tie.value.slot())});
  }
  return Tensors(std::move(tensors));
}

void SessionState::restore(const Tensors& state) {
  struct StatePart {
    const std::string& name;
    const TensorInfo& info;
    StoredTensor* variable;
    TiedTensor* tied;
    const Tensor* given = nullptr;
  };
  std::vector<StatePart> parts;
  for (size_t index = 0; index < variables_.size(); ++index) {
    parts.push_back({module_.variables[index].name, module_.variables[index].info,
                     &variables_[index].committed, nullptr});
  }
  for (Tie& tie : ties_) {
    parts.push_back(
        {module_.inputs[tie.input].name, module_.inputs[tie.input].info, nullptr, &tie.value});
  }
  // All are checked before any is set. Parts that share a name take its tensors in order.
  for (const NamedTensor& named : state) {
    const auto part = std::ranges::find_if(parts, [&](const StatePart& each) {
      return each.name == named.name && each.given == nullptr;
    });
    if (part == parts.end()) {
      fail(ErrorKind::InvalidInput, "the session has no state \"{}\"", named.name);
    }
    require_values("state", named.name, part->info, named.tensor);
    part->given = &named.tensor;
  }
  for (const StatePart& part : parts) {
    if (part.given == nullptr) continue;
    if (part.tied != nullptr) {
      part.tied->assign(*part.given);
    } else {
      part.variable->assign(part.info.type, slot_of(*part.given));
    }
  }
}

void SessionState::reset() {
  for (size_t index = 0; index < variables_.size(); ++index) {
    if (const std::optional<Tensor>& initial = module_.variables[index].initial) {
      variables_[index].committed.assign(initial->type(), slot_of(*initial));
    } else {
      variables_[index] = {};
    }
  }
  for (Tie& tie : ties_) tie.value.reset();
}

}  // namespace dunnock::runtime
