#include "commands/nan_watch.hpp"

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "commands/loading.hpp"
#include "io/console.hpp"

namespace dunnock::cli {

void NanWatch::before_run(const Session& session) {
  if (!sources_) state_ = session.state();
}

void NanWatch::after_run(const Inputs& inputs, const std::vector<bool>& tied,
                         const std::vector<Tensor>& reals) {
  const auto has_nan = [](const Tensor& output) {
    return std::ranges::any_of(output.values<double>(), [](double x) { return std::isnan(x); });
  };
  if (sources_ || std::ranges::none_of(reals, has_nan)) return;
  sources_.emplace();
  // The model has to be read again, which a pipe doesn't allow.
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(arguments_.model, ignored)) return;
  try {
    sources_ = trace(inputs, tied);
  } catch (const Error& error) {
    note(fmt::format("Warning: a NaN can't be traced: {}", error.what()));
  }
}

std::vector<std::string> NanWatch::trace(const Inputs& inputs, const std::vector<bool>& tied) {
  if (!tracer_) {
    Options options = arguments_.options;
    options.context = model_.context();
    options.map_file = options.tune = false;
    tracer_ = std::make_unique<explain::NanTracer>(load_module(arguments_, options), options);
  }
  // A session lists its variables, and then its tied inputs.
  const auto first_tied = state_.end() - std::count(tied.begin(), tied.end(), true);
  const Tensors ties({first_tied, state_.end()});
  std::vector<Input> given;
  for (std::size_t index = 0; index < tied.size(); ++index) {
    given.emplace_back(tied[index] ? ties[model_.inputs()[index].name] : inputs.tensors[index]);
  }
  return tracer_->sources(given, Tensors({state_.begin(), first_tied}));
}

std::string NanWatch::source(std::string_view output) const {
  const std::optional<std::size_t> port = find_port(model_.outputs(), output);
  return sources_ && port && *port < sources_->size() ? (*sources_)[*port] : "";
}

}  // namespace dunnock::cli
