#pragma once

// A file's layers and their connections, checked, and in an order in which they can run.

#include <string>
#include <vector>

#include "armnn_generated.h"

namespace dunnock::armnn_file {

struct Wiring {
  /// The positions of a layer, and of one of its outputs.
  struct Source {
    size_t layer = 0;
    size_t slot = 0;
  };

  struct Layer {
    schema::Kind kind = schema::Kind::NONE;
    const void* table = nullptr;
    const schema::Base* base = nullptr;
    /// These three are in the order of the slots' indices.
    std::vector<const schema::InputSlot*> inputs{};
    std::vector<Source> sources{};
    std::vector<const schema::OutputSlot*> outputs{};

    /// For its nodes. Any number of them may copy it, so its length is bounded.
    [[nodiscard]] std::string label() const;
    /// Such as `Reshape layer "flatten"`, for messages.
    [[nodiscard]] std::string describe() const;
  };

  /// The file must have been verified.
  explicit Wiring(const schema::File& file);

  std::vector<Layer> layers;
  /// These three hold positions in `layers`.
  std::vector<size_t> inputs;
  std::vector<size_t> outputs;
  std::vector<size_t> order;
};

}  // namespace dunnock::armnn_file
