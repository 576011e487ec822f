#pragma once

// The C++ API of Arm NN's delegate, over libdunnock_delegate.so. It needs no header of LiteRT's.

#include <cstdio>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "DelegateOptions.hpp"

#define DELEGATE_MAJOR_VERSION 29
#define DELEGATE_MINOR_VERSION 1
#define DELEGATE_PATCH_VERSION 0
#define DELEGATE_VERSION "29.1.0"

struct TfLiteDelegate;

extern "C" {
TfLiteDelegate* dunnock_delegate_create(const char* const* keys, const char* const* values,
                                        std::size_t count, void (*report_error)(const char*));
void dunnock_delegate_destroy(TfLiteDelegate* delegate);
}

namespace armnnDelegate {
namespace detail {

inline void add_keys(KeysAndValues& keys, const armnn::BackendOptions& group, bool warns) {
  const std::map<std::string, std::string> known{
      {"AllowExpandedDims", "allow-expanded-dims"},
      {"CachedNetworkFilePath", "cached-network-filepath"},
      {"FastMathEnabled", "enable-fast-math"},
      {"InferAndValidate", "infer-output-shape"},
      {"KernelProfilingEnabled", "gpu-kernel-profiling-enabled"},
      {"MLGOTuningFilePath", "gpu-mlgo-tuning-file"},
      {"NumberOfThreads", "number-of-threads"},
      {"SaveCachedNetwork", "save-cached-network"},
      {"TuningFile", "gpu-tuning-file"},
      {"TuningLevel", "gpu-tuning-level"},
  };
  for (std::size_t index = 0; index < group.GetOptionCount(); ++index) {
    const auto& option = group.GetOption(index);
    const auto found = known.find(option.GetName());
    if (found != known.end()) {
      keys.emplace_back(found->second, option.GetValue().ToString());
    } else if (warns) {
      std::fprintf(stderr, "dunnock: warning: %s's option \"%s\" has no effect\n",
                   group.GetBackendId().Get().c_str(), option.GetName().c_str());
    }
  }
}

/// Of two values for a key, the delegate takes the later.
inline KeysAndValues keys_for(const DelegateOptions& options) {
  const auto& optimizer = options.GetOptimizerOptions();
  const auto severity =
      options.IsLoggingEnabled() ? options.GetLoggingSeverity() : armnn::LogSeverity::Warning;
  std::string backends;
  for (const armnn::BackendId& backend : options.GetBackends()) backends += backend.Get() + ',';

  KeysAndValues keys = options.GetOtherKeys();
  keys.emplace_back("backends", backends);
  keys.emplace_back("logging-severity", armnn::LevelToString(severity));
  keys.emplace_back("dynamic-backends-path", options.GetDynamicBackendsPath());
  if (!options.GetSerializeToDot().empty()) {
    keys.emplace_back("serialize-to-dot", options.GetSerializeToDot());
  }
  const std::pair<const char*, bool> flags[] = {
      {"debug-data", optimizer.GetDebugEnabled() || options.GetDebugCallbackFunction().has_value()},
      {"disable-tflite-runtime-fallback", options.TfLiteRuntimeFallbackDisabled()},
      {"enable-external-profiling",
       options.GetRuntimeOptions().m_ProfilingOptions.m_EnableProfiling},
      {"enable-internal-profiling",
       options.GetInternalProfilingState() || optimizer.GetProfilingEnabled()},
      {"gpu-enable-profiling", options.GetGpuProfilingState()},
      {"reduce-fp32-to-bf16", optimizer.GetReduceFp32ToBf16()},
      {"reduce-fp32-to-fp16", optimizer.GetReduceFp32ToFp16()},
  };
  for (const auto& flag : flags) {
    if (flag.second) keys.emplace_back(flag.first, "true");
  }
  for (const auto& groups : {options.GetBackendOptions(), optimizer.GetModelOptions()}) {
    for (const auto& group : groups) add_keys(keys, group, severity <= armnn::LogSeverity::Warning);
  }
  return keys;
}

}  // namespace detail

/// As in Arm NN, the back end is CpuRef, which is slow.
inline DelegateOptions TfLiteArmnnDelegateOptionsDefault() { return {}; }

/// Throws InvalidArgumentException for a wrong option, or if none of the back ends is available.
inline TfLiteDelegate* TfLiteArmnnDelegateCreate(const DelegateOptions& options) {
  const KeysAndValues pairs = detail::keys_for(options);
  std::vector<const char*> keys, values;
  for (const auto& pair : pairs) {
    keys.push_back(pair.first.c_str());
    values.push_back(pair.second.c_str());
  }
  static thread_local std::string reason;
  TfLiteDelegate* delegate = dunnock_delegate_create(keys.data(), values.data(), pairs.size(),
                                                     [](const char* message) { reason = message; });
  if (delegate == nullptr) throw armnn::InvalidArgumentException(reason);
  return delegate;
}

inline void TfLiteArmnnDelegateDelete(TfLiteDelegate* delegate) {
  dunnock_delegate_destroy(delegate);
}

/// Owns a delegate.
class Delegate {
 public:
  explicit Delegate(const DelegateOptions& options)
      : handle_(TfLiteArmnnDelegateCreate(options), dunnock_delegate_destroy) {}

  TfLiteDelegate* GetDelegate() { return handle_.get(); }
  static std::string GetVersion() { return DELEGATE_VERSION; }

 private:
  std::unique_ptr<TfLiteDelegate, void (*)(TfLiteDelegate*)> handle_;
};

}  // namespace armnnDelegate

/// LiteRT's TfLiteOpaqueDelegate is TfLiteDelegate, but in builds with its stable ABI.
namespace armnnOpaqueDelegate {

using armnnDelegate::TfLiteArmnnDelegateOptionsDefault;

inline TfLiteDelegate* TfLiteArmnnOpaqueDelegateCreate(
    const armnnDelegate::DelegateOptions& options) {
  return armnnDelegate::TfLiteArmnnDelegateCreate(options);
}

inline void TfLiteArmnnOpaqueDelegateDelete(TfLiteDelegate* delegate) {
  dunnock_delegate_destroy(delegate);
}

}  // namespace armnnOpaqueDelegate
