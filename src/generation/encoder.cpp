#include "generation/encoder.hpp"

#include <algorithm>

#include "core/elements.hpp"
#include "core/internals.hpp"

namespace dunnock::generation {
namespace {

/// A mask that hides nothing of a tensor of [batch, tokens, ...].
Tensor ones_for(const TensorView& tensor, DataType type) {
  if (tensor.shape().rank() < 2) {
    fail(ErrorKind::InvalidInput, "no attention mask can be made for a tensor of {}",
         to_string(tensor.shape()));
  }
  Tensor mask(type, {tensor.shape()[0], tensor.shape()[1]});
  write_integers(std::vector<int64_t>(mask.shape().element_count(), 1), mask);
  return mask;
}

}  // namespace

Encoder::Encoder(const Model& model, const Names& names)
    : model_(model), keys_(encoder_keys(model, names)) {
  for (size_t input = 0; input < model.inputs().size(); ++input) {
    const std::string name = usual_name(model.inputs()[input], names);
    if (name == "attention_mask" || name == kEncoderMask) mask_ = input;
  }
}

bool Encoder::gives(std::string_view key) const {
  if (key == kEncoderMask) return mask_ || gives(kEncoderStates);
  return std::ranges::find(keys_, key) != keys_.end();
}

Keyed Encoder::run(std::span<const Input> inputs, const RunOptions& options) const {
  Session session = model_.session();
  const std::span<const TensorView* const> given = Internals::state(session).match_inputs(inputs);
  std::vector<Input> all(inputs.begin(), inputs.end());
  Keyed encoded;
  if (mask_) {
    const Port& port = model_.inputs()[*mask_];
    if (given[*mask_] != nullptr) {
      encoded.emplace(kEncoderMask, *given[*mask_]);
    } else if (inputs.size() == 1) {
      const Tensor mask = ones_for(inputs.front().tensor, port.info.type);
      encoded.emplace(kEncoderMask, mask);
      all.emplace_back(port.name, mask);
    }
  }
  const Tensors outputs = session.run(all, options);
  for (size_t output = 0; output < keys_.size(); ++output) {
    if (!keys_[output].empty()) encoded.emplace(keys_[output], outputs[output]);
  }
  if (const auto states = encoded.find(kEncoderStates); !mask_ && states != encoded.end()) {
    encoded.emplace(kEncoderMask, ones_for(states->second, DataType::Int64));
  }
  return encoded;
}

}  // namespace dunnock::generation
