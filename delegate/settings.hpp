#pragma once

#include <map>
#include <mutex>
#include <span>
#include <string_view>
#include <utility>

#include "dunnock/options.hpp"
#include "litert.hpp"

namespace dunnock::delegate {

using KeyAndValue = std::pair<std::string_view, std::string_view>;

/// Arm NN's levels, in order.
enum class Severity { Trace, Debug, Info, Warning, Error, Fatal };

/// What a delegate's options ask for. Any number of interpreters, on any threads, may share it.
class Settings {
 public:
  /// Throws for an unknown key, a bad value, or back ends of which none is available.
  explicit Settings(std::span<const KeyAndValue> given);

  /// For one interpreter's models. Those with the same number of threads share the workers.
  [[nodiscard]] Options options_for(const litert::Context& interpreter) const;
  /// Whether LiteRT may run the nodes that the engine doesn't.
  [[nodiscard]] bool allows_fallback() const { return allows_fallback_; }
  void log(LogLevel level, std::string_view message) const;

 private:
  /// Gives false for a key that isn't one of those that have an effect.
  bool apply(std::string_view key, std::string_view value);
  [[nodiscard]] ContextOptions context_options(int threads) const;

  Options options_;
  Severity severity_ = Severity::Warning;
  bool allows_fallback_ = true;
  mutable std::mutex mutex_;
  mutable std::map<int, Context> contexts_;
};

}  // namespace dunnock::delegate
