// The custom operators with which TensorFlow's speech models start. LiteRT has them built in.

#include <bit>
#include <cmath>
#include <numbers>

#include "formats/tflite/formula.hpp"
#include "formats/tflite/settings.hpp"

namespace dunnock::tflite {
namespace {

constexpr DataType kWide = DataType::Float64;

Formula real_steps(ir::Emitter& emit, int64_t count, int axis, int rank) {
  return steps_along(emit, emit.integers({count}), axis, rank).cast(kWide);
}

/// From [samples, channels] to [channels, frames, frequencies].
Values spectrogram(const Layer& layer) {
  ir::Emitter& emit = layer.emit;
  const Settings settings(layer);
  const int64_t size = settings.positive("window_size");
  const auto stride = static_cast<double>(settings.positive("stride"));
  const Value x = emit.transpose(layer.exactly(1)[0], {1, 0});
  const Formula room = length_along(emit, x, 1) - static_cast<double>(size);
  const Formula count = (room(BinaryKind::FloorDivide, stride) + 1)(BinaryKind::Maximum, 0);
  const Formula places =
      steps_along(emit, count, 0, 2) * stride + steps_along(emit, emit.integers({size}));
  const Formula angles =
      real_steps(emit, size, 0, 1) * (2 * std::numbers::pi / static_cast<double>(size));
  const Formula hann = (angles(UnaryKind::Cos) * -0.5 + 0.5).cast(emit.type(x));
  const Value frames = emit.unsqueeze(hann * emit.add(op::Gather{1}, {x, places}), {3});
  const Value length =
      emit.scalar(DataType::Int64, static_cast<double>(std::bit_ceil<uint64_t>(size)));
  const Formula spectrum(emit, emit.add(op::Fourier{.one_sided = true}, {frames, length}));
  const Formula power(emit, emit.reduce(ReduceKind::Sum, spectrum * spectrum, {3}, false));
  return {settings.optional("magnitude_squared").AsBool() ? power : power(UnaryKind::Sqrt)};
}

/// [frequencies, bands]: triangles that are evenly spaced in mels. Input 1 is the sample rate.
Formula mel_bands(const Layer& layer, const Settings& settings, int64_t bands) {
  ir::Emitter& emit = layer.emit;
  // LiteRT reads these as whole numbers.
  const auto low = static_cast<double>(settings["lower_frequency_limit"].AsInt64());
  const auto high = static_cast<double>(settings["upper_frequency_limit"].AsInt64());
  if (low < 0 || high <= low) invalid("its frequencies can't be from {} to {}", low, high);
  const Formula count = length_along(emit, layer.input(0), 2);
  const Formula rate = Formula(emit, as_scalar(emit, layer.input(1))).cast(kWide);
  const Formula hertz_apart = rate * 0.5 / (count - 1).cast(kWide);
  const Formula bin = steps_along(emit, count, 0, 2).cast(kWide);
  // The mel scale is a multiple of this, and only its spacing matters.
  const Formula pitch = (bin * hertz_apart / 700 + 1)(UnaryKind::Log);
  const double first = std::log1p(low / 700);
  const double spacing = (std::log1p(high / 700) - first) / static_cast<double>(bands + 1);
  const Formula distance =
      ((pitch - first) / spacing - 1 - real_steps(emit, bands, 1, 2))(UnaryKind::Abs);
  const Formula is_used =
      distance(CompareKind::Less, 1) &
      bin(CompareKind::GreaterEqual, (rate.with(low) / hertz_apart + 1.5)(UnaryKind::Floor));
  return rate.with(emit.select(is_used, rate.with(1) - distance, rate.with(0)));
}

/// Input 0 is a spectrogram of squared magnitudes.
Values cepstrum(const Layer& layer) {
  ir::Emitter& emit = layer.emit;
  const Settings settings(layer);
  const int64_t bands = settings.positive("filterbank_channel_count");
  const int64_t kept = settings.positive("dct_coefficient_count");
  if (kept > bands) invalid("it can't give {} coefficients of {} bands", kept, bands);
  const auto times = [&](Formula left, Formula right) {
    return left.with(emit.add(op::MatMul{}, {left, right.cast(emit.type(left))}));
  };
  const Formula magnitudes = Formula(emit, layer.input(0))(UnaryKind::Sqrt);
  const Formula energies = times(magnitudes, mel_bands(layer, settings, bands));
  const auto count = static_cast<double>(bands);
  const Formula angles = (real_steps(emit, bands, 0, 2) + 0.5) * real_steps(emit, kept, 1, 2) *
                         (std::numbers::pi / count);
  return {times(energies(BinaryKind::Maximum, 1e-12)(UnaryKind::Log),
                angles(UnaryKind::Cos) * std::sqrt(2 / count))};
}

constexpr Mapping kSoundMappings[] = {
    custom("AudioSpectrogram", "Gather, Fourier", spectrogram),
    custom("Mfcc", "MatMul, Unary", cepstrum),
};

}  // namespace

std::span<const Mapping> sound_mappings() { return kSoundMappings; }

}  // namespace dunnock::tflite
