#include "backends/opencl/product_form.hpp"

#include <algorithm>
#include <cmath>

#include "core/types.hpp"
#include "ops/packed.hpp"

namespace dunnock::opencl {
namespace {

// Unknown sizes are tried at several scales: as a batch if only the first is unknown, and otherwise
// as tokens or pixels.
constexpr size_t kMagnitudes = 4;
constexpr std::array<int64_t, kMagnitudes> kBatches{1, 1, 4, 32};
constexpr std::array<int64_t, kMagnitudes> kPositions{1, 32, 256, 2048};
constexpr int64_t kUnknownSize = 256;

using Times = std::array<double, kMagnitudes>;

bool is_pointwise(const op::Window& window, const Shape& weights) {
  const auto all_are = [](const auto& list, int64_t value) {
    return std::ranges::all_of(list, [&](int64_t each) { return each == value; });
  };
  return weights.has_rank() && all_are(std::span(weights.begin() + 1, weights.end() - 1), 1) &&
         all_are(window.strides, 1) && all_are(window.pads_before, 0) &&
         all_are(window.pads_after, 0);
}

/// The product of some of a shape's sizes.
int64_t likely_count(const Shape& shape, int first, int end, size_t scale) {
  int64_t count = 1;
  int64_t unknown = shape.has_rank() ? 1 : kPositions[scale];
  for (int axis = std::max(first, 0); axis < end; ++axis) {
    if (shape[axis] != kDynamic) {
      count = std::min(count * std::min(shape[axis], kMostElements), kMostElements);
    } else {
      unknown = axis == 0 && shape.rank() > 2 ? kBatches[scale] : kPositions[scale];
    }
  }
  return std::min(count * unknown, kMostElements);
}

int64_t likely_size(const Shape& shape, int axis) {
  return shape.rank() < -axis || shape[axis] == kDynamic ? kUnknownSize
                                                         : std::min(shape[axis], kMostElements);
}

ProductSize likely_product(const ir::Graph& graph, const ir::Node& node, const Weights* weights,
                           size_t scale) {
  const Shape& x = graph[node.inputs[0]].info.shape;
  const Shape& result = graph[node.outputs[0]].info.shape;
  const int rank = result.rank();
  const auto* matmul = node.as<op::MatMul>();
  const int first_row = matmul != nullptr ? rank - 2 : 0;
  const int64_t rows = likely_count(result, first_row, rank - 1, scale);
  if (weights != nullptr) {
    const bool has_experts = node.as<op::PackedFullyConnected>() != nullptr;
    return {rows, weights->padded_outputs / 4, has_experts ? 1 : weights->groups, weights->taps,
            weights->words};
  }
  return {rows, divide_up(likely_size(result, -1), 4),
          std::min<int64_t>(likely_count(result, 0, first_row, 0), 1 << 16), 1,
          likely_size(x, matmul != nullptr && matmul->transpose_left ? -2 : -1)};
}

/// The products of one form.
struct Family {
  /// For each product, and then for each tiling.
  std::vector<std::vector<Times>> times;
  std::vector<int> chosen;

