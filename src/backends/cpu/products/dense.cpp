#include "backends/cpu/products/dense.hpp"

#include "backends/cpu/lines.hpp"
#include "backends/cpu/products/blocking.hpp"
#include "backends/cpu/products/dynamic.hpp"

namespace dunnock::cpu {
namespace {

// With fewer pixels in a band, the weights would be fetched too often. It is empirical, and a
// multiple of every tallest tile's rows: 3, 4, 6 and 8.
constexpr int64_t kLeastBandPixels = 48;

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

struct Cuts {
  Intervals bands;
  Intervals parts;
};

Cuts cut(const DenseWeights& weights, const ops::WindowGeometry& geometry, bool has_steps,
         int threads) {
  const PanelLayout& layout = weights.layout;
  const int64_t images = geometry.batch * geometry.depth.output;
  const int64_t rows = geometry.height.output;
  const int64_t width = geometry.width.output;
  const int64_t left_bytes = width_of(weights.operand.storage) * geometry.input_channels *
                             geometry.depth.size *
                             std::min(geometry.height.stride, geometry.height.size) *
                             std::min(geometry.width.stride, geometry.width.size);
  const int64_t pixel_bytes = left_bytes + (has_steps ? 4 : 1) * weights.outputs();
  const int64_t band_pixels = std::max(band_bytes() / pixel_bytes, kLeastBandPixels);
  // Neighbouring bands both stage the rows that they share, which a wide dilation makes many.
  const int64_t shared_rows =
      (geometry.height.size - 1) * geometry.height.dilation / geometry.height.stride;
  const int64_t least_bands =
      divide_up(rows, std::max(divide_up(band_pixels, width), shared_rows / 2));
  const int64_t row_unit = width == 1 ? layout.tile_rows() : 1;
  const int64_t column_unit = weights.groups == 1 ? layout.panel_columns() : layout.columns;

  // Threads share out whichever operand is the larger, and each reads all of the other. The least
  // shares here, of 2 rows and of 4 or 16 panels for each thread, are empirical.
  const int64_t units = divide_up(weights.outputs(), column_unit);
  const bool few_rows = images * divide_up(rows, row_unit) < 2 * threads;
  const bool large_weights =
      weights.panels.size() > std::max(images * rows * width * left_bytes, band_bytes());
  if (threads > 1 && units >= threads && (few_rows || (large_weights && units >= 4 * threads))) {
    return {{rows, least_bands, row_unit},
            {weights.outputs(), units >= 16 * threads ? 2 * threads : threads, column_unit}};
  }
  return {{rows, shareable(least_bands, images, threads), row_unit}, {weights.outputs(), 1}};
}

}  // namespace

Kernel dense_kernel(const DenseLayer& layer, ops::WindowGeometry geometry, int threads) {
  const DenseWeights& weights = *layer.weights;
  const TensorInfo& input = (*layer.graph)[layer.input()].info;
  const int64_t pixels =
      geometry.batch * geometry.depth.output * geometry.height.output * geometry.width.output;

  ScratchLayout scratch;
  std::optional<DynamicQuantizer> quantizer;
  if (weights.dynamic != op::DynamicQuantization::None) {
    const int64_t rows = layer.node->as<op::FullyConnected>() != nullptr ? pixels : geometry.batch;
    const int64_t inputs =
        geometry.batch * geometry.depth.input * geometry.height.input * geometry.width.input;
    const DynamicQuantizer::Scheme scheme{
        weights.dynamic, weights.operand.storage,
        weights.layout.kernel->activations == ActivationFormat::UInt8};
    quantizer.emplace(scheme, rows, inputs / rows * geometry.input_channels, pixels / rows, threads,
                      scratch, layer.isa);
  }
  stand_upright(geometry);

  // A few pixels take as long as it takes to read the weights, at an estimated 24 bytes a cycle.
  const double cycles =
      std::max(static_cast<double>(pixels * weights.groups) * weights.layout.cycles_per_row(),
               static_cast<double>(weights.panels.size()) / 24);
  const Finisher finisher = layer.finisher();
  const Cuts cuts = cut(weights, geometry, finisher.has_steps(), useful_threads(cycles, threads));
  const Blocking blocking(geometry.batch * geometry.depth.output, cuts.bands, cuts.parts, cycles,
                          threads);
  const DenseBands bands(weights, geometry, cuts.bands.largest(), quantizer ? nullptr : &input,
                         layer.isa);
  const int64_t own_scratch = scratch.add(checked_multiply(threads, bands.scratch_bytes()));

  const std::string algorithm = std::string(quantizer ? "dense_dynamic" : "dense") +
                                (weights.operand.storage == StorageType::Byte ? "_dot" : "") +
                                (weights.layout.kernel->narrow != nullptr ? "_half" : "");
  const auto run = [=](const Arguments& arguments) {
    const std::byte* from =
        quantizer ? quantizer->run(arguments.input<float>(0), arguments.scratch, arguments.team)
                  : arguments.input<std::byte>(0);
    const int64_t width = geometry.width.output;
    const auto compute = [&](const OutputBlock& block, std::byte* own) {
      const int64_t first_pixel = (block.image * geometry.height.output + block.first_row) * width;
      const OutputRegion region =
          finisher.region(arguments, geometry.output_channels, first_pixel, block.rows * width,
                          block.first_column, block.columns);
      const std::byte* left = bands.stage(from, block.image, block.first_row, block.rows, own);
      finisher.produce(region, nullptr, [&](Results results) {
        if (quantizer) quantizer->describe(arguments.scratch, first_pixel, results);
        bands.multiply(left, region, results, own);
      });
    };
    blocking.run(arguments.team, arguments.scratch + own_scratch, bands.scratch_bytes(), compute);
  };
  return {kernel_name(algorithm, input, layer.isa), run, scratch.bytes()};
}

}  // namespace dunnock::cpu
