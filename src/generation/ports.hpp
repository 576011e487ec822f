#pragma once

// Finds what each of a decoder's ports is for, from the names that exporters give them.

#include "dunnock/generator.hpp"

namespace dunnock::generation {

using Names = decltype(GeneratorOptions::names);

// The keys of what an encoder gives, beside caches.
inline constexpr std::string_view kEncoderStates = "encoder_hidden_states";
inline constexpr std::string_view kEncoderMask = "encoder_attention_mask";

/// An input that follows from the ids of a run, and from how many came before.
struct FedPort {
  enum Kind { Ids, Mask, Positions, HasPast, LogitsToKeep };

  size_t input = 0;
  Kind kind = Ids;
};

/// An input that takes one of the last run's outputs.
struct StatePort {
  size_t input = 0;
  size_t output = 0;
  std::string key;
  /// Before any id.
  Shape first_shape;
  /// That which grows, or -1 for a recurrent state.
  int length_axis = -1;
};

/// An input that stays the same until the encoder runs again.
struct EncodedPort {
  size_t input = 0;
  std::string key;
  /// Set for a cache that the decoder's own first run makes: the shape of what that run is given.
  std::optional<Shape> first_shape{};
};

struct DecoderPorts {
  size_t ids = 0;
  size_t logits = 0;
  std::vector<FedPort> fed;
  std::vector<StatePort> states;
  std::vector<EncodedPort> encoded;

  [[nodiscard]] bool has(FedPort::Kind kind) const;
};

DecoderPorts find_ports(const Model& decoder, const Names& names);

/// For each output, the key of the input that it is meant for, or "".
std::vector<std::string> output_keys(const Model& model, const Names& names);
/// The same for an encoder, one of whose outputs is its hidden states.
std::vector<std::string> encoder_keys(const Model& encoder, const Names& names);

/// The port's name in lower case, or what `names` says that it stands for.
std::string usual_name(const Port& port, const Names& names);

}  // namespace dunnock::generation
