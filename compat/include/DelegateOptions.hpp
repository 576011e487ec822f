#pragma once

#include <string>
#include <utility>
#include <vector>

#include "armnn/ArmNN.hpp"
#include "armnn/Logging.hpp"
#include "armnn/Optional.hpp"
#include "armnn/utility/StringUtils.hpp"

namespace armnnDelegate {

using KeysAndValues = std::vector<std::pair<std::string, std::string>>;

/// What TfLiteArmnnDelegateCreate turns into the keys and values of Dunnock's delegate.
class DelegateOptions {
  using Backends = std::vector<armnn::BackendId>;
  using BackendOptions = std::vector<armnn::BackendOptions>;
  using Severity = armnn::Optional<armnn::LogSeverity>;
  using Callback = armnn::Optional<armnn::DebugCallbackFunction>;

 public:
  DelegateOptions() = default;

  // NOLINTBEGIN(google-explicit-constructor)
  DelegateOptions(const Backends& backends, const BackendOptions& options = {},
                  const Severity& severity = armnn::EmptyOptional())
      : backends_(backends), severity_(severity) {
    runtime_.m_BackendOptions = options;
  }
  DelegateOptions(armnn::Compute backend, const BackendOptions& options = {},
                  const Severity& severity = armnn::EmptyOptional())
      : DelegateOptions(Backends{backend}, options, severity) {}
  // NOLINTEND(google-explicit-constructor)

  DelegateOptions(const Backends& backends, const armnn::OptimizerOptionsOpaque& options,
                  const Severity& severity = armnn::EmptyOptional(),
                  const Callback& callback = armnn::EmptyOptional())
      : backends_(backends), optimizer_(options), severity_(severity), callback_(callback) {}
  DelegateOptions(armnn::Compute backend, const armnn::OptimizerOptionsOpaque& options,
                  const Severity& severity = armnn::EmptyOptional(),
                  const Callback& callback = armnn::EmptyOptional())
      : DelegateOptions(Backends{backend}, options, severity, callback) {}

  /// From the external delegate's keys. Those that no function here sets are checked only when the
  /// delegate is made.
  DelegateOptions(const char* const* keys, const char* const* values, std::size_t count,
                  void (* /*report_error*/)(const char*)) {
    for (std::size_t index = 0; index < count; ++index) set(keys[index], values[index]);
  }

  const Backends& GetBackends() const { return backends_; }
  const BackendOptions& GetBackendOptions() const { return runtime_.m_BackendOptions; }
  const Callback& GetDebugCallbackFunction() const { return callback_; }
  const std::string& GetDynamicBackendsPath() const { return runtime_.m_DynamicBackendsPath; }
  bool GetGpuProfilingState() const { return runtime_.m_EnableGpuProfiling; }
  const armnn::ProfilingDetailsMethod& GetInternalProfilingDetail() const { return detail_; }
  bool GetInternalProfilingState() const { return profiling_; }
  armnn::LogSeverity GetLoggingSeverity() const { return severity_.value(); }
  const armnn::OptimizerOptionsOpaque& GetOptimizerOptions() const { return optimizer_; }
  const armnn::IRuntime::CreationOptions& GetRuntimeOptions() const { return runtime_; }
  const std::string& GetSerializeToDot() const { return dot_file_; }
  bool IsLoggingEnabled() const { return severity_.has_value(); }
  bool TfLiteRuntimeFallbackDisabled() const { return forbids_fallback_; }
  /// Not Arm NN's: the keys that the constructor was given, and that have no function above.
  const KeysAndValues& GetOtherKeys() const { return others_; }

  void AddBackendOption(const armnn::BackendOptions& options) {
    runtime_.m_BackendOptions.push_back(options);
  }
  void DisableTfLiteRuntimeFallback(bool disabled) { forbids_fallback_ = disabled; }
  void SetBackends(const Backends& backends) { backends_ = backends; }
  void SetDynamicBackendsPath(const std::string& path) { runtime_.m_DynamicBackendsPath = path; }
  void SetGpuProfilingState(bool on) { runtime_.m_EnableGpuProfiling = on; }
  void SetInternalProfilingParams(bool on, const armnn::ProfilingDetailsMethod& detail) {
    profiling_ = on;
    detail_ = detail;
  }
  void SetLoggingSeverity(const armnn::LogSeverity& severity) { severity_ = severity; }
  void SetLoggingSeverity(const std::string& name) { severity_ = armnn::StringToLogLevel(name); }
  void SetOptimizerOptions(const armnn::OptimizerOptionsOpaque& options) { optimizer_ = options; }
  void SetRuntimeOptions(const armnn::IRuntime::CreationOptions& options) { runtime_ = options; }
  void SetSerializeToDot(const std::string& file) { dot_file_ = file; }

 private:
  void set(const std::string& key, const std::string& value) {
    using armnn::stringUtils::StringToBool;
    if (key == "backends") {
      const auto names = armnn::stringUtils::StringTokenizer(value, ", ");
      backends_.assign(names.begin(), names.end());
    } else if (key == "disable-tflite-runtime-fallback") {
      DisableTfLiteRuntimeFallback(StringToBool(value));
    } else if (key == "dynamic-backends-path") {
      SetDynamicBackendsPath(value);
    } else if (key == "enable-internal-profiling") {
      profiling_ = StringToBool(value);
    } else if (key == "gpu-enable-profiling") {
      SetGpuProfilingState(StringToBool(value));
    } else if (key == "logging-severity") {
      SetLoggingSeverity(value);
    } else if (key == "reduce-fp32-to-fp16") {
      optimizer_.SetReduceFp32ToFp16(StringToBool(value));
    } else if (key == "serialize-to-dot") {
      SetSerializeToDot(value);
    } else {
      others_.emplace_back(key, value);
    }
  }

  Backends backends_{armnn::Compute::CpuRef};
  armnn::IRuntime::CreationOptions runtime_;
  armnn::OptimizerOptionsOpaque optimizer_;
  Severity severity_;
  Callback callback_;
  bool profiling_ = false;
  armnn::ProfilingDetailsMethod detail_ = armnn::ProfilingDetailsMethod::DetailsWithEvents;
  std::string dot_file_;
  bool forbids_fallback_ = false;
  KeysAndValues others_;
};

}  // namespace armnnDelegate
