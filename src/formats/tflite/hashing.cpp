// Operators that scramble bits: counter-based random numbers, and hashes.

#include <array>

#include "formats/tflite/formula.hpp"

namespace dunnock::tflite {
namespace {

constexpr DataType kWord = DataType::UInt32;
constexpr DataType kLong = DataType::UInt64;

Formula bitcast(Formula x, DataType type) { return x.with(x.emit->add(op::Bitcast{type}, {x})); }

Formula rotated_left(Formula x, int bits) {
  const auto width = static_cast<int>(8 * size_of(x.emit->type(x)));
  return (x << bits) | (x >> (width - bits));
}

// The generators of Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as 1, 2, 3".
// Each takes a key and counters of 64 bits, and gives words of 32.

Formula low_word(Formula x) { return x.cast(kWord); }
Formula high_word(Formula x) { return (x >> 32).cast(kWord); }

Values threefry(Formula key, Formula counter) {
  constexpr std::array kRotations{13, 15, 26, 6, 17, 29, 16, 24};
  const std::array keys{low_word(key), high_word(key), low_word(key) ^ high_word(key) ^ 0x1BD11BDA};
  Formula first = low_word(counter) + keys[0];
  Formula second = high_word(counter) + keys[1];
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

Values philox(Formula key, Formula counter, Formula upper) {
  std::array keys{low_word(key), high_word(key)};
  std::array words{low_word(counter), high_word(counter), low_word(upper), high_word(upper)};
  for (int round = 0; round < 10; ++round) {
    const Formula first = words[0].cast(kLong) * 0xD2511F53U;
    const Formula second = words[2].cast(kLong) * 0xCD9E8D57U;
    words = {high_word(second) ^ words[1] ^ keys[0], low_word(second),
             high_word(first) ^ words[3] ^ keys[1], low_word(first)};
    keys = {keys[0] + 0x9E3779B9U, keys[1] + 0xBB67AE85U};
  }
  return {words.begin(), words.end()};
}

/// The state is a key, a counter and maybe the counter's upper half. Gives the next state, and as
/// many bits as the second output declares.
Values random_bits(const Layer& layer) {
  ir::Emitter& emit = layer.emit;
  const Formula state(emit, layer.exactly(1)[0]);
  const bool is_threefry = layer.attributes.generator == Generator::Threefry;
  const int64_t length = layer.fixed_dimension(0, 0);
  if (emit.type(state) != kLong || emit.rank(state) != 1 || length < 2 ||
      length > (is_threefry ? 2 : 3)) {
    invalid("\"{}\" can't have {} as its state", layer.name, to_string(emit.info(state)));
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
  const Formula counters =
      steps_along(emit, emit.integers({draws}), 0, 2).cast(kLong) + state.at(1);
  const Values drawn = is_threefry ? threefry(state.at(0), counters)
                                   : philox(state.at(0), counters, state.at(length == 3 ? 2 : 0));
  Value bits =
      emit.slice(emit.reshape(emit.concatenate(drawn, 1), {draws * words_at_once}), 0, 0, words);
  if (size_of(wanted.type) == 8) bits = emit.reshape(bits, {words / 2, 2});
  std::vector<int64_t> advance(length);
  advance[1] = draws;
  return {state + emit.cast(emit.integers(advance), kLong),
          emit.reshape(bitcast(state.with(bits), wanted.type),
                       emit.integers({wanted.shape.begin(), wanted.shape.end()}))};
}

constexpr int64_t kLongestKey = 32;

/// FarmHash's Fingerprint64 of each key, whose 4 to 32 bytes lie along the last axis.
Formula fingerprint(Formula keys, int64_t length) {
  ir::Emitter& emit = *keys.emit;
  const auto number = [&](uint64_t bits) {
    return keys.with(emit.constant(Tensor::of<uint64_t>({}, {bits})));
  };
  const auto fetch = [&](int64_t start, DataType type = kLong) {
    const int64_t end = start + static_cast<int64_t>(size_of(type));
    return bitcast(keys.with(emit.slice(keys, -1, start, end)), type).cast(kLong);
  };
  const auto right = [](Formula x, int bits) { return rotated_left(x, 64 - bits); };
  const Formula prime = number(0x9AE16A3B2F90404FU);
  const Formula factor = prime + static_cast<double>(2 * length);
  const auto mixed = [&](Formula x) { return (x * factor) ^ ((x * factor) >> 47); };
  const auto joined = [&](Formula one, Formula other) {
    return mixed(mixed(one ^ other) ^ other) * factor;
  };
  if (length < 8) {
    return joined((fetch(0, kWord) << 3) + static_cast<double>(length), fetch(length - 4, kWord));
  }
  if (length <= 16) {
    const Formula head = fetch(0) + prime;
    const Formula tail = fetch(length - 8);
    return joined(right(tail, 37) * factor + head, (right(head, 25) + tail) * factor);
  }
  const Formula head = fetch(0) * number(0xB492B66FBE98F273U);
  const Formula tail = fetch(length - 8) * factor;
  return joined(right(head + fetch(8), 43) + right(tail, 30) + fetch(length - 16) * prime,
                head + right(fetch(8) + prime, 18) + tail);
}

/// The inputs are seeds [hashes, bits], items, and maybe their weights. A bit is the sign of the
/// weighted sum of the fingerprints of its seed with each item.
Values hash_projection(const Layer& layer) {
  ir::Emitter& emit = layer.emit;
  if (layer.attributes.projection == Projection::Unknown) unsupported("it names no projection");
  const auto bytes_of = [&](Value x, Value shape) {
    const Formula plain(emit, relabel(emit, x, {emit.type(x)}));
    return emit.reshape(bitcast(plain, DataType::UInt8), shape);
  };
  const Value seeds = layer.input(0);
  const int64_t bits = layer.fixed_dimension(0, 1);
  if (emit.type(seeds) != DataType::Float32 || emit.rank(seeds) != 2 || bits > 32) {
    invalid("\"{}\" can't have {} as its seeds", layer.name, to_string(emit.info(seeds)));
  }
  const Value items = layer.input(1);
  auto item_bytes = static_cast<int64_t>(size_of(emit.type(items)));
  for (int axis = 1; axis < emit.rank(items); ++axis) {
    item_bytes = checked_multiply(item_bytes, layer.fixed_dimension(1, axis));
  }
  if (item_bytes > kLongestKey - 4) {
    unsupported("items of more than {} bytes aren't implemented", kLongestKey - 4);
  }
  const Value count = emit.dimension(items, 0);
  const Value grid = emit.concatenate({emit.shape_of(seeds), count, emit.integers({1})});
  Values parts{bytes_of(seeds, emit.integers({-1, bits, 1, 4})),
               bytes_of(items, emit.concatenate({count, emit.integers({item_bytes})}))};
  for (Value& part : parts) part = emit.add(op::Broadcast{}, {part, grid});
  Formula terms = fingerprint({emit, emit.concatenate(parts, 3)}, 4 + item_bytes)
                      .cast(DataType::Int64)
                      .cast(DataType::Float64);
  if (layer.optional(2) != Value::None)
    terms = terms * emit.cast(layer.input(2), DataType::Float64);
  const Formula signs =
      terms.with(emit.reduce(ReduceKind::Sum, terms, {2}, false))(CompareKind::Greater, 0)
          .cast(DataType::Int64);
  if (layer.attributes.projection == Projection::Dense) return {emit.reshape(signs, {-1})};
  // Each hash's bits, highest first, follow its own number.
  const auto width = static_cast<double>(bits);
  const Formula places = signs.with(width - 1) - steps_along(emit, emit.integers({bits}));
  return {(steps_along(emit, emit.dimension(seeds, 0)) << width) +
          emit.reduce(ReduceKind::Sum, signs << places, {1}, false)};
}

/// The inputs are what is sought, the keys and their rows. Gives the rows, or zeros, and the hits.
Values table_lookup(const Layer& layer) {
  ir::Emitter& emit = layer.emit;
  const Value rows = relabel(emit, layer.input(2), {emit.type(layer.input(2))});
  const Formula sought(emit, as_list(emit, layer.input(0)));
  const Value keys = as_list(emit, layer.input(1));
  // The keys ascend, so a key's position is the number of those before it that are less.
  const Formula is_after =
      sought.with(emit.unsqueeze(sought, {1}))(CompareKind::Greater, emit.slice(keys, 0, 0, -1));
  const Value positions = emit.reduce(ReduceKind::Sum, is_after.cast(DataType::Int32), {1}, false);
  const Formula hits = sought(CompareKind::Equal, emit.add(op::Gather{}, {keys, positions}));
  return {emit.select(along(emit, hits, 0, emit.rank(rows)),
                      emit.add(op::Gather{}, {rows, positions}), emit.scalar(emit.type(rows), 0)),
          hits};
}

constexpr Mapping kHashingMappings[] = {
    {"STABLEHLO_RNG_BIT_GENERATOR", "Binary", random_bits},
    {"LSH_PROJECTION", "Binary, Reduce", hash_projection},
    {"HASHTABLE_LOOKUP", "Compare, Gather", table_lookup},
};

}  // namespace

std::span<const Mapping> hashing_mappings() { return kHashingMappings; }

}  // namespace dunnock::tflite
