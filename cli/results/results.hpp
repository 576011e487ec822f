#pragma once

// What `run` found, as values that are then printed as text or as JSON.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "dunnock/decode.hpp"

namespace dunnock::cli {

/// An output's real values, in brief. The range and the mean leave out NaN.
struct Summary {
  std::string name{};
  TensorInfo info{};
  /// The best classes of each row, if it holds scores.
  std::vector<Class> classes{};
  /// Otherwise its values, unless they are many.
  std::optional<std::vector<double>> values{};
  double least = 0;
  double most = 0;
  double mean = 0;
  std::int64_t nans = 0;
};

/// One run on a part of a recording.
struct WindowResult {
  double start = 0;
  double end = 0;
  std::vector<Summary> outputs{};
};

/// Which picture of a video a result is of.
struct FramePlace {
  std::int64_t index = 0;
  /// In seconds from the first.
  double time = 0;
};

struct Result {
  std::optional<FramePlace> frame{};
  /// For a recording, the mean over its windows.
  std::vector<Summary> outputs{};
  std::vector<WindowResult> windows{};
  std::optional<std::vector<Detection>> detections{};
  /// The classes of a segmentation, largest first.
  std::vector<Class> mask_classes{};
};

/// A float64 tensor of the real values.
Tensor real_values(const TensorView& tensor, const Quantization& quantization);

/// `real` is float64. It gets its `top` best classes, if that isn't 0. `labels` may be empty.
Summary summarize(const Port& port, const TensorView& real, const Labels& labels, int top);

std::string result_text(const Result& result);

/// These two give one line each. `input` is left out if it is empty.
std::string result_json(const std::string& input, const Result& result);
std::string error_json(const std::string& input, const std::string& message);

/// NaN and infinity become null.
std::string json_number(double value);

}  // namespace dunnock::cli
