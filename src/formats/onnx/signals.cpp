// Fourier transforms, and the windows and filter banks that go with them.

#include <numbers>

#include "formats/onnx/families.hpp"

namespace dunnock::onnx {
namespace {

using op::BinaryKind;
using op::CompareKind;
using op::UnaryKind;

Term single(SourceLayer& layer, size_t index, DataType type = DataType::Int64) {
  return layer.input(index).reshape({}).cast(type);
}

/// The real signal that has these first frequencies. Each but the constant and the fastest stands
/// for its mirror image too, whose wave has the same real part.
Term real_signal(Term spectrum, int axis, Term length) {
  if (!length) length = (spectrum.dimension(axis).reshape({}) - 1) * 2;
  const Term kept = spectrum.slice(axis, length.list({0}), length.reshape({1}) / 2 + 1);
  const Term twice = kept.dimension(axis).iota() * 2;
  const Term has_mirror = twice.compare(CompareKind::Greater, 0)
                              .binary(BinaryKind::And, twice.compare(CompareKind::Less, length));
  const Term weights = has_mirror.cast(kept.type()) + 1;
  return (kept * weights.along(kept, axis))
      .apply(op::Fourier{.axis = axis, .inverse = true}, {length})
      .slice(-1, 0, 1);
}

void dft(SourceLayer& layer) {
  const bool inverse = layer.flag("inverse");
  const bool one_sided = layer.flag("onesided");
  const Term length = layer.has_input(1) ? single(layer, 1) : layer.none();
  const auto transform = [&](Term x, int axis) {
    if (inverse && one_sided) return real_signal(layer.ranked(x, 0), axis, length);
    return x.apply(op::Fourier{axis, inverse, one_sided}, {length});
  };
  const int fixed_axis = layer.axis(layer.opset() < 20 ? 1 : -2);
  if (!layer.has_input(2)) return layer.output(transform(layer.input(0), fixed_axis));
  const Term x = layer.ranked_input(0);
  if (const auto axis = single(layer, 2).integers()) {
    return layer.output(transform(x, ops::normalize_axis(axis->front(), x.rank())));
  }
  const Term order = x.swap_with_first(single(layer, 2));
  layer.output(transform(x.apply(op::Transpose{}, {order}), 0).apply(op::Transpose{}, {order}));
}

void stft(SourceLayer& layer) {
  Term signal = layer.ranked_input(0);
  if (signal.rank() == 2) signal = signal.unsqueeze({2});
  const Term step = single(layer, 1);
  const Term length = layer.has_input(3) ? single(layer, 3) : layer.input(2).dimension(0);
  const Term count = (signal.dimension(1) - length).binary(BinaryKind::FloorDivide, step) + 1;
  Term frames = signal.gather((count.iota() * step).unsqueeze({1}) + length.iota(), 1);
  if (layer.has_input(2)) frames = frames * layer.input(2).unsqueeze({1});
  layer.output(frames.apply(op::Fourier{.one_sided = layer.flag("onesided", true)}));
}

/// A sum of cosines with these weights, the first of which is for the constant.
void cosine_window(SourceLayer& layer, std::initializer_list<double> weights) {
  const Term size = single(layer, 0, DataType::Float64);
  const Term angle =
      size.iota() * (2 * std::numbers::pi) / (size - (layer.flag("periodic", true) ? 0 : 1));
  Term sum = size.scalar(0);
  double harmonic = 0;
  for (const double weight : weights)
    sum = sum + (angle * harmonic++).unary(UnaryKind::Cos) * weight;
  layer.output(sum.cast(layer.data_type("output_datatype", DataType::Float32)));
}

void hamming_window(SourceLayer& layer) {
  if (layer.opset() < 29) return cosine_window(layer, {25.0 / 46, -21.0 / 46});
  cosine_window(layer, {layer.real("alpha", 0.54F), -layer.real("beta", 0.46F)});
}

void mel_weight_matrix(SourceLayer& layer) {
  const auto real = [&](size_t index) { return single(layer, index, DataType::Float64); };
  // The mel scale is a multiple of this, and only its spacing matters.
  const auto pitch = [](Term hertz) { return (hertz / 700 + 1).unary(UnaryKind::Log); };
  const Term points = real(0) + 2;
  const Term pitches =
      points.iota() * ((pitch(real(4)) - pitch(real(3))) / points) + pitch(real(3));
  const Term hertz = (pitches.unary(UnaryKind::Exp) - 1) * 700;
  const Term edges = (hertz * (real(1) + 1) / real(2)).unary(UnaryKind::Floor);
  const Term left = edges.slice(0, 0, -2);
  const Term centre = edges.slice(0, 1, -1);
  const Term right = edges.slice(0, 2, kEnd);
  const Term bin = ((real(1) / 2).unary(UnaryKind::Floor) + 1).iota().unsqueeze({1});
  const auto slope = [](Term distance, Term width) {
    return distance / width.binary(BinaryKind::Maximum, 1);
  };
  const Term fall =
      bin.compare(CompareKind::Less, centre)
          .select(slope(centre - bin, centre - left), slope(bin - centre, right - centre));
  layer.output((fall.scalar(1) - fall)
                   .binary(BinaryKind::Maximum, 0)
                   .cast(layer.data_type("output_datatype", DataType::Float32)));
}

constexpr Lowering kSignalLowerings[] = {
    {"BlackmanWindow",
     [](SourceLayer& layer) {
       cosine_window(layer, {0.42, -0.5, 0.08});
     },
     "Range, Unary"},
    {"DFT", dft, "Fourier"},
    {"HammingWindow", hamming_window, "Range, Unary"},
    {"HannWindow",
     [](SourceLayer& layer) {
       cosine_window(layer, {0.5, -0.5});
     },
     "Range, Unary"},
    {"MelWeightMatrix", mel_weight_matrix, "Range, Unary, Binary"},
    {"STFT", stft, "Gather, Fourier"},
};

}  // namespace

Family signal_family() { return kSignalLowerings; }

}  // namespace dunnock::onnx
