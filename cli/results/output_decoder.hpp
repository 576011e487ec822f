#pragma once

#include "inputs/inputs.hpp"
#include "results/results.hpp"

namespace dunnock::cli {

/// Works out what a model's outputs mean: classes, detections or a segmentation.
class OutputDecoder {
 public:
  /// Reads the file of labels. Both arguments must outlive it.
  OutputDecoder(const Model& model, const CommandArguments& arguments);

  /// `reals` are the outputs as float64. Those that are `hidden` are left out. An only output is
  /// taken for scores if `likely_scores`, and scores get `top` classes unless --top says otherwise.
  [[nodiscard]] std::vector<Summary> summarize(const std::vector<Tensor>& reals,
                                               const std::vector<bool>& hidden, bool likely_scores,
                                               int top) const;

  /// Adds the detections or a mask's classes in a photo to `result`, and returns a segmentation's
  /// mask.
  std::vector<std::uint8_t> locate(const std::vector<Tensor>& reals, const PhotoInput& input,
                                   Result& result) const;

  /// Throws if a flag asked for something that `result` doesn't have.
  void require_flags_used(const Result& result) const;

 private:
  const Model& model_;
  const CommandArguments& arguments_;
  DecodeOptions options_;
  bool detects_;
};

}  // namespace dunnock::cli
