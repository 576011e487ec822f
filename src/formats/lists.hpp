#pragma once

// A FlatBuffers list or string that is left out reads as empty.

#include <flatbuffers/flatbuffers.h>

#include <cstring>
#include <string_view>
#include <vector>

#include "core/arithmetic.hpp"
#include "core/errors.hpp"

namespace dunnock::formats {

template <typename T>
size_t length_of(const flatbuffers::Vector<T>* list) {
  return list == nullptr ? 0 : list->size();
}

/// The verifier lets a list of 8-byte numbers be aligned to only 4.
template <typename Element, typename T>
std::vector<Element> copy_of(const flatbuffers::Vector<T>* list) {
  std::vector<Element> copy(length_of(list));
  for (size_t i = 0; i < copy.size(); ++i) {
    T stored{};
    std::memcpy(&stored, list->Data() + i * sizeof stored, sizeof stored);
    copy[i] = stored;
  }
  return copy;
}

template <typename T>
const T& entry_of(const flatbuffers::Vector<flatbuffers::Offset<T>>* list, int64_t index,
                  std::string_view what) {
  if (index < 0 || static_cast<size_t>(index) >= length_of(list)) {
    invalid("{} {} is wanted, but there are {}", what, index, length_of(list));
  }
  return *list->Get(index);
}

inline std::string_view text_of(const flatbuffers::String* string) {
  return string == nullptr ? std::string_view() : std::string_view(string->c_str(), string->size());
}

/// Tables may share their lists, so a small file can describe a model of any size. This stops one.
class Allowance {
 public:
  explicit Allowance(size_t file_bytes) : left_(static_cast<int64_t>(file_bytes) * 4 + (1 << 20)) {}

  void spend(size_t elements) {
    left_ -= static_cast<int64_t>(elements);
    if (left_ < 0) fail(ErrorKind::Limit, "the model describes far more than its file holds");
  }

 private:
  int64_t left_;
};

}  // namespace dunnock::formats
