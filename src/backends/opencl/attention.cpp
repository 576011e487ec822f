#include <algorithm>
#include <bit>
#include <cmath>

#include "backends/opencl/fused_layer.hpp"
#include "ops/strides.hpp"

namespace dunnock::opencl {
namespace {

using namespace ops::attention_input;

/// In the terms of kernels/attention.cl.
struct AttentionTile {
  int64_t rows = 1;
  int64_t down = 1;
  int64_t across = 4;
  bool is_staged = false;

  [[nodiscard]] int64_t group_size() const { return down * across; }
};

// The first is for decoding. The second serves any number of queries that is left unknown, and the
// third any with one block of keys, where the choice is worth less than building another kernel.
constexpr std::array<AttentionTile, 8> kLargeTiles{{
    {1, 1, 128},
    {3, 8, 16, true},
    {2, 8, 16, true},
    {4, 8, 16, true},
    {5, 8, 16, true},
    {3, 16, 16, true},
    {3, 4, 32, true},
    {2, 8, 32, true},
}};
// Two rows have 8 scores, and 8 sums for values of 64.
constexpr std::array<AttentionTile, 4> kSmallTiles{{{1, 1, 32}, {2, 4, 16}, {2, 8, 8}, {1, 4, 16}}};

std::span<const AttentionTile> tiles_for(const Profile& profile) {
  if (profile.is_large) return kLargeTiles;
  return kSmallTiles;
}

class AttentionWriter {
 public:
  AttentionWriter(const FusedLayer& layer, const op::Attention& op)
      : layer_(layer),
        op_(op),
        sizes_(ops::sizes_of(op, layer.shapes.operands(layer.node))),
        size_fours_(divide_up(sizes_.size, 4)),
        value_fours_(divide_up(sizes_.value_size, 4)) {}

  void write() const {
    if (sizes_.has_past) extend_past();
    if (layer_.result().shape.element_count() > 0) attend();
  }

 private:
  [[nodiscard]] int64_t size_of_side(int side) const {
    return side == 0 ? sizes_.size : sizes_.value_size;
  }

  /// Loads WIDTH or else four elements from `place` on, of a vector that starts as given.
  static std::string load_vector(KernelSource& source, const Array& array, int width, int64_t size,
                                 const std::string& start) {
    if (width == 1 || size % 4 == 0) return source.load(array, width, start + " + (place)");
    const std::string pointer = source.pointer(array);
    std::string lanes;
    for (int lane = 0; lane < 4; ++lane) {
      lanes += text("{0}(place) + {1} < {2} ? {3} : 0.0f", lane == 0 ? "" : ", ", lane, size,
                    load_from(array.element, 1, pointer, text("{} + (place) + {}", start, lane)));
    }
    return text("(float4)({})", lanes);
  }

  /// Defines `macro(sequence, head, position, place)` for an input of heads.
  void define_heads(KernelSource& source, std::string_view macro, Value value, int width,
                    bool by_head, int64_t first_head = 0) const {
    Shape shape = layer_.shapes.info(value).shape;
    if (const int64_t capacity = layer_.shapes.capacity(value)) shape[2] = capacity;
    indexable(shape.element_count());
    const ops::Strides strides = ops::strides_of(shape);
    const int64_t head_stride = strides[by_head ? 1 : 2];
    std::string start = source.integer(first_head * head_stride);
    start += " + (sequence) * " + source.integer(strides[0]);
    start += " + (head) * " + source.integer(head_stride);
    start += " + (position) * " + source.integer(strides[by_head ? 2 : 1]);
    source.define(text("{}(sequence, head, position, place)", macro),
                  load_vector(source, layer_.array_of(value), width, shape[3], start));
  }

  /// For the new keys if `side` is 0, and the new values if it is 1.
  void define_new(KernelSource& source, std::string_view macro, int side, int width) const {
    if (op_.packed_key_heads == 0) {
      return define_heads(source, macro, layer_.node.inputs[kKeys + side], width, op_.keys_by_head);
    }
    define_heads(source, macro, layer_.node.inputs[kQueries], width, false,
                 sizes_.heads + side * sizes_.key_heads);
  }

