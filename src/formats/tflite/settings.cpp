#include "formats/tflite/settings.hpp"

#include <algorithm>
#include <limits>

namespace dunnock::tflite {

Settings::Settings(const SourceLayer& layer) : bytes_(layer.node.custom_options.size()) {
  std::ranges::transform(layer.node.custom_options, bytes_.begin(),
                         [](std::byte byte) { return static_cast<uint8_t>(byte); });
  std::vector<uint8_t> visited;
  if (bytes_.size() >= FLATBUFFERS_MAX_BUFFER_SIZE ||
      !flexbuffers::VerifyBuffer(bytes_.data(), bytes_.size(), &visited) ||
      !flexbuffers::GetRoot(bytes_).IsMap()) {
    invalid("the options of \"{}\" are missing or corrupt", layer.name);
  }
}

flexbuffers::Reference Settings::optional(const char* key) const {
  return flexbuffers::GetRoot(bytes_).AsMap()[key];
}

flexbuffers::Reference Settings::operator[](const char* key) const {
  if (optional(key).IsNull()) invalid("the option \"{}\" is missing", key);
  return optional(key);
}

int64_t Settings::positive(const char* key) const {
  const int64_t value = (*this)[key].AsInt64();
  if (value < 1 || value > std::numeric_limits<int32_t>::max()) {
    invalid("the option \"{}\" can't be {}", key, value);
  }
  return value;
}

std::vector<int64_t> Settings::integers(const char* key) const {
  const flexbuffers::Reference list = (*this)[key];
  std::vector<int64_t> all;
  const auto copy = [&](const auto& entries) {
    for (size_t i = 0; i < entries.size(); ++i) all.push_back(entries[i].AsInt64());
  };
  list.IsTypedVector() ? copy(list.AsTypedVector()) : copy(list.AsVector());
  return all;
}

}  // namespace dunnock::tflite
