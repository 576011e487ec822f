#include "backends/cpu/products/depthwise_layer.hpp"

#include "backends/cpu/kernels/depthwise.hpp"
#include "backends/cpu/lines.hpp"
#include "backends/cpu/products/dense_bands.hpp"
#include "backends/cpu/products/dynamic.hpp"
#include "core/types.hpp"

namespace dunnock::cpu {
namespace {

/// The byte kernel's words fill up to half of a 32 KiB first-level cache.
constexpr int64_t kMostWords = 4096;

/// The stage that gives the float kernel its input: bytes as floats, and with a multiplier, each
/// channel as many times.
Stage widening_stage(const DepthwiseLayer& layer, const TensorInfo& input) {
  const std::vector<int32_t>& sources = layer.weights->sources;
  std::optional<ByteConverter> convert;
  if (is_quantized(input)) convert.emplace(input, ActivationEncoding{}, layer.isa);
  Tiling tiling = tiling_of(input);
  const int64_t channels = tiling.columns;
  if (!sources.empty()) tiling.columns = std::ssize(sources) - Columns::kSlack;
  tiling.element_size = 4;
  tiling.keeps_columns = sources.empty();
  tiling.column_unit = sources.empty() ? kAlignment / 4 : 0;
  tiling.local_inputs = 1;
  tiling.cycles = static_cast<double>(tiling.columns) / 6;
  tiling.bind = [=, &sources, repeat = kernels<StagingKernels>(layer.isa).repeat](
                    const TileLimits& limits) -> TileKernel {
    const auto run = [=, &sources](const Tile& tile) {
      const auto* from = static_cast<const std::byte*>(tile.inputs[0]);
      std::byte* to = tile.output + 4 * (tile.first_pixel * tile.output_stride + tile.first_column);
      if (sources.empty()) {
        return (*convert)(from + tile.first_pixel * tile.input_stride + tile.first_column,
                          tile.input_stride, to, tile.output_stride, tile.pixels, tile.columns);
      }
      from += tile.first_pixel * channels * (convert ? 1 : 4);
      if (convert) (*convert)(from, channels, tile.scratch, channels, tile.pixels, channels);
      repeat({reinterpret_cast<const float*>(convert ? tile.scratch : from), channels,
              reinterpret_cast<float*>(to), tile.pixels, tile.columns, sources.data()});
    };
    return {run, convert && !sources.empty() ? 4 * limits.pixels * channels : 0};
  };
  return {{kernel_name("widen", input, layer.isa)}, std::move(tiling)};
}

/// Gives either kernel's work the rows of a tile.
template <typename Element>
void aim_at(const Tile& tile, int64_t ring_rows, DepthwiseBand<Element>& work) {
  const int64_t row = tile.first_pixel / work.width.output;
  work.first_row = row % work.height.output;
  work.end_row = work.first_row + tile.pixels / work.width.output;
  work.channels = tile.columns;
  work.pixel_stride = tile.input_stride;
  work.ring_rows = ring_rows > 0 ? ring_rows : std::max<int64_t>(work.height.input, 1);
  const int64_t image = ring_rows > 0 ? 0 : row / work.height.output;
  work.input =
      static_cast<const Element*>(tile.inputs[0]) +
      (image * work.height.input * work.width.input * tile.input_stride + tile.first_column);
}

template <typename Element>
TileKernel real_kernel(void (*convolve)(const DepthwiseRows<Element>&), const DepthwiseLayer& layer,
                       const ops::WindowGeometry& geometry, const Finisher& finisher,
                       const std::optional<DynamicQuantizer>& quantizer, const TileLimits& limits) {
  const auto run = [=, &weights = *layer.weights](const Tile& tile) {
    DepthwiseRows<Element> work{{geometry.height, geometry.width},
                                weights.taps.template as<Element>() + tile.first_column,
                                weights.tap_stride};
    aim_at(tile, limits.ring_rows, work);
    if (!weights.large_bias.empty()) work.large_bias = &weights.large_bias[tile.first_column];
    finisher.produce(finisher.region(tile), tile.scratch, [&](const Results& results) {
      work.results = results;
      if (quantizer) {
        quantizer->describe(static_cast<const std::byte*>(tile.inputs[2]), tile.first_pixel,
                            work.results);
      }
      convolve(work);
    });
  };
  return {run, finisher.scratch_bytes(limits.pixels * limits.columns)};
}

TileKernel byte_kernel(const DepthwiseLayer& layer, const ops::WindowGeometry& geometry,
                       const Finisher& finisher, const TileLimits& limits) {
  constexpr int64_t kWidestTile = 8;
  const DepthwiseWeights& weights = *layer.weights;
  const DepthwiseWeights::Bytes& bytes = *weights.bytes;
  const ops::WindowAxis& width = geometry.width;
  const int64_t column_words = bytes.groups * limits.columns;
  const int64_t extent = (width.size - 1) * width.dilation + 1;
  const int64_t fitting =
      std::max((kMostWords / column_words - extent) / width.stride, 2 * kWidestTile);
  const int64_t chunk =
      std::min(round_up(divide_up(width.output, divide_up(width.output, fitting)), kWidestTile),
               width.output);
  ByteDepthwiseRows rows{{geometry.height, width}};
  rows.padding = bytes.padding;
  rows.flip = bytes.flip;
  rows.groups = bytes.groups;
  rows.phases = std::ssize(bytes.starts) - 1;
  rows.starts = bytes.starts.data();
  rows.taps = bytes.taps.data();
  rows.weights = weights.taps.as<int32_t>();
  rows.tap_stride = weights.tap_stride;
  rows.chunk = chunk;
  ScratchLayout scratch;
  scratch.add(
      4 * (((chunk - 1) * width.stride + extent) * column_words + ByteDepthwiseRows::kSpareWords));
  const int64_t steps = scratch.add(finisher.scratch_bytes(limits.pixels * limits.columns));
  const auto run = [=, convolve =
                           kernels<ByteDepthwiseKernels>(layer.isa).convolve](const Tile& tile) {
    ByteDepthwiseRows work = rows;
    aim_at(tile, limits.ring_rows, work);
    work.weights += tile.first_column;
    work.words = reinterpret_cast<int32_t*>(tile.scratch);
    finisher.produce(finisher.region(tile), tile.scratch + steps, [&](const Results& results) {
      work.results = results;
      convolve(work);
    });
  };
  return {run, scratch.bytes()};
}

}  // namespace

StageSource add_depthwise(StageList& list, const DepthwiseLayer& layer, LayerLinks links,
                          const Specialization& shapes) {
  const DepthwiseWeights& weights = *layer.weights;
  const TensorInfo& input = shapes.info(layer.input());
  ops::WindowGeometry geometry = geometry_of(*layer.node, shapes);
  // Work is cut into bands of rows, so a line of pixels is stood on its end.
  if (is_single(geometry.height)) geometry = turned(geometry);
  const auto& [batch, depth, height, width, channels, outputs, groups] = geometry;

  std::optional<DynamicQuantizer> quantizer;
  if (weights.dynamic != op::DynamicQuantization::None) {
    quantizer.emplace(DynamicQuantizer::Scheme{weights.dynamic, StorageType::Float}, batch,
                      height.input * width.input * channels, height.output * width.output,
                      shapes.threads(), layer.isa);
    links.input = quantizer->add_to(list, links.input);
  }
  // The scales lie after what the quantiser has made, which the widening doesn't pass on.
  const StageSource scales = quantizer ? links.input : StageSource{};
  const bool needs_floats = !weights.bytes && is_quantized(input) && !links.input_is_encoded;
  if ((needs_floats || !weights.sources.empty()) && input.shape.element_count() > 0) {
    links.input = list.add(widening_stage(layer, input), {links.input});
  }

  const Finisher finisher = layer.finisher(links.encoding);
  Tiling tiling = window_tiling(geometry, finisher.element_size());
  tiling.reach->takes_ring = true;
  tiling.local_inputs |= 2;
  tiling.keeps_columns = true;
  tiling.grain = weights.bytes ? std::ssize(weights.bytes->starts) - 1 : 1;
  // A part is whole cache lines, unless a layer before it has a say.
  tiling.column_unit = links.follows_layer ? 1
                                           : kAlignment / (weights.bytes           ? 1
                                                           : is_half_tensor(input) ? 2
                                                                                   : 4);
  // Estimates: 12 multiply-adds or dot products a cycle, and a result costs 6 more.
  const int64_t taps = weights.bytes ? weights.bytes->starts[1] : height.size * width.size;
  tiling.cycles = static_cast<double>(outputs * (taps + 6)) / 12;
  tiling.bind = [=, &layer](const TileLimits& limits) {
    if (layer.weights->bytes) return byte_kernel(layer, geometry, finisher, limits);
    if (is_half_tensor((*layer.graph)[layer.input()].info)) {
      return real_kernel(half_tensor_kernels().convolve, layer, geometry, finisher, {}, limits);
    }
    // The register tiles need at least a vector of channels, and AVX-512's has 16.
    const Isa isa = limits.columns < 16 ? layer.isa.without({Feature::Avx512}) : layer.isa;
    return real_kernel(kernels<DepthwiseKernels>(isa).convolve, layer, geometry, finisher,
                       quantizer, limits);
  };
  return list.add({{kernel_name(weights.bytes ? "depthwise_dot" : "depthwise", input, layer.isa)},
                   std::move(tiling)},
                  {links.input, links.operand, scales});
}

}  // namespace dunnock::cpu
