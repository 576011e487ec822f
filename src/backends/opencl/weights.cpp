#include "backends/opencl/weights.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "core/elements.hpp"
#include "core/memory.hpp"
#include "core/types.hpp"
#include "ops/packed.hpp"

namespace dunnock::opencl {
namespace {

using Format = Weights::Format;

class Packer {
 public:
  Packer(const Device& device, Weights& weights, Team& team, std::vector<Filling>& fillings)
      : device_(device), weights_(weights), team_(team), fillings_(fillings) {}

  /// `element(output, row)` counts outputs through all the groups.
  template <typename Stored, typename Element>
  std::pair<Array, Filling> empty_matrix(DeviceType type, int64_t rows, Element element) const {
    const int64_t groups = weights_.groups;
    const int64_t outputs = weights_.outputs;
    const int64_t padded = weights_.padded_outputs;
    const int64_t count = indexable(checked_multiply(rows, groups * padded));
    const Memory memory = device_.allocate(count * size_of(type), CL_MEM_READ_ONLY);
    const auto fill = [=, &device = device_, &team = team_] {
      constexpr int64_t kBand = 16;  // Of the rows: a cache line of each output's floats.
      const auto packed = std::make_unique_for_overwrite<Stored[]>(count);
      team.run(divide_up(rows, kBand), [&](int64_t band, int) {
        const int64_t pitch = groups * padded;
        const int64_t end = std::min((band + 1) * kBand, rows);
        for (int64_t group = 0; group < groups; ++group) {
          for (int64_t output = 0; output < padded; ++output) {
            Stored* column = packed.get() + group * padded + output;
            for (int64_t row = band * kBand; row < end; ++row) {
              column[row * pitch] = output < outputs ? element(group * outputs + output, row) : 0;
            }
          }
        }
      });
      device.write(memory, std::as_bytes(std::span(packed.get(), count)));
    };
    return {{type, memory}, fill};
  }

  template <typename Stored, typename Element>
  Array matrix(DeviceType type, int64_t rows, const Element& element) const {
    const auto [array, fill] = empty_matrix<Stored>(type, rows, element);
    fill();
    return array;
  }

  /// `element` is called later, so it may refer to nothing but the graph.
  template <typename Stored, typename Element>
  void set_matrix(DeviceType type, int64_t rows, const Element& element) const {
    auto [array, fill] = empty_matrix<Stored>(type, rows, element);
    weights_.matrix = array;
    weights_.elements = rows * weights_.groups * weights_.padded_outputs;
    fillings_.push_back(std::move(fill));
  }

  /// Where each output's weights start.
  [[nodiscard]] std::vector<const std::byte*> starts_of(const ir::Graph& graph) const {
    std::vector<const std::byte*> starts;
    for (const int index : weights_.nodes) {
      const Tensor& tensor = *graph.constant(graph.nodes[index].inputs[1]);
      const size_t bytes = tensor.bytes().size() / tensor.shape()[0];
      for (int64_t output = 0; output < tensor.shape()[0]; ++output) {
        starts.push_back(tensor.bytes().data() + output * bytes);
      }
    }
    return starts;
  }

  /// Adds to `biases` too.
  void pack_normalizing(const ir::Graph& graph, std::vector<float>& biases) const {
    const ir::Node& node = graph.nodes[weights_.normalization];
    const int64_t depth = weights_.inputs;
    const auto row_of = [&](size_t input, double otherwise) {
      return node.input(input) == Value::None ? std::vector(depth, otherwise)
                                              : read_reals(*graph.constant(node.inputs[input]));
    };
    const std::vector<double> scales = row_of(1, 1);
    const std::vector<double> offsets = row_of(2, 0);
    const std::vector<const std::byte*> starts = starts_of(graph);
    const auto weight = [starts](int64_t output, int64_t k) {
      return reinterpret_cast<const float*>(starts[output])[k];
    };
    std::vector<double> means(starts.size());
    team_.run(std::ssize(starts), [&](int64_t output, int) {
      double bias = biases[output];
      double total = 0;
      for (int64_t k = 0; k < depth; ++k) {
        bias += weight(output, k) * offsets[k];
        total += weight(output, k) * scales[k];
      }
      biases[output] = static_cast<float>(bias);
      if (node.as<op::LayerNormalization>()->subtract_mean)
        means[output] = total / static_cast<double>(depth);
    });
    set_matrix<float>(DeviceType::Float, depth, [=](int64_t output, int64_t k) {
      return static_cast<float>(weight(output, k) * scales[k] - means[output]);
    });
  }

