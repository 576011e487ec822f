// A library that makes delegates through Arm NN's C++ API, for LiteRT's Python package to load in
// the way of an external delegate. The key "way" picks how its options are written.

#include <delegate/armnn_delegate.hpp>

namespace {

using armnn::BackendOptions;
using armnn::Compute;
using armnnDelegate::DelegateOptions;

DelegateOptions options_for(const std::string& way) {
  if (way == "constructor") {
    armnn::OptimizerOptions optimizer;
    optimizer.m_ModelOptions.push_back(BackendOptions("CpuAcc", {{"FastMathEnabled", true}}));
    optimizer.m_ModelOptions.push_back(BackendOptions("EthosNAcc", {{"Device", "/dev/none"}}));
    DelegateOptions options({Compute::CpuAcc}, optimizer, armnn::LogSeverity::Info);
    return options;
  }
  DelegateOptions options = armnnDelegate::TfLiteArmnnDelegateOptionsDefault();
  if (way == "setters") {
    options.SetBackends({"EthosNAcc", Compute::CpuAcc});
    options.SetLoggingSeverity("info");
    options.DisableTfLiteRuntimeFallback(true);
  }
  if (way == "threads") options.AddBackendOption({"CpuAcc", {{"NumberOfThreads", 5000U}}});
  return options;
}

}  // namespace

extern "C" TfLiteDelegate* tflite_plugin_create_delegate(const char* const* keys,
                                                         const char* const* values,
                                                         std::size_t count,
                                                         void (*report)(const char*)) {
  try {
    const bool has_way = count == 1 && std::string(keys[0]) == "way";
    return armnnDelegate::TfLiteArmnnDelegateCreate(
        has_way ? options_for(values[0]) : DelegateOptions(keys, values, count, report));
  } catch (const armnn::InvalidArgumentException& error) {
    report(error.what());
    return nullptr;
  }
}

extern "C" void tflite_plugin_destroy_delegate(TfLiteDelegate* delegate) {
  armnnDelegate::TfLiteArmnnDelegateDelete(delegate);
}
