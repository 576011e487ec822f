#pragma once

// Makes a float network's weights and activations integers, and measures what that costs.

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "dunnock/network.hpp"
#include "dunnock/session.hpp"

namespace dunnock {

/// Inputs like those that the model will meet. Each is read several times, and none is kept.
struct Samples {
  using Run = std::function<void(std::span<const Input>)>;

  std::size_t count = 0;
  /// Calls `run` with one sample's inputs, which are those of `sample_ports`. It may do so again
  /// for each later window or frame, and the model's state then carries on.
  std::function<void(std::size_t index, const Run& run)> read{};
};

enum class WeightType { Int8, Int4 };

/// Later releases may add fields at the end, so name those that you set.
struct QuantizeOptions {
  /// Without any, activations are quantised as the model runs.
  Samples calibration{};
  /// What the result is measured on. Without any, a fifth of the calibration samples, up to 16, are
  /// held out for that. Without those, a language model writes its own, and any other gets noise.
  Samples tests{};
  /// Int4 is for fully connected layers and tables of tokens. The rest have 8 bits.
  WeightType weights = WeightType::Int8;
  /// Leaves as few layers in float as it can, for no output to have a greater error.
  std::optional<double> max_error{};
  /// Each is an output and an input, as for Session::tie. A sample's first run may give the input.
  std::vector<std::pair<std::string, std::string>> ties{};
  /// Is called on the caller's thread. What it throws ends the work.
  std::function<void(std::string_view stage, std::size_t done, std::size_t total)> progress{};
};

/// An error is the length of the difference from the float result, over that result's own length.
struct OutputError {
  std::string name{};
  /// For plain integers and bools, it is the share that differ.
  double error = 0;
  /// False if the model picks this output by comparing scores, as a detector does its boxes. Two
  /// close scores may swap places, so the scores are listed and judged instead.
  bool is_judged = true;
};

struct LayerError {
  std::string name{};
  /// "int8", "dynamic int8", "int8 blocks" or "int4 blocks"; or "float", if `max_error` left it so.
  std::string form{};
  /// That of its own quantised result, when it is given the float model's input.
  double error = 0;
};

enum class TestSource { Given, Generated, Noise };

/// In lower case.
DUNNOCK_API std::string_view to_string(TestSource source);

/// Later releases may add fields at the end.
struct QuantizeReport {
  std::size_t calibration_samples = 0;
  std::size_t test_samples = 0;
  TestSource source = TestSource::Given;
  std::vector<OutputError> outputs{};
  /// The worst first.
  std::vector<LayerError> layers{};
  /// For a language model: the mean Kullback-Leibler divergence of its next-token distributions
  /// from the float model's, in nats.
  std::optional<double> divergence{};
  /// Of the weights and other constants.
  std::int64_t bytes_before = 0;
  std::int64_t bytes_after = 0;
  /// For a run of the first test sample, or a language model's step of one token.
  double ms_before = 0;
  double ms_after = 0;
};

struct DUNNOCK_API QuantizedNetwork {
  /// Its inputs and outputs are the float network's.
  Network network;
  QuantizeReport report;

  /// Writes a .dnk file with no cache. An earlier file stays whole until the new one is.
  void save(const std::filesystem::path& path) const;
};

/// The inputs that a sample has: all the network's, or only the ids of a language model.
DUNNOCK_API std::vector<Port> sample_ports(const Network& network);

/// `options` are those under which it is measured. The result doesn't depend on their threads.
/// Throws ErrorKind::Unsupported if there is nothing to quantise, or an output's error passes 0.5.
DUNNOCK_API QuantizedNetwork quantize(const Network& network, const QuantizeOptions& settings = {},
                                      const Options& options = {});

}  // namespace dunnock
