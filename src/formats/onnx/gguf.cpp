// DequantizePacked: GGUF's blocks of quantised weights, each with its own scales.

#include <algorithm>
#include <cmath>

#include "formats/onnx/families.hpp"

namespace dunnock::onnx {
namespace {

using op::BinaryKind;

/// Blocks as the rows of a matrix of bytes. All that it gives has a row for each block.
class Blocks {
 public:
  explicit Blocks(Term bytes) : bytes_(bytes) {}

  [[nodiscard]] Term bytes(int first, int count) const {
    return bytes_.slice(1, first, first + count);
  }

  /// `count` little-endian numbers, in float32.
  [[nodiscard]] Term numbers(int first, DataType type, int count = 1) const {
    const auto size = static_cast<int>(size_of(type));
    const Term stored = bytes(first, count * size);
    return (size == 1 ? stored : stored.reshape({0, count, size}))
        .apply(op::Bitcast{type})
        .cast(DataType::Float32);
  }
  [[nodiscard]] Term half(int first) const { return numbers(first, DataType::Float16); }

  /// Fields of `bits`, in float32. Each run of `run` bytes gives the lowest field of all its bytes,
  /// then the next of all, and so on.
  [[nodiscard]] Term fields(int first, int count, int bits, int run) const {
    const Term shifts = (bytes_.list({8 / bits}).iota() * bits).cast(DataType::UInt8);
    return bytes(first, count)
        .reshape({0, count / run, 1, run})
        .binary(BinaryKind::ShiftRight, shifts.unsqueeze({1}))
        .binary(BinaryKind::And, (1 << bits) - 1)
        .reshape({0, count * 8 / bits})
        .cast(DataType::Float32);
  }