  void define_extent(KernelSource& source) const {
    source.include("indices");
    source.define("ALL_KEYS", source.integer(sizes_.keys));
    source.define("OFFSET(sequence)", layer_.has_input(kOffsets)
                                          ? load_index(layer_, source, kOffsets, "sequence")
                                          : text("(int2)({}, 0)", source.integer(sizes_.past)));
  }

  void extend_past() const {
    const bool has_fours = sizes_.size % 4 == 0 && sizes_.value_size % 4 == 0;
    KernelSource source("float", has_fours ? 4 : 1);
    Dispatch::Extension& extension = layer_.dispatch.extension.emplace(Dispatch::Extension{sizes_});
    const auto next_scratch = [&] { return static_cast<int>(layer_.dispatch.scratch.size()); };
    extension.offsets = next_scratch();
    source.define("OFFSETS",
                  source.pointer(layer_.scratch(DeviceType::Long, sizes_.batch, true), true));
    define_extent(source);
    source.define("BATCH", source.integer(sizes_.batch));
    source.define("KEY_HEADS", source.size(sizes_.key_heads));
    source.define("PAST", source.integer(sizes_.past));
    source.define("NEW_KEYS", source.integer(sizes_.new_keys));
    const int64_t matrices = sizes_.batch * sizes_.key_heads;
    int64_t items = 0;
    for (const int side : {0, 1}) {
      const auto named = [&](std::string_view rest) {
        return text("{}_{}", side == 0 ? "KEY" : "VALUE", rest);
      };
      const Value present = layer_.node.outputs[1 + side];
      const Array& array = layer_.array_of(present);
      const int64_t capacity = layer_.shapes.capacity(present);
      const int64_t size = size_of_side(side);
      const int64_t rows = capacity > 0 ? sizes_.new_keys + sizes_.keys - sizes_.past : sizes_.keys;
      source.define(named("IN_PLACE"), capacity > 0 ? 1 : 0);
      source.define(named("CAPACITY"), source.integer(capacity > 0 ? capacity : sizes_.keys));
      source.define(named("ROWS"), source.size(rows));
      source.define(named("ITEMS_IN_ROW"), source.size(size / source.width()));
      source.define(named("PRESENT(i, x)"), source.store(array, "i", "x"));
      define_new(source, named("NEW"), side, source.width());
      if (capacity > 0) {
        extension.rows[side] = next_scratch();
        const Array exported =
            layer_.scratch(array.element, matrices * sizes_.new_keys * size, true);
        source.define(named("EXPORT(i, x)"), source.store(exported, "i", "x"));
        source.define(named("PAST(i)"), "0");
      } else {
        source.define(named("EXPORT(i, x)"), "");
        source.define(named("PAST(i)"),
                      source.load(layer_.array(kPastKeys + side), source.width(), "i"));
      }
      items += matrices * rows * size / source.width();
      source.define(side == 0 ? "KEY_ITEMS" : "COUNT", source.integer(indexable(items)));
    }
    layer_.add(source.launch("extend_past", "extend_past", std::max(items, sizes_.batch),
                             layer_.group_size()));
  }

  [[nodiscard]] int64_t local_bytes(const AttentionTile& tile) const {
    const int64_t rows = tile.rows * tile.down;
    const int64_t keys = 4 * tile.across;
    const int64_t staged =
        size_fours_ * (rows + 1) + std::max(size_fours_ * (keys + 1), keys * value_fours_);
    constexpr int64_t kSpare = 8;
    return 16 * (tile.across * (rows + 2) + rows * (tile.across / 4 + 1) +
                 (tile.is_staged ? staged : 0) + kSpare);
  }

