// Operators that see their inputs as bits.

#include <bit>
#include <numeric>

#include "formats/onnx/families.hpp"

namespace dunnock::onnx {
namespace {

using op::BinaryKind;
using proto::ElementType;

void bit_cast(SourceLayer& layer) {
  const auto to = static_cast<ElementType>(layer.positive("to"));
  const ElementType narrow = layer.symbol(0).narrow_type;
  Term x = layer.input(0);
  const int bits = is_widened(narrow) ? bits_of(narrow) : 8 * static_cast<int>(size_of(x.type()));
  if (bits != bits_of(to)) invalid("it can't take {} bits as {}", bits, bits_of(to));
  if (narrow == to) return layer.output_symbol(layer.symbol(0));
  if (is_widened(narrow) && is_float(x.type())) {
    unsupported("floats of under 16 bits are held widened, without their own bits");
  }
  if (!is_widened(to) && to != ElementType::Bool) {
    return layer.output(x.apply(op::Bitcast{holding_type(to)}));
  }
  x = x.cast(DataType::Int32).binary(BinaryKind::And, (1 << bits) - 1);
  if (to == ElementType::Bool) return layer.output(x.cast(DataType::Bool));
  layer.output_symbol({.value = layer.constant(values_of_codes(to)).gather(x), .narrow_type = to});
}

/// Codes are the digits of groups, and groups are fields of bits that run on from word to word.
class BitFields {
 public:
  BitFields(SourceLayer& layer, DataType word) : word_bits_(8 * static_cast<int>(size_of(word))) {
    if (word != DataType::UInt8 && word != DataType::UInt32) {
      invalid("its words must be uint8 or uint32, but are {}", to_string(word));
    }
    const bool has_bits = layer.has("bits");
    radix_ = has_bits ? 1 << layer.bounded("bits", 0, 1, 8) : layer.bounded("radix", {}, 2, 256);
    int64_t power = 1;
    for (int digit = has_bits ? 1 : layer.bounded("group_size", {}, 1, 62); digit > 0; --digit) {
      powers_.push_back(power);
      power = checked_multiply(power, radix_);
    }
    width_ = static_cast<int>(std::bit_width(static_cast<uint64_t>(power - 1)));
  }

  [[nodiscard]] Term groups(Term codes) const { return divided_up(codes, std::ssize(powers_)); }
  [[nodiscard]] Term words(Term codes) const {
    return divided_up(groups(codes) * width_, word_bits_);
  }

  /// Along the last axis, as uint64 whose low bits are the words.
  [[nodiscard]] Term pack(Term codes) const {
    const Term count = codes.dimension(-1);
    const Term rows = codes.dimensions(0, -1);
    const Term digits = codes.list({std::ssize(powers_)});
    const Term filler = stack({codes.list({0}), groups(count) * digits - count}, 1);
    const Term fields =
        (pad_axes(codes, codes.list({-1}), filler, op::PadMode::Constant, codes.with(Value::None))
             .reshape_to(concatenate({rows, groups(count), digits}))
             .cast(DataType::Int64) *
         codes.list(powers_))
            .reduce(op::ReduceKind::Sum, {-1}, false)
            .cast(DataType::UInt64);
    Term packed = fields.scalar(0).broadcast_to(concatenate({rows, words(count)}));
    for (const Piece& piece : pieces(count)) {
      const Term part = fields.binary(BinaryKind::ShiftLeft, piece.in_word)
                            .binary(BinaryKind::ShiftRight, piece.in_field);
      packed = packed.apply(op::ScatterElements{-1, op::ScatterKind::Add},
                            {piece.word.broadcast_to(fields.dimensions()), part});
    }
    return packed;
  }

  /// The first `count` codes along the last axis.
  [[nodiscard]] Term unpack(Term packed, Term count) const {
    const Term wide = packed.cast(DataType::UInt64);
    Term fields = wide.scalar(0);
    for (const Piece& piece : pieces(count)) {
      fields = fields.binary(BinaryKind::Or, wide.gather(piece.word, -1)
                                                 .binary(BinaryKind::ShiftRight, piece.in_word)
                                                 .binary(BinaryKind::ShiftLeft, piece.in_field));
    }
    const auto mask = static_cast<int64_t>((uint64_t{1} << width_) - 1);
    const Term digits =
        (fields.cast(DataType::Int64).binary(BinaryKind::And, count.list({mask})).unsqueeze({-1}) /
         count.list(powers_))
            .binary(BinaryKind::Remainder, radix_)
            .cast(DataType::UInt8);
    return digits.reshape_to(concatenate({digits.dimensions(0, -2), digits.count(-2)}))
        .slice(-1, count.list({0}), count);
  }

 private:
  /// For each group, one of the words that its field lies in, and where in each the two meet.
  struct Piece {
    Term word;
    Term in_word;
    Term in_field;
  };

  static Term divided_up(Term count, int64_t size) {
    return (count + static_cast<double>(size - 1)) / static_cast<double>(size);
  }

  /// A piece that a field doesn't reach has none of its bits, so any word will do for it.
  [[nodiscard]] std::vector<Piece> pieces(Term codes) const {
    const Term first_bit = groups(codes).iota() * width_;
    const Term word = first_bit / word_bits_;
    const Term offset = first_bit.binary(BinaryKind::Remainder, word_bits_).cast(DataType::UInt64);
    std::vector<Piece> all{{word, offset, offset.scalar(0)}};
    const int most_offset = word_bits_ - std::gcd(width_, word_bits_);
    for (int later = 1; later * word_bits_ < most_offset + width_; ++later) {
      all.push_back({(word + later).binary(BinaryKind::Minimum, words(codes) - 1), offset.scalar(0),
                     offset.scalar(later * word_bits_) - offset});
    }
    return all;
  }

  int word_bits_;
  int radix_ = 0;
  /// Of a field.
  int width_ = 0;
  /// Of the radix, for each digit of a group.
  Integers powers_;
};

void pack(SourceLayer& layer) {
  const DataType word = layer.data_type("output_type", DataType::UInt8);
  const int axis = layer.axis(-1);
  const Term packed = BitFields(layer, word).pack(layer.ranked_input(0).move_axis(axis, -1));
  layer.output(packed.cast(word).move_axis(-1, axis));
}

void unpack(SourceLayer& layer) {
  const int axis = layer.axis(-1);
  const Term packed = layer.ranked_input(0).move_axis(axis, -1);
  const BitFields packing(layer, packed.type());
  const Term count = layer.input(1).reshape({1});
  const Term suits = packing.words(count)
                         .compare(op::CompareKind::Equal, packed.dimension(-1))
                         .binary(BinaryKind::And, count.compare(op::CompareKind::GreaterEqual, 0));
  layer.output(packing.unpack(packed, layer.checked(count, suits, "the count must suit the words"))
                   .move_axis(-1, axis));
}

constexpr Lowering kBitLowerings[] = {
    {"BitCast", bit_cast, "Bitcast"},
    {"Pack", pack, "Binary, ScatterElements"},
    {"Unpack", unpack, "Gather, Binary"},
};

}  // namespace

Family bit_family() { return kBitLowerings; }

}  // namespace dunnock::onnx
