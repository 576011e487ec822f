#pragma once

// What the parts of the reader share. Everything here takes a file that has been verified.

#include "formats/tflite/lists.hpp"
#include "formats/tflite/reader.hpp"
#include "model_generated.h"

namespace dunnock::tflite {

struct Source {
  const FileBytes& file;
  const schema::Model& model;
  const std::optional<std::filesystem::path>& folder;
  const Limits& limits;
};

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
