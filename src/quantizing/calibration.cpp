#include "quantizing/calibration.hpp"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "core/errors.hpp"
#include "core/types.hpp"
#include "graph/packed_weights.hpp"
#include "ops/packed.hpp"
#include "quantizing/numerics/rounding.hpp"

namespace dunnock::quantizing {
namespace {

/// The layers that meet the same rows, such as attention's three projections.
struct LayerInput {
  Moments moments;
  std::vector<size_t> layers{};
};

ops::WindowGeometry rows_of(const ir::Node& node, const Shape& input, const Shape& weights) {
  if (const auto* op = node.as<op::Convolution>()) return ops::geometry_of(*op, input, weights);
  ops::WindowGeometry geometry;
  geometry.batch = input.rank() > 2 ? input[0] : 1;
  geometry.width.input = product(input, 0, input.rank() - 1) / geometry.batch;
  geometry.width.output = geometry.width.input;
  return geometry;
}

/// Processors without a dot product for bytes add each two neighbouring products in 16 bits, and
/// those of the next word too, wherever the weights are sure not to overflow that. So the weights
/// are kept within those bounds, but for the layers that such processors take in other ways.
int64_t summed_bits(const ir::Node& node, const Layer& layer) {
  constexpr int64_t kNeighbour = 1;
  constexpr int64_t kNextWord = 4;
  const Shape& shape = layer.reader.weights.shape();
  if (layer.form == Form::Blocks || layer.is_table || layer.reader.groups > 1 ||
      shape[-1] % 2 != 0) {
    return 0;
  }
  if (const auto* op = node.as<op::Convolution>()) {
    const std::vector<int64_t>& strides = op->window.strides;
    const bool is_winograd = shape.rank() == 4 && shape[1] == 3 && shape[2] == 3 &&
                             std::ranges::count(strides, 1) == std::ssize(strides);
    if (layer.form != Form::Static || is_winograd || is_thin(layer.reader)) return 0;
  } else if (node.as<op::FullyConnected>() == nullptr) {
    return 0;
  }
  const bool is_long = shape[-1] % 8 == 0 && product(shape, 1, shape.rank()) >= 16;
  return kNeighbour | (is_long ? kNextWord : 0);
}

/// Those with which no input makes a sum pass 32 bits. `input` is empty for a dynamic layer.
Floats least_scales(std::span<const float> weights, int64_t outputs, const Floats& bias,
                    const TensorInfo& input) {
  constexpr double kRoom = 0x1p29;
  const double largest_input = input.type == DataType::Int16 ? 32768 : 255;
  const size_t depth = weights.size() / outputs;
  Floats least(outputs);
  for (size_t output = 0; output < least.size(); ++output) {
    double sum = 0;
    for (const float weight : weights.subspan(output * depth, depth)) sum += std::abs(weight);
    sum *= largest_input / 2;
    if (is_quantized(input) && !bias.empty()) {
      sum = std::max<double>(sum, std::abs(bias[output]) / input.quantization.scales[0]);
    }
    least[output] = static_cast<float>(sum / kRoom);
  }
  return least;
}

/// Has the layer's mean result be the float layer's, for an input with these means.
void correct_bias(Layer& layer, const RoundedWeights& rounded, const Floats& means) {
  const std::span<const float> weights = layer.reader.weights.values<float>();
  const std::span<const int8_t> integers = rounded.integers.values<int8_t>();
  const int64_t outputs = rounded.integers.shape()[0];
  const int64_t depth = rounded.integers.shape()[1];
  const int64_t channels = layer.reader.weights.shape()[-1];
  const int64_t blocks = std::ssize(rounded.scales) / outputs;
  const auto& [factors, offsets] = layer.equalization;
  Floats stored = means;
  for (int64_t i = 0; i < std::ssize(stored); ++i) {
    const int64_t channel = i / depth * channels + i % channels;
    if (!offsets.empty()) stored[i] -= offsets[channel];
    if (!factors.empty()) stored[i] /= factors[channel];
  }
  layer.bias.resize(outputs);
  for (int64_t output = 0; output < outputs; ++output) {
    const int64_t first = output / (outputs / layer.reader.groups) * depth;
    double bias = layer.bias[output];
    for (int64_t k = 0; k < depth; ++k) {
      const double scale =
          rounded.scales[output * blocks + (blocks > 1 ? k / ops::kRoundedInputs : 0)];
      bias += double{weights[output * depth + k]} * means[first + k] -
              scale * integers[output * depth + k] * stored[first + k];
    }
    layer.bias[output] = static_cast<float>(bias);
  }
}

class Calibrator {
 public:
  Calibrator(const Job& job, std::vector<Layer>& layers, Encodings& encodings)
      : job_(job),
        graphs_(graphs_of(job.module.graph)),
        layers_(layers),
        encodings_(encodings),
        workers_(*job.options.context),
        input_of_(layers.size()) {}

