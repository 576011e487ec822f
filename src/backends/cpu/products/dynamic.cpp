#include "backends/cpu/products/dynamic.hpp"

#include <algorithm>

#include "core/memory.hpp"
#include "ops/requantize.hpp"

namespace dunnock::cpu {
namespace {

// An estimate, which only sizes the threads' tasks.
constexpr double kCyclesPerValue = 0.4;

}  // namespace

struct DynamicQuantizer::Scale : ops::DynamicScale {
  /// Takes a value from 0 to 255 to the operand's form.
  int32_t offset = 0;
};

DynamicQuantizer::DynamicQuantizer(const Scheme& scheme, int64_t rows, int64_t length,
                                   int64_t pixels, int threads, Isa isa)
    : scheme_(scheme),
      kernels_(kernels<StagingKernels>(isa)),
      rows_(rows),
      length_(length),
      pixels_(pixels),
      threads_(threads),
      isa_(isa) {
  output_.add(rows * length * width_of(scheme.storage) + kAlignment);
  scales_ = output_.add(4 * rows * pixels);
  zeros_ = output_.add(4 * rows * pixels);
  ranges_ = output_.add(threads * int64_t{sizeof(FloatRange)});
}

StageSource DynamicQuantizer::add_to(StageList& list, const StageSource& input) const {
  const auto run = [*this](const Arguments& arguments) {
    this->run(arguments.input<float>(0), arguments.output<std::byte>(0), arguments.team);
  };
  return list.add({{kernel_name("quantize", {DataType::Float32}, isa_), run}}, {input},
                  output_.bytes());
}

DynamicQuantizer::Scale DynamicQuantizer::record(FloatRange range, int64_t first_row,
                                                 int64_t end_row, std::byte* output) const {
  Scale scale{ops::dynamic_scale(scheme_.kind, range.low, range.high)};
  scale.offset = scheme_.storage != StorageType::Byte ? -scale.zero_point
                 : scheme_.unsigned_bytes             ? 0
                                                      : -128;
  const int64_t first = first_row * pixels_;
  const int64_t count = (end_row - first_row) * pixels_;
  std::fill_n(reinterpret_cast<float*>(output + scales_) + first, count, scale.scale);
  std::fill_n(reinterpret_cast<int32_t*>(output + zeros_) + first, count,
              scale.zero_point + scale.offset);
  return scale;
}

void DynamicQuantizer::quantize(const float* input, int64_t first, int64_t end, const Scale& scale,
                                std::byte* output) const {
  const StorageType storage = scheme_.storage;
  kernels_.quantize(input + first, end - first, scale.inverse_scale, scale.zero_point, scale.offset,
                    storage, output + first * width_of(storage));
}

void DynamicQuantizer::run(const float* input, std::byte* output, Team& team) const {
  if (scheme_.kind != op::DynamicQuantization::TensorAsymmetric) {
    const Split split(rows_, kCyclesPerValue * static_cast<double>(length_), threads_);
    split.run(team, [&](int64_t first, int64_t end, int) {
      for (int64_t row = first; row < end; ++row) {
        const FloatRange range = kernels_.range(input + row * length_, length_);
        quantize(input, row * length_, (row + 1) * length_, record(range, row, row + 1, output),
                 output);
      }
    });
    return;
  }

  const std::span ranges(reinterpret_cast<FloatRange*>(output + ranges_), threads_);
  const auto widen = [](FloatRange& range, FloatRange more) {
    range = {std::min(range.low, more.low), std::max(range.high, more.high)};
  };
  std::ranges::fill(ranges, FloatRange{});
  const Split split(rows_ * length_, kCyclesPerValue, threads_);
  split.run(team, [&](int64_t first, int64_t end, int thread) {
    widen(ranges[thread], kernels_.range(input + first, end - first));
  });
  for (const FloatRange range : ranges) widen(ranges[0], range);
  const Scale scale = record(ranges[0], 0, rows_, output);
  split.run(team,
            [&](int64_t first, int64_t end, int) { quantize(input, first, end, scale, output); });
}

void DynamicQuantizer::describe(const std::byte* output, int64_t first_pixel,
                                Results& results) const {
  results.row_scales = reinterpret_cast<const float*>(output + scales_) + first_pixel;
  if (scheme_.storage == StorageType::Byte) {
    results.row_terms = reinterpret_cast<const int32_t*>(output + zeros_) + first_pixel;
  }
}

}  // namespace dunnock::cpu
