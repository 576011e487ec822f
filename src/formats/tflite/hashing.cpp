// Operators that scramble bits: counter-based random numbers, and hashes.

#include <array>

#include "formats/tflite/layer.hpp"

namespace dunnock::tflite {
namespace {

constexpr DataType kWord = DataType::UInt32;
constexpr DataType kLong = DataType::UInt64;

Term bitcast(Term x, DataType type) { return x.apply(op::Bitcast{type}); }

Term rotated_left(Term x, int bits) {
  const auto width = static_cast<int>(8 * size_of(x.type()));
  return (x << bits) | (x >> (width - bits));
}

// The generators of Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as 1, 2, 3".
// Each takes a key and counters of 64 bits, and gives words of 32.

Term low_word(Term x) { return x.cast(kWord); }
Term high_word(Term x) { return (x >> 32).cast(kWord); }

Terms threefry(Term key, Term counter) {
  constexpr std::array kRotations{13, 15, 26, 6, 17, 29, 16, 24};
  const std::array keys{low_word(key), high_word(key), low_word(key) ^ high_word(key) ^ 0x1BD11BDA};
  Term first = low_word(counter) + keys[0];
  Term second = high_word(counter) + keys[1];
  for (int round = 1; round <= 20; ++round) {
    first = first + second;
    second = rotated_left(second, kRotations[(round - 1) % 8]) ^ first;
    if (round % 4 != 0) continue;
    const int injection = round / 4;
    first = first + keys[injection % 3];
    second = second + keys[(injection + 1) % 3] + injection;
  }
  return {first, second};
}

Terms philox(Term key, Term counter, Term upper) {
  std::array keys{low_word(key), high_word(key)};
  std::array words{low_word(counter), high_word(counter), low_word(upper), high_word(upper)};
  for (int round = 0; round < 10; ++round) {
    const Term first = words[0].cast(kLong) * 0xD2511F53U;
    const Term second = words[2].cast(kLong) * 0xCD9E8D57U;
    words = {high_word(second) ^ words[1] ^ keys[0], low_word(second),
             high_word(first) ^ words[3] ^ keys[1], low_word(first)};
    keys = {keys[0] + 0x9E3779B9U, keys[1] + 0xBB67AE85U};
  }
  return {words.begin(), words.end()};
}

/// The state is a key, a counter and maybe the counter's upper half. Gives the next state, and as
/// many bits as the second output declares.
Values random_bits(const SourceLayer& layer) {
  ir::Emitter& emit = layer.emit;
  const Term state = layer.first_of(1);
  const bool is_threefry = layer.attributes.generator == Generator::Threefry;
  const int64_t length = layer.fixed_dimension(0, 0);
  if (state.type() != kLong || state.rank() != 1 || length < 2 || length > (is_threefry ? 2 : 3)) {
    invalid("\"{}\" can't have {} as its state", layer.name, to_string(state.info()));
  }
  const TensorInfo wanted{layer.declared_output(1).info.type,
                          layer.declared_output(1).default_shape};
  if (!is_integer(wanted.type) || size_of(wanted.type) < 4 || !wanted.shape.is_static()) {
    unsupported("it gives only integers of 32 or 64 bits in a fixed shape, not {}",
                to_string(wanted));
  }
  const int64_t words = byte_count(wanted) / 4;
  const int64_t words_at_once = is_threefry ? 2 : 4;
  const int64_t draws = (words + words_at_once - 1) / words_at_once;
  const Term counters = steps_along(emit.integers({draws}), 0, 2).cast(kLong) + state.at(1);
  const Terms drawn = is_threefry ? threefry(state.at(0), counters)
                                  : philox(state.at(0), counters, state.at(length == 3 ? 2 : 0));
  Term bits = concatenate(drawn, 1).reshape_to({draws * words_at_once}).slice(0, 0, words);
  if (size_of(wanted.type) == 8) bits = bits.reshape_to({words / 2, 2});
  std::vector<int64_t> advance(length);
  advance[1] = draws;
  return {state + emit.integers(advance).cast(kLong),
          bitcast(bits, wanted.type).reshape_to({wanted.shape.begin(), wanted.shape.end()})};
}

constexpr int64_t kLongestKey = 32;

/// FarmHash's Fingerprint64 of each key, whose 4 to 32 bytes lie along the last axis.
Term fingerprint(Term keys, int64_t length) {
  ir::Emitter& emit = keys.emitter();
  const auto number = [&](uint64_t bits) {
    return emit.constant(Tensor::of<uint64_t>({}, {bits}));
  };
  const auto fetch = [&](int64_t start, DataType type = kLong) {
    const int64_t end = start + static_cast<int64_t>(size_of(type));
    return bitcast(keys.slice(-1, start, end), type).cast(kLong);
  };
  const auto right = [](Term x, int bits) { return rotated_left(x, 64 - bits); };
  const Term prime = number(0x9AE16A3B2F90404FU);
  const Term factor = prime + static_cast<double>(2 * length);
  const auto mixed = [&](Term x) { return (x * factor) ^ ((x * factor) >> 47); };
  const auto joined = [&](Term one, Term other) {
    return mixed(mixed(one ^ other) ^ other) * factor;
  };
  if (length < 8) {
    return joined((fetch(0, kWord) << 3) + static_cast<double>(length), fetch(length - 4, kWord));
  }
  if (length <= 16) {
    const Term head = fetch(0) + prime;
    const Term tail = fetch(length - 8);
    return joined(right(tail, 37) * factor + head, (right(head, 25) + tail) * factor);
  }
  const Term head = fetch(0) * number(0xB492B66FBE98F273U);
  const Term tail = fetch(length - 8) * factor;
  return joined(right(head + fetch(8), 43) + right(tail, 30) + fetch(length - 16) * prime,
                head + right(fetch(8) + prime, 18) + tail);
}

/// The inputs are seeds [hashes, bits], items, and maybe their weights. A bit is the sign of the
/// weighted sum of the fingerprints of its seed with each item.
Values hash_projection(const SourceLayer& layer) {
  ir::Emitter& emit = layer.emit;
  if (layer.attributes.projection == Projection::Unknown) unsupported("it names no projection");
  const auto bytes_of = [&](Term x, Term shape) {
    const Term plain = relabel(x, {x.type()});
    return bitcast(plain, DataType::UInt8).reshape_to(shape);
  };
  const Term seeds = layer.input(0);
  const int64_t bits = layer.fixed_dimension(0, 1);
  if (seeds.type() != DataType::Float32 || seeds.rank() != 2 || bits > 32) {
    invalid("\"{}\" can't have {} as its seeds", layer.name, to_string(seeds.info()));
  }
  const Term items = layer.input(1);
  auto item_bytes = static_cast<int64_t>(size_of(items.type()));
  for (int axis = 1; axis < items.rank(); ++axis) {
    item_bytes = checked_multiply(item_bytes, layer.fixed_dimension(1, axis));
  }
  if (item_bytes > kLongestKey - 4) {
    unsupported("items of more than {} bytes aren't implemented", kLongestKey - 4);
  }
  const Term count = items.dimension(0);
  const Term grid = concatenate({seeds.dimensions(), count, emit.integers({1})});
  Terms parts{bytes_of(seeds, emit.integers({-1, bits, 1, 4})),
              bytes_of(items, concatenate({count, emit.integers({item_bytes})}))};
  for (Term& part : parts) part = part.broadcast_to(grid);
  Term terms = fingerprint(concatenate(parts, 3), 4 + item_bytes)
                   .cast(DataType::Int64)
                   .cast(DataType::Float64);
  if (layer.optional(2)) terms = terms * layer.input(2).cast(DataType::Float64);
  const Term signs = terms.reduce(ReduceKind::Sum, {2}, false)
                         .compare(CompareKind::Greater, 0)
                         .cast(DataType::Int64);
  if (layer.attributes.projection == Projection::Dense) return {signs.reshape_to({-1})};
  // Each hash's bits, highest first, follow its own number.
  const auto width = static_cast<double>(bits);
  const Term places = signs.scalar(width - 1) - steps_along(emit.integers({bits}));
  return {(steps_along(seeds.dimension(0)) << width) +
          (signs << places).reduce(ReduceKind::Sum, {1}, false)};
}

/// The inputs are what is sought, the keys and their rows. Gives the rows, or zeros, and the hits.
Values table_lookup(const SourceLayer& layer) {
  const Term rows = relabel(layer.input(2), {layer.input(2).type()});
  const Term sought = as_list(layer.input(0));
  const Term keys = as_list(layer.input(1));
  // The keys ascend, so a key's position is the number of those before it that are less.
  const Term is_after = sought.unsqueeze({1}).compare(CompareKind::Greater, keys.slice(0, 0, -1));
  const Term positions = is_after.cast(DataType::Int32).reduce(ReduceKind::Sum, {1}, false);
  const Term hits = sought.compare(CompareKind::Equal, keys.gather(positions));
  return {hits.on_axis(0, rows.rank()).select(rows.gather(positions), rows.scalar(0)), hits};
}

constexpr Mapping kHashingMappings[] = {
    {"STABLEHLO_RNG_BIT_GENERATOR", "Binary", random_bits},
    {"LSH_PROJECTION", "Binary, Reduce", hash_projection},
    {"HASHTABLE_LOOKUP", "Compare, Gather", table_lookup},
};

}  // namespace

std::span<const Mapping> hashing_mappings() { return kHashingMappings; }

}  // namespace dunnock::tflite