  void observe(const Samples& samples) {
    // Factors come from half of the samples and ranges from all, so that the ranges show how far
    // other inputs go beyond those that the factors were fitted to.
    Probes channels;
    encodings_.watch_channels(channels);
    run("Equalising", channels, samples, 2);
    encodings_.choose_factors();

    Probes values;
    encodings_.watch_values(values);
    watch_inputs(values);
    run("Calibrating", values, samples, 1);
    flush(1);
    encodings_.choose_ranges();
  }

  void round_all() {
    for (size_t index = 0; index < layers_.size(); ++index) {
      job_.tell("Rounding", index, layers_.size());
      Layer& layer = layers_[index];
      layer.bias = layer.is_table ? Floats() : bias_of(*graphs_[layer.graph], node_of(layer));
      if (layer.owner == index) {
        round(index);
      } else {
        layer.integers = layers_[layer.owner].integers;
        layer.scales = layers_[layer.owner].scales;
      }
    }
    job_.tell("Rounding", layers_.size(), layers_.size());
  }

 private:
  [[nodiscard]] const ir::Node& node_of(const Layer& layer) const {
    return graphs_[layer.graph]->nodes[layer.node];
  }

  void run(std::string_view stage, Probes& probes, const Samples& samples, size_t step) {
    if (probes.empty()) return;
    Runner runner(job_, probes.load(job_.module, job_.options));
    const size_t count = (samples.count + step - 1) / step;
    for_each_run(job_, stage,
                 part_of(samples, count, [step](size_t index) { return index * step; }),
                 [&](std::span<const Input> inputs, bool is_first) {
                   runner.run(inputs, is_first, false);
                   probes.require_finite();
                   flush(kRowsWorthAProduct);
                 });
  }

  void flush(int64_t least_rows) {
    workers_.share(std::ssize(inputs_), [&](int64_t input, int thread) {
      inputs_[input].moments.flush(workers_, thread, least_rows);
    });
  }

  /// The record of a recent fully connected layer that meets the same rows as this one, if any.
  [[nodiscard]] LayerInput* sibling_of(size_t index) const {
    constexpr size_t kRecent = 8;
    const auto key_of = [&](const Layer& layer) {
      const bool is_plain = !layer.is_shared && node_of(layer).as<op::FullyConnected>() != nullptr;
      return std::tuple(is_plain, layer.graph, node_of(layer).inputs[0],
                        Moments::block_of(layer.reader.weights.shape()));
    };
    const auto own = key_of(layers_[index]);
    for (size_t other = index - std::min(index, kRecent); other < index; ++other) {
      if (std::get<0>(own) && key_of(layers_[other]) == own) return input_of_[other];
    }
    return nullptr;
  }

