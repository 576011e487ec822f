// Pools, resizes and local normalisation.

#include <algorithm>

#include "formats/armnn/layer.hpp"

namespace dunnock::armnn_file {
namespace {

/// Puts zeros in place of the windows that hold only padding. One that starts after the input is
/// dropped, whichever way the size is rounded.
Term clear_empty_windows(Term pooled, Term x, const op::Pool& pool) {
  const op::Window& window = pool.window;
  for (int i = 0; i < std::ssize(pool.size); ++i) {
    const int64_t before = window.pads_before[i];
    const int64_t stride = window.strides[i];
    if (std::max(before, window.pads_after[i]) < pool.size[i]) continue;
    const int64_t reaching = divide_up(x.fixed_size(i + 1) + before, stride);
    int64_t count = pooled.fixed_size(i + 1);
    if (!pool.ceil_mode && count > reaching) --count;
    const int64_t last = std::min(count, reaching);
    const int64_t first =
        std::min(last, before < pool.size[i] ? 0 : (before - pool.size[i]) / stride + 1);
    Integers pads(size_t{2} * pooled.rank());
    pads[2 * i + 2] = first;
    pads[2 * i + 3] = count - last;
    const Term pairs = x.list(pads).reshape({-1, 2});
    pooled = pooled.slice(i + 1, first, last).apply(op::Pad{}, {pairs});
  }
  return pooled;
}

/// `pool` has the sizes and the window.
Terms apply_pool(const SourceLayer& layer, op::Pool pool, schema::PoolAlgorithm algorithm,
                 schema::ShapeRounding rounding, schema::PaddingMethod padding,
                 schema::Layout layout) {
  op::Window& window = pool.window;
  const int axes = static_cast<int>(pool.size.size());
  Term x = from_layout(of_rank(layer.x(), axes + 2), layout);
  pool.kind = choose(algorithm, {op::PoolKind::Max, op::PoolKind::Average, op::PoolKind::Average});
  pool.ceil_mode = choose(rounding, {false, true});
  const bool has_pads =
      std::ranges::max(window.pads_before) > 0 || std::ranges::max(window.pads_after) > 0;
  pool.count_padding = choose(padding, {true, false}) && has_pads && pool.kind != op::PoolKind::Max;
  // With strides of 0, there is just the first window.
  if (std::ranges::max(window.strides) == 0) {
    for (int i = 0; i < axes; ++i) {
      const int64_t padded = x.fixed_size(i + 1) + window.pads_before[i] + window.pads_after[i];
      window.strides[i] = std::max(padded, pool.size[i]);
    }
    pool.keep_first = true;
  }
  const bool is_l2 = algorithm == schema::PoolAlgorithm::L2;
  if (is_l2) x = as_floats(x).unary(UnaryKind::Square);
  if (same_encoding(x.info(), layer.result())) pool.rounding = op::Rounding::TiesAway;
  const Term y = clear_empty_windows(layer.add(pool, {x}), x, pool);
  return {to_layout(is_l2 ? y.unary(UnaryKind::Sqrt) : y, layout)};
}

Terms pool_2d(const SourceLayer& layer) {
  const schema::PoolSettings& with = layer.settings<schema::Pool>();
  const op::Pool pool{.size = {with.height(), with.width()},
                      .window = {.strides = {with.stride_y(), with.stride_x()},
                                 .pads_before = {with.pad_top(), with.pad_left()},
                                 .pads_after = {with.pad_bottom(), with.pad_right()}}};
  return apply_pool(layer, pool, with.algorithm(), with.rounding(), with.padding(), with.layout());
}

Terms pool_3d(const SourceLayer& layer) {
  const schema::Pool3dSettings& with = layer.settings<schema::Pool3d>();
  const op::Pool pool{
      .size = {with.depth(), with.height(), with.width()},
      .window = {.strides = {with.stride_z(), with.stride_y(), with.stride_x()},
                 .pads_before = {with.pad_front(), with.pad_top(), with.pad_left()},
                 .pads_after = {with.pad_back(), with.pad_bottom(), with.pad_right()}}};
  return apply_pool(layer, pool, with.algorithm(), with.rounding(), with.padding(), with.layout());
}

template <typename Settings>
Terms apply_resize(const SourceLayer& layer, const Settings& with, bool is_linear) {
  if (with.align_corners() && with.half_pixel()) {
    invalid("it can't both align corners and use half-pixel centres");
  }
  op::Resize resize{{1, 2},
                    is_linear ? op::Interpolation::Linear : op::Interpolation::Nearest,
                    op::Coordinates::Asymmetric};
  if (!is_linear) {
    resize.rounding =
        with.align_corners() ? op::NearestRounding::HalfUp : op::NearestRounding::Floor;
  }
  if (with.align_corners()) resize.coordinates = op::Coordinates::AlignCorners;
  if (with.half_pixel()) {
    resize.coordinates =
        is_linear ? op::Coordinates::HalfPixel : op::Coordinates::HalfPixelUnshifted;
  }
  const Term x = from_layout(of_rank(layer.x(), 4), with.layout());
  return {to_layout(layer.add(resize, {x, x.list({with.height(), with.width()})}), with.layout())};
}

Terms resize(const SourceLayer& layer) {
  const schema::ResizeSettings& with = layer.settings<schema::Resize>();
  return apply_resize(layer, with, choose(with.method(), {false, true}));
}

Terms resize_bilinear(const SourceLayer& layer) {
  return apply_resize(layer, layer.settings<schema::Bilinear>(), true);
}

Terms local_normalization(const SourceLayer& layer) {
  const schema::LocalNormSettings& with = layer.settings<schema::LocalNorm>();
  if (with.method() != schema::NormMethod::LocalBrightness) {
    unsupported("only LocalBrightness is implemented, as in Arm NN");
  }
  const Term x = from_layout(as_floats(of_rank(layer.x(), 4)), with.layout());
  const int64_t radius = with.size() / 2;
  if (choose(with.channel(), {true, false})) {
    const op::LocalResponseNormalization across{radius, radius, with.k(), with.alpha(),
                                                with.beta()};
    return {to_layout(x.apply(across), with.layout())};
  }
  const int64_t side = 2 * radius + 1;
  const op::Pool square{.kind = op::PoolKind::Average,
                        .size = {side, side},
                        .window = {.pads_before = {radius, radius}, .pads_after = {radius, radius}},
                        .count_padding = true};
  const double factor = with.alpha() * static_cast<double>(side) * static_cast<double>(side);
  const Term base = x.unary(UnaryKind::Square).apply(square) * factor + with.k();
  return {to_layout(x / base.binary(BinaryKind::Power, with.beta()), with.layout())};
}

constexpr Mapping kWindowMappings[] = {
    {Kind::Pooling2d, pool_2d},
    {Kind::Pooling3d, pool_3d},
    {Kind::Resize, resize},
    {Kind::ResizeBilinear, resize_bilinear},
    {Kind::Normalization, local_normalization},
};

}  // namespace

std::span<const Mapping> window_mappings() { return kWindowMappings; }

}  // namespace dunnock::armnn_file
