#pragma once

// What a list of Arm NN's back ends means. `dunnock execute-network` shares it.

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "dunnock/model.hpp"

namespace armnn::detail {

using Names = std::vector<std::string>;

inline bool holds(const Names& names, std::string_view name) {
  return std::find(names.begin(), names.end(), name) != names.end();
}

inline std::string listed(const Names& names) {
  std::string text;
  for (const std::string& name : names) text += (text.empty() ? "" : ", ") + name;
  return text;
}

/// Arm NN's name for one of Dunnock's back ends. Other names stay as they are.
inline std::string backend_name(std::string_view name) {
  if (name == "cpu") return "CpuAcc";
  if (name == "ref") return "CpuRef";
  return std::string(name == "opencl" ? "GpuAcc" : name);
}

inline Names available_backends(const Names& plugin_folders) {
  Names names;
  for (const dunnock::BackendInfo& backend : dunnock::backends(plugin_folders)) {
    if (backend.available) names.push_back(backend_name(backend.name));
  }
  return names;
}

struct BackendChoice {
  /// For Options::backends. It is empty if no preference is available.
  Names backends{};
  /// Those of `backends` that weren't asked for.
  Names added{};
  Names unavailable{};
};

/// Arm NN's accelerated back ends cover other operators than Dunnock's, so a list that was enough
/// there may not be here. It gains the slower back ends, unless it has only Dunnock's own names.
inline BackendChoice choose_backends(const Names& preferences, const Names& plugin_folders) {
  BackendChoice choice;
  Names available{"CpuAcc", "CpuRef"};
  const auto is_available = [&](const std::string& name) {
    return holds(available, backend_name(name));
  };
  // Looking for the others starts the OpenCL driver, which is slow.
  if (!std::all_of(preferences.begin(), preferences.end(), is_available)) {
    available = available_backends(plugin_folders);
  }
  bool falls_back = false;
  for (const std::string& name : preferences) {
    if (!is_available(name)) {
      choice.unavailable.push_back(name);
    } else if (!holds(choice.backends, backend_name(name))) {
      choice.backends.push_back(backend_name(name));
      falls_back = falls_back || name == "CpuAcc" || name == "GpuAcc";
    }
  }
  for (const char* name : {"CpuAcc", "CpuRef"}) {
    if (!falls_back || holds(choice.backends, name) || holds(choice.backends, "CpuRef")) continue;
    choice.backends.emplace_back(name);
    choice.added.emplace_back(name);
  }
  return choice;
}

/// A warning for each way in which the model doesn't run where it was asked to.
inline Names backend_warnings(const BackendChoice& choice, const dunnock::Model& model) {
  Names warnings;
  for (const std::string& name : choice.unavailable) {
    warnings.push_back("the back end " + name + " isn't available, and is passed over");
  }
  for (const std::string& name : choice.added) {
    Names operators;
    for (const dunnock::NodeInfo& node : model.nodes()) {
      if (backend_name(node.backend) == name && !holds(operators, node.op)) {
        operators.push_back(node.op);
      }
    }
    if (!operators.empty())
      warnings.push_back("falling back to " + name + " for " + listed(operators));
  }
  return warnings;
}

}  // namespace armnn::detail