 private:
  Term bytes_;
};

/// Applies each column of `parameters` to its own run of the columns of `x`.
Term by_runs(BinaryKind kind, Term x, Term parameters) {
  return x.reshape({0, parameters.size(1), x.size(1) / parameters.size(1)})
      .binary(kind, parameters.unsqueeze({2}))
      .reshape({0, x.size(1)});
}

Term scaled_by_runs(Term x, Term scales) { return by_runs(BinaryKind::Multiply, x, scales); }

Term looked_up(Term codes, const std::vector<float>& table) {
  return codes.with(codes.emitter().constant(Tensor::of({std::ssize(table)}, table)))
      .gather(codes.cast(DataType::Int32));
}

Term uneven_levels(Term codes) {
  return looked_up(codes,
                   {-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113});
}

/// Twice the values of float4e2m1. The formats that have them halve their scales.
Term doubled_float4(Term codes) {
  return looked_up(codes, {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12});
}

/// 32 codes, whose fifth bits come first.
Term five_bits(const Blocks& in, int first) {
  return in.fields(first, 4, 1, 1) * 16 + in.fields(first + 4, 16, 4, 16);
}

Term q2_k(const Blocks& in) {
  const Term both = in.fields(0, 16, 4, 16);
  return by_runs(BinaryKind::Subtract,
                 scaled_by_runs(in.fields(16, 64, 2, 32), in.half(80) * both.slice(1, 0, 16)),
                 in.half(82) * both.slice(1, 16, 32));
}

Term q3_k(const Blocks& in) {
  const Term scales = in.fields(96, 8, 4, 8) + in.fields(104, 4, 2, 4) * 16 - 32;
  return scaled_by_runs(in.fields(32, 64, 2, 32) + in.fields(0, 32, 1, 32) * 4 - 4,
                        in.half(108) * scales);
}

/// Q4_K and Q5_K have 8 scales and 8 offsets of 6 bits. The last four of each have their top bits
/// above the first four.
Term with_six_bit_parameters(const Blocks& in, Term codes) {
  const auto parameters = [&](int which) {
    const Term own = in.bytes(4 + 4 * which, 4);
    const Term low = in.fields(12, 4, 4, 4).slice(1, 4 * which, 4 * which + 4);
    const Term high = own.binary(BinaryKind::ShiftRight, 6).cast(DataType::Float32);
    return in.half(2 * which) *
           concatenate({own.binary(BinaryKind::And, 63).cast(DataType::Float32), low + high * 16},
                       1);
  };
  return by_runs(BinaryKind::Subtract, scaled_by_runs(codes, parameters(0)), parameters(1));
}

Term q5_k(const Blocks& in) {
  return with_six_bit_parameters(in, in.fields(48, 128, 4, 32) + in.fields(16, 32, 1, 32) * 16);
}

Term q6_k(const Blocks& in) {
  return scaled_by_runs(in.fields(0, 128, 4, 64) + in.fields(128, 64, 2, 32) * 16 - 32,
                        in.half(208) * in.numbers(192, DataType::Int8, 16));
}

Term iq4_xs(const Blocks& in) {
  const Term scales = in.fields(4, 4, 4, 1) + in.fields(2, 2, 2, 1) * 16 - 32;
  return scaled_by_runs(uneven_levels(in.fields(8, 128, 4, 16)), in.half(0) * scales);
}

/// A byte is a fraction of 256, whose digits in base 3 are the codes.
Term tq1_0(const Blocks& in) {
  const auto digits = [&](int first, int count, int places) {
    const Term bytes = in.bytes(first, count).cast(DataType::Int64).unsqueeze({1});
    const Term powers = bytes.list({1, 3, 9, 27, 81}).slice(0, 0, places).unsqueeze({1});
    return ((bytes * powers).binary(BinaryKind::And, 255) * 3 / 256).reshape({0, count * places});
  };
  const Term codes = concatenate({digits(0, 32, 5), digits(32, 16, 5), digits(48, 4, 4)}, 1);
  return (codes.cast(DataType::Float32) - 1) * in.half(52);
}

Term mxfp4(const Blocks& in) {
  std::vector<float> scales(256);
  for (int code = 0; code < 256; ++code) scales[code] = std::ldexp(1.0F, code - 128);
  return doubled_float4(in.fields(1, 16, 4, 16)) * looked_up(in.bytes(0, 1), scales);
}

/// Its scales are float8e4m3 without a sign, where the code of NaN is 0.
Term nvfp4(const Blocks& in) {
  const Tensor values = values_of_codes(proto::ElementType::Float8E4M3Fn);
  std::vector<float> scales;
  for (const float value : values.values<float>()) scales.push_back(std::abs(value) / 2);
  scales[127] = 0;
  scales[255] = 240;
  return scaled_by_runs(doubled_float4(in.fields(4, 32, 4, 8)), looked_up(in.bytes(0, 4), scales));
}

struct Format {
  std::string_view name;
  int64_t elements;
  int64_t bytes;
  Term (*decode)(const Blocks&);
};

constexpr Format kFormats[] = {
    {"gguf:q1_0", 128, 18,
     [](const Blocks& in) { return (in.fields(2, 16, 1, 1) * 2 - 1) * in.half(0); }},
    {"gguf:q2_0", 64, 18,
     [](const Blocks& in) { return (in.fields(2, 16, 2, 1) - 1) * in.half(0); }},
    {"gguf:q4_0", 32, 18,
     [](const Blocks& in) { return (in.fields(2, 16, 4, 16) - 8) * in.half(0); }},
    {"gguf:q4_1", 32, 20,
     [](const Blocks& in) { return in.fields(4, 16, 4, 16) * in.half(0) + in.half(2); }},
    {"gguf:q5_0", 32, 22, [](const Blocks& in) { return (five_bits(in, 2) - 16) * in.half(0); }},
    {"gguf:q5_1", 32, 24,
     [](const Blocks& in) { return five_bits(in, 4) * in.half(0) + in.half(2); }},
    {"gguf:q8_0", 32, 34,
     [](const Blocks& in) { return in.numbers(2, DataType::Int8, 32) * in.half(0); }},
    {"gguf:q8_1", 32, 36,
     [](const Blocks& in) { return in.numbers(4, DataType::Int8, 32) * in.half(0); }},
    {"gguf:q2_k", 256, 84, q2_k},
    {"gguf:q3_k", 256, 110, q3_k},
    {"gguf:q4_k", 256, 144,
     [](const Blocks& in) { return with_six_bit_parameters(in, in.fields(16, 128, 4, 32)); }},
    {"gguf:q5_k", 256, 176, q5_k},
    {"gguf:q6_k", 256, 210, q6_k},
    {"gguf:q8_k", 256, 292,
     [](const Blocks& in) {
       return in.numbers(4, DataType::Int8, 256) * in.numbers(0, DataType::Float32);
     }},
    {"gguf:iq4_nl", 32, 18,
     [](const Blocks& in) { return uneven_levels(in.fields(2, 16, 4, 16)) * in.half(0); }},
    {"gguf:iq4_xs", 256, 136, iq4_xs},
    {"gguf:tq1_0", 256, 54, tq1_0},
    {"gguf:tq2_0", 256, 66,
     [](const Blocks& in) { return (in.fields(0, 64, 2, 32) - 1) * in.half(64); }},
    {"gguf:mxfp4", 32, 17, mxfp4},
    {"gguf:nvfp4", 64, 36, nvfp4},
};

void dequantize_packed(SourceLayer& layer) {
  const std::string_view name = layer.string("format");
  const Format* format = std::ranges::find(kFormats, name, &Format::name);
  if (format == std::end(kFormats)) unsupported("format \"{}\" isn't implemented", name);
  const Integers sizes = layer.integers("shape");
  if (sizes.empty() || std::ranges::min(sizes) < 0 || sizes.back() % format->elements != 0) {
    invalid("its shape must end in a multiple of {}", format->elements);
  }
  const Term x = layer.input(0).with_rank(1);
  if (x.type() != DataType::UInt8) invalid("it needs bytes, but is given {}", to_string(x.info()));
  const int64_t blocks = Shape(sizes).element_count() / format->elements;
  layer.output(format->decode(Blocks(x.reshape_to(layer.list({blocks, format->bytes}))))
                   .reshape_to(layer.list(sizes))
                   .cast(layer.data_type("output_dtype", DataType::Float32)));
}

constexpr Lowering kGgufLowerings[] = {
    {"DequantizePacked", dequantize_packed, "Slice, Binary, Gather"},
};

}  // namespace

Family gguf_family() { return kGgufLowerings; }

}  // namespace dunnock::onnx