  /// With these tilings, and one more.
  [[nodiscard]] Times total(int another) const {
    Times sums{};
    for (const std::vector<Times>& product : times) {
      for (size_t scale = 0; scale < kMagnitudes; ++scale) {
        double least = product[another][scale];
        for (const int tiling : chosen) least = std::min(least, product[tiling][scale]);
        sums[scale] += least;
      }
    }
    return sums;
  }
};

/// The mean of the logarithms of the subgraph's times, if a family's part changes so.
double gain_of(const Times& whole, const Times& before, const Times& after) {
  double gain = 0;
  for (size_t scale = 0; scale < kMagnitudes; ++scale) {
    gain += std::log(whole[scale] / (whole[scale] - before[scale] + after[scale])) / kMagnitudes;
  }
  return gain;
}

}  // namespace

ProductForm form_of(const Subgraph& subgraph, const ir::Node& node, const Weights* weights,
                    const Shape& x) {
  const ir::Graph& graph = subgraph.graph;
  const Shape& declared = graph[node.inputs[0]].info.shape;
  const Shape& right = graph[node.inputs[1]].info.shape;
  const auto* forward = node.as<op::Convolution>();
  const auto* matmul = node.as<op::MatMul>();
  ProductForm form{.is_transposed = node.as<op::TransposedConvolution>() != nullptr};
  if (form.is_transposed || (forward != nullptr && !is_pointwise(forward->window, right))) {
    form.axes = std::max(x.rank(), right.rank()) - 2;
  }
  int64_t inputs = declared.rank() > 0 ? declared[-1] : kDynamic;
  if (ops::has_weights(node.op) && right.rank() > 0) inputs = right[-1];
  const bool has_bytes = weights != nullptr && weights->format == Weights::Format::Bytes;
  const bool is_dense = matmul == nullptr || !matmul->transpose_left;
  form.step = is_dense && inputs != kDynamic && inputs % (has_bytes ? 16 : 4) == 0 ? 4 : 1;
  if (weights != nullptr) form.format = static_cast<int>(weights->format);
  if (const auto* packed = node.as<op::PackedFullyConnected>()) {
    form.has_choices = node.input(ops::packed_input::kChoices) != Value::None;
    // A large GPU rounds a few rows many times over sooner than it launches another kernel.
    form.rounds_as_it_loads = packed->quantize_input && subgraph.engine->device.profile().is_large;
  }
  form.normalizes = weights != nullptr && weights->normalization != ir::kNoNode;
  if (weights != nullptr && !weights->depthwise.empty()) {
    const Shape& window = graph[graph.nodes[weights->depthwise[0]].inputs[1]].info.shape;
    form.depthwise_taps = window[1] * window[2];
  }
  return form;
}

std::map<ProductForm, std::vector<int>> choose_tilings(const Subgraph& subgraph) {
  // Each kernel lengthens a cold start. These shares of the subgraph's time are worth one more, and
  // one that takes twice as long to build.
  constexpr double kLeastGain = 0.02;
  constexpr double kWorthOfBuilding = 0.006;
  const Device& device = subgraph.engine->device;
  const std::vector<Tiling> tilings = tilings_for(device);
  const double launch = device.profile().is_large ? kLaunchCycles : 1;

  std::map<ProductForm, Family> families;
  Times whole{};
  for (const int index : subgraph.nodes) {
    const ir::Node& node = subgraph.graph.nodes[index];
    if (ops::is_view(node.op) || ops::is_elementwise(node.op)) continue;
    const auto found = subgraph.weights.find(index);
    const Weights* weights = found == subgraph.weights.end() ? nullptr : &found->second;
    if (!ops::is_product(node.op) ||
        (weights != nullptr && weights->format == Weights::Format::Depthwise)) {
      for (double& time : whole) time += launch;
      continue;
    }
    if (weights == nullptr && has_constant_weights(subgraph.graph, node)) continue;  // A sibling
    const ProductForm form =
        form_of(subgraph, node, weights, subgraph.graph[node.inputs[0]].info.shape);
    std::vector<Times>& times = families[form].times.emplace_back(tilings.size());
    for (size_t scale = 0; scale < kMagnitudes; ++scale) {
      const ProductSize size = likely_product(subgraph.graph, node, weights, scale);
      for (size_t i = 0; i < tilings.size(); ++i) {
        Tiling tiling = fitted(tilings[i], device.limits(), device.limits().group_size);
        const bool is_barred = tiling.uses_image || (form.normalizes && tilings[i].stage == 0) ||
                               (form.has_choices && tiling.rows * tiling.down > 1);
        times[i][scale] =
            is_barred ? 1e30 : cycles_of(form, size, tiling, device.limits()) + launch;
      }
    }
  }

  const auto change = [&](const Times& before, const Times& after) {
    for (size_t scale = 0; scale < kMagnitudes; ++scale)
      whole[scale] += after[scale] - before[scale];
  };
  const auto best_addition = [&](const ProductForm& form, const Times& all, const Times& before) {
    std::pair<double, int> best{-INFINITY, 0};
    for (int tiling = 0; tiling < std::ssize(tilings); ++tiling) {
      const double gain = gain_of(all, before, families.at(form).total(tiling)) -
                          kWorthOfBuilding * (tilings[tiling].build_time(form.step) - 1);
      if (gain > best.first) best = {gain, tiling};
    }
    return best;
  };
  for (auto& [form, family] : families) {
    constexpr Times kOnes{1, 1, 1, 1};
    family.chosen = {best_addition(form, kOnes, kOnes).second};
    change({}, family.total(family.chosen[0]));
  }
  std::map<ProductForm, std::vector<int>> chosen;
  for (auto& [form, family] : families) {
    // The first is chosen again, now that it is known how much the family matters.
    const Times fastest = family.total(family.chosen[0]);
    family.chosen.clear();
    family.chosen = {best_addition(form, whole, fastest).second};
    change(fastest, family.total(family.chosen[0]));
    while (true) {
      const Times before = family.total(family.chosen[0]);
      const auto [gain, tiling] = best_addition(form, whole, before);
      if (gain < kLeastGain) break;
      family.chosen.push_back(tiling);
      change(before, family.total(tiling));
    }
    chosen[form] = family.chosen;
  }
  return chosen;
}

}  // namespace dunnock::opencl
