#pragma once

#include "armnn_generated.h"
#include "core/file.hpp"
#include "formats/lists.hpp"
#include "graph/emitter.hpp"

namespace dunnock::armnn_file {

/// A list with an entry or two for each axis. Throws if it is longer than any such list can be.
ir::Integers short_list(const flatbuffers::Vector<uint32_t>* list);
ir::Integers short_list(const flatbuffers::Vector<int32_t>* list);

/// Reads a file's tensors, within the limits.
class TensorReader {
 public:
  TensorReader(const FileBytes& file, const Limits& limits)
      : file_(file), limits_(limits), allowance_(file.bytes().size()) {}

  /// Integers with a scale of 0 aren't quantised. An int32 keeps its scale, for it may be a bias.
  TensorInfo info(const schema::Info* info);
  Tensor elements(const schema::Data* data);

  /// Counts the copying of something that the file may hold just once.
  void spend(size_t elements) { allowance_.spend(elements); }

 private:
  const FileBytes& file_;
  const Limits& limits_;
  formats::Allowance allowance_;
  int64_t bytes_ = 0;
};

}  // namespace dunnock::armnn_file