  /// The like of a tile that keeps to the device's limits.
  [[nodiscard]] AttentionTile fit(AttentionTile tile) const {
    const int64_t room = layer_.device().limits().local_bytes;
    const auto sums = [&] { return 4 * tile.rows * divide_up(value_fours_, tile.across); };
    while (tile.rows > 1 && sums() > layer_.profile().most_sums) --tile.rows;
    if (tile.is_staged && local_bytes(tile) > room && tile.across > 8) tile.across /= 2;
    tile.is_staged &= local_bytes(tile) <= room;
    while ((tile.group_size() > layer_.largest_group || local_bytes(tile) > room) &&
           tile.group_size() > 4) {
      (tile.down > 1 ? tile.down : tile.across) /= 2;
    }
    return tile;
  }

  /// An estimate of the time on a large GPU, in the manner of `cycles_of` for products.
  [[nodiscard]] double cycles(const AttentionTile& tile) const {
    const int64_t group = tile.group_size();
    const int64_t each_unit =
        divide_up(sizes_.batch * sizes_.heads * divide_up(sizes_.tokens, tile.rows * tile.down),
                  layer_.device().limits().compute_units);
    const int64_t fours = size_fours_ + value_fours_;
    const int64_t loads =
        tile.is_staged ? 22 * divide_up(4 * tile.across * fours, group) : 60 * fours;
    const int64_t work = fours * (18 * tile.rows + 8) + tile.rows * (90 + tile.across) + loads;
    // Until a unit has several warps for each of its schedulers, they wait for local memory.
    const double warps = static_cast<double>(each_unit * group) / 128;
    return static_cast<double>(divide_up(sizes_.keys, 4 * tile.across)) *
           ((warps + 0.6) * static_cast<double>(work) + 400);
  }

  [[nodiscard]] AttentionTile choose_tile() const {
    const std::span<const AttentionTile> tiles = tiles_for(layer_.profile());
    if (layer_.choice > 0) return fit(tiles[(layer_.choice - 1) % tiles.size()]);
    const Shape& queries = layer_.declared(layer_.node.inputs[kQueries]);
    const bool is_open = queries[1] == kDynamic || queries[0] == kDynamic || sizes_.has_past;
    if (layer_.profile().is_large && !is_open && sizes_.tokens > 1) {
      if (sizes_.keys <= 4 * tiles[2].across) return fit(tiles[2]);
      return fit(std::ranges::min(tiles, {}, [&](const auto& tile) { return cycles(fit(tile)); }));
    }
    // Only a decoder often has so few queries.
    const bool may_be_few = queries[1] == kDynamic ? sizes_.has_past : queries[1] <= 2;
    if (!may_be_few) return fit(tiles[1]);
    layer_.dispatch.variants = queries[1] == kDynamic ? 2 : 1;
    return fit(tiles[layer_.variant >= 0 ? layer_.variant : sizes_.tokens > 2 ? 1 : 0]);
  }

  void define_term(KernelSource& source) const {
    std::string term = "0.0f";
    if (layer_.has_input(kMask)) {
      const Shape& shape = layer_.input(kMask).shape;
      const ops::Strides strides = ops::broadcast_strides(shape, 4);
      std::string index = "0";
      int axis = 0;
      for (const char* name : {"sequence", "head", "token", "key"}) {
        index += text(" + ({}) * {}", name, source.integer(strides[axis++]));
      }
      term = source.load(layer_.array(kMask), 1, index);
      if (layer_.input(kMask).type == DataType::Bool) term = text("({} ? 0.0f : -INFINITY)", term);
    }
    source.define("TERM(sequence, head, token, key)", term);
  }

  void define_bounds(KernelSource& source) const {
    const bool is_bounded = op_.before >= 0 || op_.after >= 0;
    const auto bound = [&](int64_t positions) {
      return source.integer(positions < 0 ? kMostElements : std::min(positions, kMostElements / 2));
    };
    source.define("IS_BOUNDED", is_bounded ? 1 : 0);
    source.define("MAY_HIDE", is_bounded || layer_.has_input(kMask) ? 1 : 0);
    source.define("BEFORE", bound(op_.before));
    source.define("AFTER", bound(op_.after));
    std::string length = "ALL_KEYS";
    if (sizes_.has_past) length = "(offset) + " + source.integer(sizes_.new_keys);
    if (layer_.has_input(kLengths)) {
      length = text("narrowed({})", load_index(layer_, source, kLengths, "sequence"));
    }
    source.define("LENGTH(sequence, offset)", length);
  }

