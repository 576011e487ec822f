#include "inputs/sound_input.hpp"

#include <algorithm>
#include <numeric>

#include "core/types.hpp"
#include "io/console.hpp"

namespace dunnock::cli {
namespace {

/// The axis along which the samples lie.
int time_axis(const Shape& shape) {
  const auto longest = static_cast<int>(std::ranges::max_element(shape) - shape.begin());
  for (int axis = shape.rank() - 1; axis >= 0 && shape[longest] <= kMostChannels; --axis) {
    if (shape[axis] == kDynamic) return axis;
  }
  return longest;
}

}  // namespace

int rate_of(const Port& port, const Windowing& asked) {
  return asked.rate.value_or(port.sample_rate);
}

void require_rate(const Port& port, const Windowing& asked) {
  if (rate_of(port, asked) != 0) return;
  fail(ErrorKind::InvalidInput,
       "the model doesn't say at what sample rate input '{}' takes sound. If it does take a "
       "waveform, give the rate that it was trained at, as in --rate 16000",
       port.name);
}

SoundInput::SoundInput(Sound sound, const Port& port, const Windowing& asked)
    : sound_(std::move(sound)),
      info_(port.info),
      length_(std::ssize(sound_.samples) / sound_.channels) {
  const auto refuse = [&] {
    fail(ErrorKind::InvalidInput,
         "input '{}' is {}, but a recording needs floats or 16-bit integers, with one dimension "
         "for samples, and at most one more for channels. If it takes features, such as a "
         "spectrogram, give those as an array",
         port.name, to_string(port.info));
  };
  Shape& shape = info_.shape;
  const bool real = is_float(info_.type) || is_quantized(info_);
  if (shape.rank() == 0 || (!real && info_.type != DataType::Int16)) refuse();
  if (!real) info_.quantization = {{0x1p-15F}, {0}};

  const int axis = time_axis(shape);
  if (shape[axis] == kDynamic) {
    const Shape& suggested = port.default_shape;
    const bool known = suggested.rank() == shape.rank() && suggested[axis] > 1;
    shape[axis] = asked.window.value_or(known ? suggested[axis] : length_);
  }
  window_ = shape[axis];
  hop_ = asked.hop.value_or(window_);
  for (int other = 0; other < shape.rank(); ++other) shape[other] = std::abs(shape[other]);
  if (shape.element_count() == 0) refuse();
  channels_ = shape.element_count() / window_;
  channels_first_ = product(shape, 0, axis) > 1;
  if (channels_ > 2 && channels_ != sound_.channels) refuse();
  if (channels_ == 2 && sound_.channels > 2) {
    fail(ErrorKind::InvalidInput, "the recording has {} channels, but input '{}' takes 2",
         sound_.channels, port.name);
  }
  if (asked.window.value_or(window_) != window_) {
    fail(ErrorKind::InvalidInput, "--window is {}, but input '{}' always takes {} samples",
         *asked.window, port.name, window_);
  }
  if (byte_count(DataType::Float32, shape) > Limits{}.tensor_bytes) {
    fail(ErrorKind::Limit, "a window of {} samples is too long; set --window", window_);
  }
}

std::int64_t SoundInput::windows() const {
  return std::min(1 + divide_up(std::max<std::int64_t>(length_ - window_, 0), hop_),
                  divide_up(length_, hop_));
}

Tensor SoundInput::window(std::int64_t index) const {
  const Tensor tensor(DataType::Float32, info_.shape);
  const std::span<float> values = tensor.mutable_values<float>();
  for (std::int64_t time = 0; time < std::min(window_, length_ - index * hop_); ++time) {
    const float* heard = &sound_.samples[(index * hop_ + time) * sound_.channels];
    const float mixed = std::accumulate(heard + 1, heard + sound_.channels, heard[0]) /
                        static_cast<float>(sound_.channels);
    for (std::int64_t channel = 0; channel < channels_; ++channel) {
      values[channels_first_ ? channel * window_ + time : time * channels_ + channel] =
          channels_ == sound_.channels ? heard[channel] : mixed;
    }
  }
  return quantize(tensor, info_.type, info_.quantization);
}

double SoundInput::start(std::int64_t index) const {
  return static_cast<double>(index * hop_) / sound_.rate;
}

double SoundInput::end(std::int64_t index) const {
  return static_cast<double>(std::min(index * hop_ + window_, length_)) / sound_.rate;
}

std::string SoundInput::choices() const {
  const std::string heard =
      sound_.channels == 1 ? "mono" : fmt::format("{} channels", sound_.channels);
  const char* change = channels_ == sound_.channels ? ""
                       : channels_ == 1             ? " mixed to mono"
                                                    : " copied to stereo";
  return fmt::format(
      "{:.2f} s at {} Hz{}, {}{}, as a waveform in {} window{} of {} samples{}",
      static_cast<double>(length_) / sound_.rate, sound_.recorded_rate,
      sound_.rate == sound_.recorded_rate ? "" : fmt::format(" resampled to {} Hz", sound_.rate),
      heard, change, windows(), windows() == 1 ? "" : "s", window_,
      hop_ != window_      ? fmt::format(", {} apart", hop_)
      : window_ == length_ ? "; set --window if the model takes fewer at once"
                           : "");
}

}  // namespace dunnock::cli