  void pack_reals(const ir::Graph& graph, DataType type, bool halves) const {
    const int64_t depth = weights_.taps * weights_.inputs;
    const std::vector<const std::byte*> starts = starts_of(graph);
    const auto whole = [starts](int64_t output, int64_t k) {
      return reinterpret_cast<const float*>(starts[output])[k];
    };
    if (type != DataType::Float32) {
      set_matrix<uint16_t>(element_of(type), depth, [starts](int64_t output, int64_t k) {
        return reinterpret_cast<const uint16_t*>(starts[output])[k];
      });
    } else if (halves) {
      set_matrix<uint16_t>(DeviceType::Half, depth,
                           [=](int64_t output, int64_t k) { return to_float16(whole(output, k)); });
    } else {
      set_matrix<float>(DeviceType::Float, depth, whole);
    }
  }

  void pack_integers(const Tensor& tensor, const std::vector<int32_t>& zero_points) const {
    const int64_t depth = weights_.taps * weights_.inputs;
    const int flip = tensor.type() == DataType::UInt8 ? 128 : 0;
    const auto* bytes = reinterpret_cast<const uint8_t*>(tensor.bytes().data());
    const auto zero = [&zero_points, flip](int64_t output, int64_t) {
      return zero_points[zero_points.size() > 1 ? output : 0] - flip;
    };
    const auto centered = [=](int64_t output, int64_t k) {
      return static_cast<int8_t>(bytes[output * depth + k] ^ flip) - zero(output, 0);
    };
    if (weights_.format != Format::Bytes) {
      return set_matrix<int16_t>(DeviceType::Short, depth, centered);
    }
    const int64_t words = weights_.words;
    const int64_t inputs = weights_.inputs;
    set_matrix<uint32_t>(DeviceType::Int, weights_.taps * words, [=](int64_t output, int64_t k) {
      const int64_t first = k % words * 4;
      const uint8_t* from = bytes + output * depth + k / words * inputs;
      uint32_t word = 0;
      for (int64_t i = first; i < std::min(first + 4, inputs); ++i) {
        word |= static_cast<uint32_t>(from[i] ^ flip) << 8 * (i - first);
      }
      return word;
    });
    weights_.totals = matrix<uint32_t>(DeviceType::Int, 1, [&](int64_t output, int64_t) {
      uint32_t total = 0;
      for (int64_t k = 0; k < depth; ++k) total += centered(output, k);
      return total;
    });
    if (std::ranges::count(zero_points, flip) != std::ssize(zero_points)) {
      weights_.zeros = matrix<int32_t>(DeviceType::Int, 1, zero);
    }
  }

  void pack_codes(const Tensor& codes, const Tensor& scales, const Tensor* zeros, int bits) const {
    const int64_t blocks = scales.shape()[1];
    const int64_t fours = divide_up(weights_.inputs, 4);
    const auto of_size = [&]<typename Four>(DeviceType type) {
      const int64_t row_bytes = blocks * codes.shape()[2];
      const std::byte* bytes = codes.bytes().data();
      set_matrix<Four>(type, fours, [=](int64_t output, int64_t four) {
        Four word = 0;
        copy_bytes(&word, bytes + output * row_bytes + four * sizeof(Four), sizeof(Four));
        return word;
      });
    };
    if (bits == 2) of_size.operator()<uint8_t>(DeviceType::UChar);
    if (bits == 4) of_size.operator()<uint16_t>(DeviceType::UShort);
    if (bits == 8) of_size.operator()<uint32_t>(DeviceType::Int);
    weights_.block = codes.shape()[2] * 8 / bits;
    weights_.scales = table(scales, blocks);
    if (zeros != nullptr) weights_.zeros = table(*zeros, blocks);
  }

 private:
  /// In the narrowest type that holds it all.
  [[nodiscard]] Array table(const Tensor& tensor, int64_t blocks) const {
    const std::vector<double> values = read_reals(tensor);
    const auto at = [&](int64_t output, int64_t block) { return values[output * blocks + block]; };
    const auto is_half = [](double value) {
      constexpr double kLeastNormal = 0x1p-14;
      return from_float16(to_float16(value)) == value &&
             (value == 0 || std::abs(value) >= kLeastNormal);
    };
    if (tensor.type() == DataType::UInt8) return matrix<uint8_t>(DeviceType::UChar, blocks, at);
    if (!std::ranges::all_of(values, is_half)) return matrix<float>(DeviceType::Float, blocks, at);
    return matrix<uint16_t>(DeviceType::Half, blocks, [&](int64_t output, int64_t block) {
      return to_float16(at(output, block));
    });
  }

