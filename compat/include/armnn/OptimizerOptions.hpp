#pragma once

#include <sstream>
#include <string>
#include <utility>

#include "armnn/BackendOptions.hpp"
#include "armnn/Types.hpp"

namespace armnn {

/// The caller's memory is always used in place, so the fields that ask for that change nothing.
/// Those about shapes bear only on a network of layers.
struct OptimizerOptions {
  OptimizerOptions() = default;
  OptimizerOptions(bool fp16, bool debug, bool bf16 = false,
                   ShapeInferenceMethod method = ShapeInferenceMethod::ValidateOnly,
                   bool import_enabled = false, ModelOptions model_options = {},
                   bool export_enabled = false, bool debug_to_file = false,
                   bool expanded_dimensions = false)
      : m_ReduceFp32ToFp16(fp16),
        m_Debug(debug),
        m_DebugToFile(debug_to_file),
        m_ReduceFp32ToBf16(bf16),
        m_shapeInferenceMethod(method),
        m_ImportEnabled(import_enabled),
        m_ModelOptions(std::move(model_options)),
        m_ExportEnabled(export_enabled),
        m_AllowExpandedDims(expanded_dimensions) {}
  OptimizerOptions(bool fp16, bool debug, bool bf16, bool import_enabled,
                   ModelOptions model_options = {}, bool export_enabled = false,
                   bool debug_to_file = false)
      : OptimizerOptions(fp16, debug, bf16, ShapeInferenceMethod::ValidateOnly, import_enabled,
                         std::move(model_options), export_enabled, debug_to_file) {}

  /// The settings that bear on a model here.
  std::string ToString() const {
    std::ostringstream text;
    text << "ReduceFp32ToFp16: " << m_ReduceFp32ToFp16 << '\n'
         << "ProfilingEnabled: " << m_ProfilingEnabled << '\n';
    for (const BackendOptions& group : m_ModelOptions) {
      for (std::size_t index = 0; index < group.GetOptionCount(); ++index) {
        const auto& option = group.GetOption(index);
        text << group.GetBackendId() << ' ' << option.GetName() << ": "
             << option.GetValue().ToString() << '\n';
      }
    }
    return text.str();
  }

  bool m_ReduceFp32ToFp16 = false;
  bool m_Debug = false;
  bool m_DebugToFile = false;
  bool m_ReduceFp32ToBf16 = false;
  ShapeInferenceMethod m_shapeInferenceMethod = ShapeInferenceMethod::ValidateOnly;
  bool m_ImportEnabled = false;
  ModelOptions m_ModelOptions{};
  bool m_ProfilingEnabled = false;
  bool m_ExportEnabled = false;
  bool m_AllowExpandedDims = false;
};

/// The same, with the accessors of 23.05 and later.
class OptimizerOptionsOpaque : public OptimizerOptions {
 public:
  using OptimizerOptions::OptimizerOptions;
  OptimizerOptionsOpaque() = default;
  // NOLINTNEXTLINE(google-explicit-constructor)
  OptimizerOptionsOpaque(const OptimizerOptions& options) : OptimizerOptions(options) {}

  bool GetAllowExpandedDims() const { return m_AllowExpandedDims; }
  bool GetDebugEnabled() const { return m_Debug; }
  bool GetDebugToFileEnabled() const { return m_DebugToFile; }
  bool GetExportEnabled() const { return m_ExportEnabled; }
  bool GetImportEnabled() const { return m_ImportEnabled; }
  ModelOptions GetModelOptions() const { return m_ModelOptions; }
  bool GetProfilingEnabled() const { return m_ProfilingEnabled; }
  bool GetReduceFp32ToBf16() const { return m_ReduceFp32ToBf16; }
  bool GetReduceFp32ToFp16() const { return m_ReduceFp32ToFp16; }
  ShapeInferenceMethod GetShapeInferenceMethod() const { return m_shapeInferenceMethod; }

  void AddModelOption(const BackendOptions& options) { m_ModelOptions.push_back(options); }
  void SetAllowExpandedDims(bool on) { m_AllowExpandedDims = on; }
  void SetDebugEnabled(bool on) { m_Debug = on; }
  void SetDebugToFileEnabled(bool on) { m_DebugToFile = on; }
  void SetExportEnabled(bool on) { m_ExportEnabled = on; }
  void SetImportEnabled(bool on) { m_ImportEnabled = on; }
  void SetProfilingEnabled(bool on) { m_ProfilingEnabled = on; }
  void SetReduceFp32ToFp16(bool on) { m_ReduceFp32ToFp16 = on; }
  void SetShapeInferenceMethod(ShapeInferenceMethod method) { m_shapeInferenceMethod = method; }
};

}  // namespace armnn
