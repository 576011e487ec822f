#include "backends/cpu/products/dense.hpp"

#include "backends/cpu/lines.hpp"
#include "backends/cpu/products/dynamic.hpp"
#include "backends/cpu/products/line_winograd.hpp"
#include "backends/cpu/stages/blocking.hpp"

namespace dunnock::cpu {
namespace {

// With fewer pixels in a band, the weights would be fetched too often. It is empirical, and a
// multiple of every tallest tile's rows: 3, 4, 6 and 8.
constexpr int64_t kLeastBandPixels = 48;
// With this many, fetching the weights takes a tenth of the time on a core that reads slowly.
constexpr int64_t kMostBandPixels = 256;

/// Work is cut into bands of rows, so a line of pixels is stood on its end.
void stand_upright(ops::WindowGeometry& geometry) {
  const ops::WindowAxis& height = geometry.height;
  if (is_pointwise(geometry)) {
    const int64_t pixels =
        geometry.batch * geometry.depth.input * height.input * geometry.width.input;
    geometry.batch = 1;
    geometry.depth = geometry.width = {};
    geometry.height = {pixels, pixels};
  } else if (is_single(height)) {
    geometry = turned(geometry);
  }
}

Tiling dense_tiling(const DenseWeights& weights, const ops::WindowGeometry& geometry,
                    int64_t element_size) {
  const PanelLayout& layout = weights.layout;
  const ops::WindowAxis& height = geometry.height;
  Tiling tiling = window_tiling(geometry, element_size);
  if (is_pointwise(geometry)) tiling.reach.reset();
  tiling.local_inputs |= 2;
  tiling.grain = tiling.row == 1 ? layout.tile_rows() : 1;
  // Neighbouring bands both stage the rows that they share, which a wide dilation makes many.
  const int64_t shared_rows = (height.size - 1) * height.dilation / height.stride;
  tiling.least_pixels = std::max(kLeastBandPixels, shared_rows / 2 * tiling.row);
  if (weights.panels.size() > band_bytes()) {
    // Each band fetches all the weights, so it is as long as leaves just its left in cache.
    const int64_t staged = width_of(weights.operand.storage) * geometry.input_channels *
                           std::min(height.stride, height.size) *
                           std::min(geometry.width.stride, geometry.width.size);
    const int64_t fitting = band_bytes() / std::min(staged, 4 * words_at_a_time(weights));
    tiling.least_pixels = std::max(tiling.least_pixels, std::min(fitting, kMostBandPixels));
  }
  tiling.column_unit = weights.groups == 1 ? layout.panel_columns() : layout.columns;
  tiling.cycles = static_cast<double>(weights.groups) * layout.cycles_per_row();
  tiling.weight_bytes = weights.panels.size();
  return tiling;
}

}  // namespace

StageSource add_dense(StageList& list, const DenseLayer& layer, ops::WindowGeometry geometry,
                      LayerLinks links, int threads) {
  const DenseWeights& weights = *layer.weights;
  const TensorInfo& input = (*layer.graph)[layer.input()].info;
  std::optional<DynamicQuantizer> quantizer;
  if (weights.dynamic != op::DynamicQuantization::None) {
    const int64_t pixels =
        geometry.batch * geometry.depth.output * geometry.height.output * geometry.width.output;
    const int64_t rows = layer.node->as<op::FullyConnected>() != nullptr ? pixels : geometry.batch;
    const int64_t inputs =
        geometry.batch * geometry.depth.input * geometry.height.input * geometry.width.input;
    const DynamicQuantizer::Scheme scheme{
        weights.dynamic, weights.operand.storage,
        weights.layout.kernel->activations == ActivationFormat::UInt8};
    quantizer.emplace(scheme, rows, inputs / rows * geometry.input_channels, pixels / rows, threads,
                      layer.isa);
    links.input = quantizer->add_to(list, links.input);
    links.input_is_encoded = true;
  }
  stand_upright(geometry);
  if (weights.line && takes_line_winograd(geometry)) {
    return list.add(line_winograd_stage(layer, geometry), {links.input, links.operand});
  }

  const Finisher finisher = layer.finisher(links.encoding);
  Tiling tiling = dense_tiling(weights, geometry, finisher.element_size());
  tiling.bind = [=, &layer, tensor = links.input_is_encoded ? nullptr : &input](
                    const TileLimits& limits) -> TileKernel {
    const int64_t width = geometry.width.output;
    const int64_t image = geometry.height.output * width;
    const DenseBands bands(*layer.weights, geometry, divide_up(limits.pixels, width), tensor,
                           layer.isa);
    const auto run = [=, most = columns_at_a_time(*layer.weights)](Tile tile) {
      const auto* from = static_cast<const std::byte*>(tile.inputs[0]);
      // Divisions tell on the smallest layers, which are mostly of this kind.
      const std::byte* left =
          width == 1 && tile.first_pixel < image
              ? bands.stage(from, 0, tile.first_pixel, tile.pixels, tile.scratch)
              : bands.stage(from, tile.first_pixel / image, tile.first_pixel % image / width,
                            tile.pixels / width, tile.scratch);
      for (const int64_t end = tile.first_column + tile.columns; tile.first_column < end;
           tile.first_column += most) {
        tile.columns = std::min(most, end - tile.first_column);
        const OutputRegion region = finisher.region(tile);
        finisher.produce(region, tile.scratch + bands.scratch_bytes(), [&](Results results) {
          if (quantizer) quantizer->describe(from, tile.first_pixel, results);
          bands.multiply(left, region, results, tile.scratch);
        });
      }
    };
    return {run, bands.scratch_bytes() + finisher.scratch_bytes(limits.pixels * limits.columns)};
  };
  const std::string algorithm =
      std::string(quantizer ? "dense_dynamic" : "dense") +
      (weights.operand.storage == StorageType::Byte ? "_dot" : "") +
      (weights.layout.kernel->narrow != nullptr && !is_half_tensor(input) ? "_half" : "");
  return list.add({{kernel_name(algorithm, input, layer.isa)}, std::move(tiling)},
                  {links.input, links.operand});
}

}  // namespace dunnock::cpu
