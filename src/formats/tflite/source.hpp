#pragma once

// What the parts of the reader share. Everything here takes a file that has been verified.

#include <map>
#include <memory>

#include "formats/lists.hpp"
#include "formats/tflite/reader.hpp"
#include "formats/tflite/storage.hpp"
#include "model_generated.h"

namespace dunnock::tflite {

using formats::copy_of;
using formats::entry_of;
using formats::length_of;
using formats::text_of;

/// By their ids.
using ExternalBuffers = std::map<uint32_t, const schema::ExternalBuffer*>;

struct ModelFile {
  const FileBytes& file;
  const schema::Model& model;
  const std::optional<std::filesystem::path>& model_path;
  const Limits& limits;
  std::shared_ptr<const ExternalBuffers> external_buffers;
};

/// Bytes that lie in the flatbuffer, or else after it, at an offset from the start of the file.
std::span<const std::byte> bytes_of(const ModelFile& source,
                                    const flatbuffers::Vector<uint8_t>* inside, uint64_t offset,
                                    uint64_t size);
std::span<const std::byte> buffer_bytes(const ModelFile& source, uint32_t index);

TensorEntry read_tensor(const ModelFile& source, const schema::Subgraph& subgraph,
                        const schema::Tensor& tensor);

Sparsity read_sparsity(const schema::Sparsity& table);

/// The length of the lists that describing the tensor, and loading it, may go through.
size_t size_of_lists(const schema::Tensor& tensor);

/// Fills in a builtin's attributes, or its refusal.
void read_options(const schema::Operator& op, schema::Builtin builtin, int version,
                  NodeEntry& node);

}  // namespace dunnock::tflite