  const Device& device_;
  Weights& weights_;
  Team& team_;
  std::vector<Filling>& fillings_;
};

std::vector<float> joined_biases(const ir::Graph& graph, const Weights& weights) {
  std::vector<float> biases(weights.groups * weights.outputs);
  for (int64_t group = 0; group < weights.groups; ++group) {
    const Value bias = graph.nodes[weights.nodes[group]].input(2);
    if (bias == Value::None) continue;
    std::ranges::copy(graph.constant(bias)->values<float>(),
                      biases.begin() + group * weights.outputs);
  }
  return biases;
}

}  // namespace

bool is_among_weights(const ir::Node& node, size_t input) {
  using namespace ops::packed_input;
  return input == kWeights || (node.as<op::PackedFullyConnected>() != nullptr &&
                               (input == kScales || input == kZeroPoints));
}

bool has_constant_weights(const ir::Graph& graph, const ir::Node& node) {
  if (!ops::has_weights(node.op) && node.as<op::PackedFullyConnected>() == nullptr) return false;
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (!is_among_weights(node, i) || node.inputs[i] == Value::None) continue;
    const Tensor* constant = graph.constant(node.inputs[i]);
    if (constant == nullptr || constant->bytes().empty()) return false;
  }
  return true;
}

int64_t groups_of(const ir::Node& node) {
  if (const auto* forward = node.as<op::Convolution>()) return forward->groups;
  if (const auto* transposed = node.as<op::TransposedConvolution>()) return transposed->groups;
  const auto* packed = node.as<op::PackedFullyConnected>();
  return packed != nullptr ? packed->experts : 1;
}

Weights pack_weights(const Device& device, const ir::Graph& graph, const std::vector<int>& nodes,
                     int normalization, bool halves, Team& team, std::vector<Filling>& fillings) {
  using namespace ops::packed_input;
  const ir::Node& node = graph.nodes[nodes.front()];
  const auto* packed = node.as<op::PackedFullyConnected>();
  const Tensor& tensor = *graph.constant(node.inputs[kWeights]);
  const Shape& shape = tensor.shape();
  Weights weights{.nodes = nodes,
                  .normalization = normalization,
                  .groups = groups_of(node) * std::ssize(nodes)};
  weights.outputs = shape[0] / groups_of(node);
  if (packed != nullptr && node.input(kScales) != Value::None) {
    weights.format = Format::Codes;
    weights.inputs = shape[1] * shape[2] * 8 / packed->bits;
  } else {
    weights.inputs = shape[-1];
    weights.taps = product(shape, 1, shape.rank() - 1);
    if (!is_float(tensor.type())) {
      const bool is_wide = graph[node.inputs[0]].info.type == DataType::Int16;
      weights.format = is_wide ? Format::Shorts : Format::Bytes;
    }
    if (packed == nullptr && groups_of(node) > 1 && shape[-1] == 1) {
      weights.format = Format::Depthwise;
    }
  }
  weights.words = weights.format == Format::Bytes ? divide_up(weights.inputs, 4) : weights.inputs;
  weights.padded_outputs = round_up(weights.outputs, weights.format == Format::Depthwise ? 1 : 4);

  const Packer packer(device, weights, team, fillings);
  std::vector<float> biases;
  if (nodes.size() > 1 || normalization != ir::kNoNode) biases = joined_biases(graph, weights);
  if (normalization != ir::kNoNode) {
    packer.pack_normalizing(graph, biases);
  } else if (weights.format == Format::Codes) {
    const Value zeros = node.input(kZeroPoints);
    packer.pack_codes(tensor, *graph.constant(node.inputs[kScales]),
                      zeros == Value::None ? nullptr : graph.constant(zeros), packed->bits);
  } else if (is_float(tensor.type())) {
    packer.pack_reals(graph, tensor.type(), halves);
  } else {
    packer.pack_integers(tensor, graph[node.inputs[1]].info.quantization.zero_points);
  }
  if (!biases.empty())
    weights.biases = {DeviceType::Float, device.upload(std::as_bytes(std::span(biases)))};
  return weights;
}

}  // namespace dunnock::opencl
