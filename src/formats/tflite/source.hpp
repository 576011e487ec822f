#pragma once

// What the parts of the reader share. Everything here takes a file that has been verified.

#include "core/errors.hpp"
#include "formats/tflite/reader.hpp"
#include "model_generated.h"

namespace dunnock::tflite {

struct Source {
  const FileBytes& file;
  const schema::Model& model;
  const std::optional<std::filesystem::path>& folder;
  const Limits& limits;
};

template <typename T>
size_t length_of(const flatbuffers::Vector<T>* list) {
  return list == nullptr ? 0 : list->size();
}

template <typename Element, typename T>
std::vector<Element> copy_of(const flatbuffers::Vector<T>* list) {
  std::vector<Element> copy(length_of(list));
  for (size_t i = 0; i < copy.size(); ++i) copy[i] = list->Get(i);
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

/// Bytes that lie in the flatbuffer, or else after it, at an offset from the start of the file.
std::span<const std::byte> bytes_of(const Source& source,
                                    const flatbuffers::Vector<uint8_t>* inside, uint64_t offset,
                                    uint64_t size);
std::span<const std::byte> buffer_bytes(const Source& source, uint32_t index);

TensorEntry read_tensor(const Source& source, const schema::Subgraph& subgraph,
                        const schema::Tensor& tensor);

/// Fills in the node's attributes, or its refusal.
void read_options(const schema::Operator& op, NodeEntry& node);

/// The dense tensor for the `stored` elements of a sparse one. The others have all their bits zero.
Tensor densify(const schema::Sparsity& sparsity, const Shape& shape, const TensorView& stored);

}  // namespace dunnock::tflite
