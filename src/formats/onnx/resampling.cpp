// Operators that read an image between its pixels.

#include <algorithm>

#include "formats/onnx/families.hpp"

namespace dunnock::onnx {
namespace {

using op::Coordinates;
using op::Interpolation;
using op::NearestRounding;

/// What says how large a Resize's output is. Each may be left out.
struct Target {
  Term sizes;
  Term scales;
  Term region;
};

/// Whether constants show that the entry's axis is left as it is.
bool leaves_alone(const op::Resize& op, const Target& target, Term x, int entry) {
  if (op.coordinates == Coordinates::Region || op.coordinates == Coordinates::HalfPixelUnshifted) {
    return false;
  }
  const std::optional<std::vector<double>> values =
      target.scales ? target.scales.reals() : target.sizes.reals();
  if (!values || values->size() != op.axes.size()) return false;
  const int64_t same = target.scales ? 1 : x.size(op.axes[entry]);
  return same > 0 && (*values)[entry] == static_cast<double>(same);
}

/// Names only the axes that change, and puts an image's channels last.
Term resized(SourceLayer& layer, op::Resize op, Term x, Target target) {
  if (!target.sizes && !target.scales) invalid("it needs scales or sizes");
  if (op.axes.empty()) {
    const Term list = target.sizes ? target.sizes : target.scales;
    const int64_t rank = x.shape().has_rank() ? x.rank() : list.fixed_size(0);
    for (int axis = 0; axis < std::min<int64_t>(rank, kMaxRank); ++axis) op.axes.push_back(axis);
    x = x.with_rank(static_cast<int>(op.axes.size()));
  }
  const bool is_image = x.shape().rank() == 4;
  Integers entries;
  std::vector<int> axes;
  for (int entry = 0; entry < std::ssize(op.axes); ++entry) {
    const int axis = op.axes[entry];
    if (leaves_alone(op, target, x, entry)) continue;
    entries.push_back(entry);
    axes.push_back(is_image ? ops::normalize_axis(axis, 4) : axis);
  }
  if (axes.empty() && !is_quantized(x.info())) return x;
  if (!axes.empty() && axes.size() < op.axes.size()) {
    if (target.sizes) target.sizes = target.sizes.gather(layer.list(entries));
    if (target.scales) target.scales = target.scales.gather(layer.list(entries));
    op.axes = axes;
  }
  const bool channels_first = is_image && std::ranges::count(axes, 3) > 0;
  if (channels_first) {
    for (int& axis : op.axes) axis = std::array{0, 3, 1, 2}[ops::normalize_axis(axis, 4)];
    x = x.channels_last();
  }
  const Term y = x.apply(op, {target.sizes, target.scales, target.region}, layer.result());
  return channels_first ? y.channels_first() : y;
}

Interpolation read_mode(SourceLayer& layer, std::string_view fallback) {
  const std::string_view mode = layer.string("mode", fallback);
  if (mode == "nearest") return Interpolation::Nearest;
  if (mode == "linear" || mode == "bilinear") return Interpolation::Linear;
  if (mode == "cubic" || mode == "bicubic") return Interpolation::Cubic;
  unsupported("mode \"{}\" isn't implemented", mode);
}

Term resize_input(SourceLayer& layer, const op::Resize& op) {
  if (op.coordinates == Coordinates::Region) return layer.input(0);
  if (op.interpolation == Interpolation::Nearest) return layer.moved_input();
  layer.use_integers({0});
  return layer.input(0);
}

/// Upsample, and Resize before opset 11.
void upsample(SourceLayer& layer) {
  op::Resize op{.interpolation = read_mode(layer, "nearest"),
                .coordinates = Coordinates::Asymmetric,
                .rounding = NearestRounding::Floor};
  std::vector<float> given = layer.reals("scales");
  if (layer.has("height_scale")) {
    given = {1, 1, layer.real("height_scale", 1), layer.real("width_scale", 1)};
  }
  Term scales =
      given.empty() ? layer.input(1) : layer.constant(Tensor::of({std::ssize(given)}, given));
  Term x = resize_input(layer, op);
  const std::optional<std::vector<double>> known = scales.reals();
  const bool only_grows = layer.op() == "Upsample" ||
                          (known && std::ranges::all_of(*known, [](double by) { return by >= 1; }));
  if (op.interpolation == Interpolation::Nearest && !only_grows) {
    // An axis that shrinks rounds up.
    op::Resize shrink = op;
    shrink.rounding = NearestRounding::Ceil;
    x = resized(layer, shrink, x,
                {layer.none(), scales.binary(op::BinaryKind::Minimum, 1), layer.none()});
    scales = scales.binary(op::BinaryKind::Maximum, 1);
  }
  layer.output(resized(layer, op, x, {layer.none(), scales, layer.none()}));
}

void keep_aspect_ratio(SourceLayer& layer, const op::Resize& op, Term x, Target& target) {
  const size_t policy =
      layer.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  if (policy == 0 || !target.sizes) return;
  Term before = x.dimensions().cast(DataType::Float32);
  if (!op.axes.empty()) before = before.gather(layer.list({op.axes.begin(), op.axes.end()}));
  const Term scale = (target.sizes.cast(DataType::Float32) / before)
                         .reduce(policy == 1 ? op::ReduceKind::Min : op::ReduceKind::Max, {0});
  target.scales = scale.broadcast_to(before.dimensions());
  target.sizes = (scale * before + 0.5).cast(DataType::Int64);
}

void resize(SourceLayer& layer) {
  if (layer.opset() < 11) return upsample(layer);
  constexpr std::array kCoordinates{Coordinates::HalfPixel,       Coordinates::HalfPixelSymmetric,
                                    Coordinates::HalfPixelOrZero, Coordinates::HalfPixelUnshifted,
                                    Coordinates::AlignCorners,    Coordinates::Asymmetric,
                                    Coordinates::Region};
  constexpr std::array kRoundings{NearestRounding::HalfDown, NearestRounding::HalfUp,
                                  NearestRounding::Floor, NearestRounding::Ceil};
  op::Resize op{.interpolation = read_mode(layer, "nearest"),
                .coordinates = kCoordinates[layer.choice(
                    "coordinate_transformation_mode",
                    {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel",
                     "tf_half_pixel_for_nn", "align_corners", "asymmetric", "tf_crop_and_resize"})],
                .rounding = kRoundings[layer.choice(
                    "nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"})],
                .cubic_coefficient = layer.real("cubic_coeff_a", -0.75F),
                .exclude_outside = layer.flag("exclude_outside"),
                .antialias = layer.flag("antialias"),
                .extrapolation = layer.real("extrapolation_value", 0)};
  for (const int64_t axis : layer.integers("axes")) {
    if (axis < -kMaxRank || axis >= kMaxRank) invalid("axis {} is out of range", axis);
    op.axes.push_back(static_cast<int>(axis));
  }
  // An empty tensor stands for an input that is left out.
  const auto given = [&](size_t index) {
    const Term value = layer.optional_input(index);
    return value && value.shape().element_count() != 0 ? value : layer.none();
  };
  Target target{given(3), given(3) ? layer.none() : given(2), layer.none()};
  if (op.coordinates == Coordinates::Region && given(1)) {
    target.region = given(1).cast(DataType::Float32);
  }
  const Term x = resize_input(layer, op);
  keep_aspect_ratio(layer, op, x, target);
  layer.output(resized(layer, op, x, target));
}

void grid_sample(SourceLayer& layer) {
  constexpr std::array kPaddings{op::GridPadding::Zeros, op::GridPadding::Border,
                                 op::GridPadding::Reflection};
  const op::GridSample op{
      read_mode(layer, "linear"),
      kPaddings[layer.choice("padding_mode", {"zeros", "border", "reflection"})],
      layer.flag("align_corners")};
  layer.output(layer.ranked_input(0).channels_last().apply(op, {layer.input(1)}).channels_first());
}

void affine_grid(SourceLayer& layer) {
  const Term theta = layer.input(0).with_rank(3);
  const int64_t axes = theta.size(1) != kDynamic ? theta.size(1) : layer.input(1).fixed_size(0) - 2;
  if (axes != 2 && axes != 3) invalid("it needs 2 or 3 spatial axes, but has {}", axes);
  const Term sizes = layer.input(1).slice(0, 2, kEnd);
  const bool align_corners = layer.flag("align_corners");
  std::vector<Term> coordinates;
  for (int64_t axis = axes - 1; axis >= 0; --axis) {
    const Term size = sizes.at(axis).cast(theta.type());
    const Term index = sizes.at(axis).iota().cast(theta.type());
    const Term place = align_corners ? index * 2 / (size - 1).binary(op::BinaryKind::Maximum, 1)
                                     : (index * 2 + 1) / size;
    coordinates.push_back((place - 1).unsqueeze(integers_from(1, axes - axis)).broadcast_to(sizes));
  }
  coordinates.push_back(theta.scalar(1).broadcast_to(sizes));
  const Term points = stack(coordinates, -1).reshape({-1, axes + 1});
  layer.output(points.apply(op::MatMul{.transpose_right = true}, {theta})
                   .reshape_to(concatenate({theta.dimension(0), sizes, layer.list({axes})})));
}

void roi_align(SourceLayer& layer) {
  const bool half_pixel =
      layer.choice("coordinate_transformation_mode", {"half_pixel", "output_half_pixel"}) == 0;
  const op::RoiAlign op{
      layer.choice("mode", {"avg", "max"}) == 0 ? op::PoolKind::Average : op::PoolKind::Max,
      layer.integer("output_height", 1),
      layer.integer("output_width", 1),
      layer.integer("sampling_ratio", 0),
      layer.real("spatial_scale", 1),
      half_pixel && (layer.opset() >= 16 || layer.has("coordinate_transformation_mode"))};
  const Term x = layer.input(0).with_rank(4).channels_last();
  layer.output(x.apply(op, {layer.input(1), layer.input(2)}).channels_first());
}

/// The pixels that the bins of each region cover along one axis.
struct Bins {
  /// [regions, bins, the most in a bin]. A smaller bin repeats its last.
  Term pixels;
  Term are_filled;  ///< [regions, bins]
};

/// `first` and `last` are columns of whole numbers, with a row for each region.
Bins cut_into_bins(Term first, Term last, int64_t count, Term size) {
  using op::BinaryKind;
  const Term step = (last - first + 1).binary(BinaryKind::Maximum, 1).cast(DataType::Float32) /
                    static_cast<double>(count);
  const Term bin = size.list({count}).iota().cast(DataType::Float32);
  const auto edge = [&](Term offset) {
    return (first + offset.cast(DataType::Int64)).clamp(size.scalar(0), size);
  };
  const Term start = edge((bin * step).unary(op::UnaryKind::Floor));
  const Term end = edge(((bin + 1) * step).unary(op::UnaryKind::Ceil));
  const Term most =
      (end - start).apply(op::Reduce{op::ReduceKind::Max}).binary(BinaryKind::Maximum, 1);
  const Term pixels = (start.unsqueeze({2}) + most.iota())
                          .binary(BinaryKind::Minimum, end.unsqueeze({2}) - 1)
                          .binary(BinaryKind::Maximum, 0);
  return {pixels, start.compare(op::CompareKind::Less, end)};
}

void max_roi_pool(SourceLayer& layer) {
  const Term x = layer.input(0).with_rank(4).channels_last();
  const Term regions = layer.input(1).with_sizes({kDynamic, 5});
  const Integers counts = layer.integers("pooled_shape");
  if (counts.size() != 2 || std::ranges::min(counts) < 1) {
    invalid("pooled_shape must be a positive height and width");
  }
  // Ties round away from zero.
  const Term scaled = (regions * layer.real("spatial_scale", 1)).cast(DataType::Float64);
  const Term corners = (scaled + scaled.unary(op::UnaryKind::Sign) * 0.5).cast(DataType::Int64);
  const auto corner = [&](int column) { return corners.slice(1, column, column + 1); };
  const Bins rows = cut_into_bins(corner(2), corner(4), counts[0], x.dimension(1));
  const Bins columns = cut_into_bins(corner(1), corner(3), counts[1], x.dimension(2));
  const Term images = regions.at(0, 1).cast(DataType::Int64).unsqueeze({1, 2});
  const Term lines = x.reshape_to(concatenate({x.count(0, 2), x.dimensions(2)}));
  const auto pool_region = [&](const Trip& trip) {
    const Term band =
        lines.gather(layer.term(trip.slices[0])).reduce(op::ReduceKind::Max, {1}, false);
    const Term taps = band.gather(layer.term(trip.slices[1]), 1);
    return TripResult{.collected = {taps.reduce(op::ReduceKind::Max, {2}, false)}};
  };
  const LoopInputs loop{.scanned = {images * x.dimension(1) + rows.pixels, columns.pixels}};
  const Term y =
      layer.term(layer.emitter().add_loop(loop, pool_region)[0])
          .reshape_to(concatenate({regions.dimension(0), layer.list(counts), x.dimension(3)}));
  const Term filled = rows.are_filled.unsqueeze({2, 3}).binary(
      op::BinaryKind::And, columns.are_filled.unsqueeze({1, 3}));
  layer.output(filled.select(y, y.scalar(0))
                   .with_sizes({regions.size(0), counts[0], counts[1], x.size(3)})
                   .channels_first());
}

constexpr Lowering kResamplingLowerings[] = {
    {"AffineGrid", affine_grid, "Range, MatMul"},
    {"GridSample", grid_sample, "GridSample"},
    {"MaxRoiPool", max_roi_pool, "Loop, Gather, Reduce"},
    {"Resize", resize, "Resize"},
    {"RoiAlign", roi_align, "RoiAlign"},
    {"Upsample", upsample, "Resize"},
    {"com.microsoft.GridSample", grid_sample, "GridSample"},
};

}  // namespace

Family resampling_family() { return kResamplingLowerings; }

}  // namespace dunnock::onnx
