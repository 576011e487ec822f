#include "quantizing/runner.hpp"

#include <algorithm>

#include "core/elements.hpp"
#include "core/float_mode.hpp"
#include "core/internals.hpp"
#include "core/memory.hpp"
#include "explain/timing.hpp"
#include "runtime/loader.hpp"

namespace dunnock::quantizing {

Model Job::load(ir::Module made) const {
  return Internals::wrap<Model>(runtime::Loader(options).compile(std::move(made)));
}

Runner::Runner(const Job& job, const Model& model) : job_(job) {
  if (job.is_language_model) {
    decoder_.emplace(model, generation::Names());
  } else {
    session_ = model.session();
  }
}

std::vector<Tensor> Runner::run(std::span<const Input> inputs, bool is_first, bool all_logits) {
  if (decoder_) {
    const std::vector<int64_t> ids = read_integers(inputs[0].tensor);
    decoder_->reset();
    decoder_->run(ids, 0, all_logits ? std::ssize(ids) : 1, {});
    return {{decoder_->logits(), nullptr}};
  }
  if (is_first) {
    session_->reset();
    for (const auto& [output, input] : job_.settings.ties) {
      const auto given = std::ranges::find(inputs, input, &Input::name);
      if (given == inputs.end()) {
        session_->tie(output, input);
      } else {
        session_->tie(output, input, given->tensor);
      }
    }
  }
  std::vector<Tensor> outputs;
  for (const NamedTensor& output : session_->run(inputs)) outputs.push_back(output.tensor);
  return outputs;
}

double Runner::milliseconds_after(std::span<const Input> inputs) {
  // The step has only a little in the cache, whatever the sample's length.
  const int64_t id = decoder_ ? read_integers(inputs[0].tensor)[0] : 0;
  if (decoder_) {
    decoder_->reset();
    decoder_->run({&id, 1}, 0, 0, {});
  }
  const explain::Clock::time_point start = explain::Clock::now();
  if (decoder_) {
    decoder_->run({&id, 1}, 1, 1, {});
  } else {
    session_->run(inputs);
  }
  return explain::milliseconds(explain::Clock::now() - start);
}

Samples part_of(const Samples& samples, size_t count, std::function<size_t(size_t)> original) {
  return {count, [read = samples.read, original = std::move(original)](
                     size_t index, const Samples::Run& run) { read(original(index), run); }};
}

void for_each_run(const Job& job, std::string_view stage, const Samples& samples,
                  const std::function<void(std::span<const Input>, bool)>& function) {
  for (size_t index = 0; index < samples.count; ++index) {
    if (!stage.empty()) job.tell(stage, index, samples.count);
    bool is_first = true;
    samples.read(index, [&](std::span<const Input> inputs) {
      const FloatMode mode;
      function(inputs, std::exchange(is_first, false));
    });
  }
  if (!stage.empty()) job.tell(stage, samples.count, samples.count);
}

}  // namespace dunnock::quantizing