  void watch_inputs(Probes& probes) {
    // A loop meets a layer many times in one run.
    constexpr int64_t kMostWaiting = 2048;
    int64_t bytes = 0;
    inputs_.reserve(layers_.size());  // So that none moves.
    for (size_t index = 0; index < layers_.size(); ++index) {
      const Layer& layer = layers_[index];
      const ir::Node& node = node_of(layer);
      if (node.as<op::FullyConnected>() == nullptr && node.as<op::Convolution>() == nullptr)
        continue;
      const Shape& shape = layer.reader.weights.shape();
      // Layers that share weights add to one record.
      LayerInput*& input = input_of_[layer.owner];
      if (LayerInput* sibling = sibling_of(index)) {
        (input = sibling)->layers.push_back(index);
        continue;
      }
      if (input == nullptr) {
        bytes += 4 * Moments::block_of(shape) * product(shape, 1, shape.rank());
        if (bytes > job_.options.limits.total_bytes) {
          fail(ErrorKind::Limit, "calibration needs more than the limit of {} bytes in all",
               job_.options.limits.total_bytes);
        }
        input = &inputs_.emplace_back(LayerInput{{shape, layer.reader.groups}, {index}});
      }
      probes.watch(
          layer.graph, node.inputs[0],
          [this, &node, &shape, &moments = input->moments](std::span<const TensorView> seen) {
            moments.sample(seen[0].values<float>().data(), rows_of(node, seen[0].shape(), shape));
            moments.flush(workers_, 0, kMostWaiting);
          });
    }
  }

  void equalize(size_t index, const LayerInput* input) {
    // With fewer rows, the factors and offsets would suit only those.
    constexpr int64_t kLeastRows = 16;
    Layer& layer = layers_[index];
    if (layer.form == Form::Static) {
      layer.equalization.factors = encodings_.of(node_of(layer).inputs[0]).factors;
      return;
    }
    if (input == nullptr || layer.form != Form::Dynamic || layer.is_shared ||
        input->moments.examples().empty() || input->moments.rows() < kLeastRows) {
      return;
    }
    if (index != input->layers[0]) {
      layer.equalization = layers_[input->layers[0]].equalization;
      return;
    }
    std::vector<Reader> readers;
    for (const size_t each : input->layers) readers.push_back(layers_[each].reader);
    layer.equalization = equalize_rows(input->moments.examples(), input->moments.means(), readers);
  }

  void round(size_t index) {
    Layer& layer = layers_[index];
    const ir::Node& node = node_of(layer);
    const LayerInput* input = input_of_[index];
    if (input != nullptr && input->moments.rows() == 0) input = nullptr;  // It never ran.
    equalize(index, input);
    const Floats& factors = layer.equalization.factors;
    const Floats scaled = factors.empty() ? Floats() : scaled_weights(layer.reader, factors);
    const std::span<const float> weights =
        factors.empty() ? layer.reader.weights.values<float>() : scaled;
    const Shape& shape = layer.reader.weights.shape();

    Grid grid{.bits = layer.bits, .summed_bits = summed_bits(node, layer)};
    if (layer.form == Form::Blocks) {
      grid.block = ops::kRoundedInputs;
    } else {
      grid.least_scales = least_scales(
          weights, shape[0], layer.bias,
          layer.form == Form::Static ? encodings_.of(node.inputs[0]).info : TensorInfo());
    }
    const bool corrects =
        input != nullptr && !layer.is_shared && (layer.form != Form::Blocks || !layer.bias.empty());
    // A table's rows are used as they are, with nothing to make up for their errors. Both are
    // empirical.
    const float damping = layer.is_tied ? 0.2F : 0.05F;
    const RoundedWeights rounded = round_weights(
        weights, shape[0], grid,
        input != nullptr ? input->moments.feedback(factors, corrects, damping, workers_)
                         : std::vector<Feedback>(),
        workers_);
    if (corrects) correct_bias(layer, rounded, input->moments.means());
    layer.scales = rounded.scales;
    layer.integers = layer.form == Form::Blocks
                         ? ir::pack_codes(rounded.integers, false, layer.bits, grid.block)
                         : rounded.integers.reshaped(shape);
  }

  static constexpr int64_t kRowsWorthAProduct = 192;

  const Job& job_;
  std::vector<ir::Graph*> graphs_;
  std::vector<Layer>& layers_;
  Encodings& encodings_;
  Workers workers_;
  std::vector<LayerInput> inputs_;
  /// By layer. Null for one that isn't watched, or doesn't own its weights.
  std::vector<LayerInput*> input_of_;
};

}  // namespace

void calibrate(const Job& job, const Samples& samples, std::vector<Layer>& layers,
               Encodings& encodings) {
  Calibrator calibrator(job, layers, encodings);
  if (samples.count > 0) calibrator.observe(samples);
  calibrator.round_all();
}

}  // namespace dunnock::quantizing
