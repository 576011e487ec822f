// The custom operators with which TensorFlow's speech models start. LiteRT has them built in.

#include <bit>
#include <cmath>
#include <numbers>

#include "formats/tflite/layer.hpp"
#include "formats/tflite/settings.hpp"

namespace dunnock::tflite {
namespace {

constexpr DataType kWide = DataType::Float64;

Term real_steps(ir::Emitter& emit, int64_t count, int axis, int rank) {
  return steps_along(emit.integers({count}), axis, rank).cast(kWide);
}

/// From [samples, channels] to [channels, frames, frequencies].
Values spectrogram(const SourceLayer& layer) {
  ir::Emitter& emit = layer.emit;
  const Settings settings(layer);
  const int64_t size = settings.positive("window_size");
  const Term stride =
      emit.scalar(DataType::Int64, static_cast<double>(settings.positive("stride")));
  const Term x = layer.first_of(1).transpose({1, 0});
  const Term room = length_along(x, 1) - static_cast<double>(size);
  const Term count =
      (room.binary(BinaryKind::FloorDivide, stride) + 1).binary(BinaryKind::Maximum, 0);
  const Term places = steps_along(count, 0, 2) * stride + steps_along(emit.integers({size}));
  const Term angles =
      real_steps(emit, size, 0, 1) * (2 * std::numbers::pi / static_cast<double>(size));
  const Term hann = (angles.unary(UnaryKind::Cos) * -0.5 + 0.5).cast(x.type());
  const Term frames = (hann * x.gather(places, 1)).unsqueeze({3});
  const Term length =
      emit.scalar(DataType::Int64, static_cast<double>(std::bit_ceil<uint64_t>(size)));
  const Term spectrum = emit.add(op::Fourier{.one_sided = true}, {frames, length});
  const Term power = (spectrum * spectrum).reduce(ReduceKind::Sum, {3}, false);
  return {settings.optional("magnitude_squared").AsBool() ? power : power.unary(UnaryKind::Sqrt)};
}

/// [frequencies, bands]: triangles that are evenly spaced in mels. Input 1 is the sample rate.
Term mel_bands(const SourceLayer& layer, const Settings& settings, int64_t bands) {
  ir::Emitter& emit = layer.emit;
  // LiteRT reads these as whole numbers.
  const auto low = static_cast<double>(settings["lower_frequency_limit"].AsInt64());
  const auto high = static_cast<double>(settings["upper_frequency_limit"].AsInt64());
  if (low < 0 || high <= low) invalid("its frequencies can't be from {} to {}", low, high);
  const Term count = length_along(layer.input(0), 2);
  const Term rate = layer.input(1).reshape({}).cast(kWide);
  const Term hertz_apart = rate * 0.5 / (count - 1).cast(kWide);
  const Term bin = steps_along(count, 0, 2).cast(kWide);
  // The mel scale is a multiple of this, and only its spacing matters.
  const Term pitch = (bin * hertz_apart / 700 + 1).unary(UnaryKind::Log);
  const double first = std::log1p(low / 700);
  const double spacing = (std::log1p(high / 700) - first) / static_cast<double>(bands + 1);
  const Term distance =
      ((pitch - pitch.scalar(first)) / spacing - 1 - real_steps(emit, bands, 1, 2))
          .unary(UnaryKind::Abs);
  const Term is_used = distance.compare(CompareKind::Less, 1) &
                       bin.compare(CompareKind::GreaterEqual,
                                   (rate.scalar(low) / hertz_apart + 1.5).unary(UnaryKind::Floor));
  return is_used.select(rate.scalar(1) - distance, rate.scalar(0));
}

/// Input 0 is a spectrogram of squared magnitudes.
Values cepstrum(const SourceLayer& layer) {
  ir::Emitter& emit = layer.emit;
  const Settings settings(layer);
  const int64_t bands = settings.positive("filterbank_channel_count");
  const int64_t kept = settings.positive("dct_coefficient_count");
  if (kept > bands) invalid("it can't give {} coefficients of {} bands", kept, bands);
  const auto times = [&](Term left, Term right) {
    return emit.add(op::MatMul{}, {left, right.cast(left.type())});
  };
  const Term magnitudes = layer.input(0).unary(UnaryKind::Sqrt);
  const Term energies = times(magnitudes, mel_bands(layer, settings, bands));
  const auto count = static_cast<double>(bands);
  const Term angles = (real_steps(emit, bands, 0, 2) + 0.5) * real_steps(emit, kept, 1, 2) *
                      (std::numbers::pi / count);
  return {times(energies.binary(BinaryKind::Maximum, 1e-12).unary(UnaryKind::Log),
                angles.unary(UnaryKind::Cos) * angles.scalar(std::sqrt(2 / count)))};
}

constexpr Mapping kSoundMappings[] = {
    custom("AudioSpectrogram", "Gather, Fourier", spectrogram),
    custom("Mfcc", "MatMul, Unary", cepstrum),
};

}  // namespace

std::span<const Mapping> sound_mappings() { return kSoundMappings; }

}  // namespace dunnock::tflite
