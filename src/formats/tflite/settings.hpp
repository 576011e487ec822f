#pragma once

// What the lowerings of custom operators share.

#include <flatbuffers/flexbuffers.h>

#include "formats/tflite/layer.hpp"

namespace dunnock::tflite {

/// A custom operator's options, as a verified FlexBuffers map.
class Settings {
 public:
  explicit Settings(const SourceLayer& layer);

  [[nodiscard]] flexbuffers::Reference optional(const char* key) const;
  [[nodiscard]] flexbuffers::Reference operator[](const char* key) const;
  /// An integer from 1 to the largest int32.
  [[nodiscard]] int64_t positive(const char* key) const;
  [[nodiscard]] std::vector<int64_t> integers(const char* key) const;

 private:
  std::vector<uint8_t> bytes_;
};

constexpr Mapping custom(std::string_view name, std::string_view lowered_to,
                         Values (*lower)(const SourceLayer&)) {
  return {.name = name, .lowered_to = lowered_to, .lower = lower, .is_custom = true};
}

}  // namespace dunnock::tflite
