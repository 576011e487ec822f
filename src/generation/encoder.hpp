#pragma once

#include "generation/decoder.hpp"

namespace dunnock::generation {

class Encoder {
 public:
  Encoder(const Model& model, const Names& names);

  /// Whether `run` gives a tensor with this key.
  [[nodiscard]] bool gives(std::string_view key) const;
  /// Its working memory is freed at the end, since the decoder needs none of it.
  [[nodiscard]] Keyed run(std::span<const Input> inputs, const RunOptions& options) const;

 private:
  Model model_;
  std::vector<std::string> keys_;
  /// The input that is its attention mask, if any.
  std::optional<size_t> mask_;
};

}  // namespace dunnock::generation
