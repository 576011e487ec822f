#pragma once

// What each type of layer has, and its form in a .armnn file.

#include <memory>
#include <span>

#include "layers/fields.hpp"

namespace armnn::detail {

struct SlotCounts {
  unsigned int inputs = 1;
  unsigned int outputs = 1;
};

struct Kind {
  LayerType type;
  /// NONE if files can't hold it.
  schema::Kind stored;
  schema::Tag tag;
  /// A copy of a descriptor of its type, or for null, a new one.
  std::shared_ptr<BaseDescriptor> (*make)(const BaseDescriptor* like);
  /// Null if its table has no settings.
  void (*carry)(Fields& fields, BaseDescriptor& descriptor, const void* settings);
};

/// Throws InvalidArgumentException for a type that only Arm NN's own optimiser makes.
const Kind& kind_of(LayerType type);
/// Null for a number that isn't known. An old kind gives the type that replaced it.
const Kind* kind_of(schema::Kind stored);

SlotCounts slot_counts(LayerType type, const BaseDescriptor& descriptor);

/// Its m_BiasEnabled, or null if it isn't a layer with weights and a bias.
const bool* bias_flag(LayerType type, const BaseDescriptor& descriptor);
bool takes_weights_as_inputs(LayerType type);

/// For a recurrent layer, which of its constants is each field of its table of weights. It is empty
/// for other layers, whose constants follow their settings, in order.
std::span<const std::uint8_t> weight_order(LayerType type);

}  // namespace armnn::detail