  void attend() const {
    const AttentionTile tile = choose_tile();
    const int64_t row_blocks = divide_up(sizes_.tokens, tile.rows * tile.down);
    const int64_t matrices = sizes_.batch * sizes_.heads;
    KernelSource source("float", sizes_.value_size % 4 == 0 ? 4 : 1);
    source.ask_for_registers(110 + 18 * tile.rows);
    source.define("ROWS", tile.rows);
    source.define("DOWN", tile.down);
    source.define("ACROSS", tile.across);
    source.define("STAGED", tile.is_staged ? 1 : 0);
    source.define("TURNS", layer_.profile().is_large ? 4 : 1);
    source.define("SIZE_FOURS", size_fours_);
    source.define("VALUE_FOURS", value_fours_);
    source.define("VALUE_SIZE", sizes_.value_size);
    source.define("VALUE_ACROSS",
                  std::min<int64_t>(tile.across, std::bit_ceil<uint64_t>(value_fours_)));
    source.define("TOKENS", source.integer(sizes_.tokens));
    source.define("ROW_BLOCKS", source.integer(row_blocks));
    source.define("MATRICES", source.size(matrices));
    source.define("HEADS", source.size(sizes_.heads));
    source.define("HEADS_TO_A_KEY", source.size(sizes_.heads / sizes_.key_heads));
    source.define("SCALE", source.real(ops::score_scale(op_, sizes_.size)));
    source.define("CAPPED(score)", op_.cap > 0
                                       ? text("{0} * tanh((score) / {0})", source.real(op_.cap))
                                       : "(score)");
    source.define("IF_BLIND", source.real(op_.zero_if_blind || sizes_.keys == 0 ? 0 : NAN));
    source.define("SINK(head)", layer_.has_input(kSinks)
                                    ? source.load(layer_.array(kSinks), 1, "head")
                                    : "-INFINITY");
    define_extent(source);
    define_bounds(source);
    define_term(source);
    define_heads(source, "QUERY", layer_.node.inputs[kQueries], 4, false);
    for (const int side : {0, 1}) {
      const char* macro = side == 0 ? "KEY" : "VALUE";
      sizes_.has_past ? define_heads(source, macro, layer_.node.outputs[1 + side], 4, true)
                      : define_new(source, macro, side, 4);
    }
    define_finish(layer_, source, "value");
    layer_.add(source.launch("attention",
                             text("attention_{}_in_{}x{}{}", tile.rows, tile.down, tile.across,
                                  tile.is_staged ? "_staged" : ""),
                             matrices * row_blocks * tile.group_size(), tile.group_size()));
  }

  const FusedLayer& layer_;
  const op::Attention& op_;
  ops::AttentionSizes sizes_;
  int64_t size_fours_;
  int64_t value_fours_;
};

}  // namespace

int count_attention_tiles(const Profile& profile) {
  return static_cast<int>(tiles_for(profile).size());
}

void write_operator(const FusedLayer& layer, const op::Attention& op) {
  AttentionWriter(layer, op).write();
}

void write_operator(const FusedLayer& layer, const op::Rotary& op) {
  const Shape& shape = layer.input(0).shape;
  const Shape& table = layer.input(1).shape;
  KernelSource source("float", 1);
  source.define("INTERLEAVED", op.interleaved ? 1 : 0);
  source.define("HEAD_SIZE", source.size(shape[3]));
  source.define("HEADS", source.size(shape[2]));
  source.define("ROTATED_HEADS", source.integer(shape[2] - op.kept_heads));
  source.define("ROTATED", source.integer(table[2]));
  source.define("TABLE_ROWS", source.size(table[0] * table[1]));
  define_input(layer, source, "X", 0, 1);
  define_input(layer, source, "COSINES", 1, 1);
  define_input(layer, source, "SINES", 2, 1);
  define_finish(layer, source, "value");
  launch_items(layer, source, "rotary", "rotary", shape.element_count());
}

}  // namespace dunnock::opencl
