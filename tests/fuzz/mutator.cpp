// Most changes to a model's bytes only break its container. These keep it sound, and so reach the
// numbers within.

#include <algorithm>
#include <cstring>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>
#include <span>
#include <string>
#include <vector>

#include "support/random.hpp"

extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t most);

namespace dunnock::testing {
namespace {

using Wire = protozero::pbf_wire_type;

/// Small, or next to the old value, or next to a power of two of either sign.
uint64_t awkward_integer(Random& random, uint64_t old, int bits) {
  if (random.chance(0.45)) return random.integer(-2, 9);
  if (random.chance(0.4)) return old + random.pick({-2, -1, 1, 2});
  const int power = random.chance(0.5) ? random.pick({31, bits - 1, bits - 2}) : random.axis(bits);
  const uint64_t value = (uint64_t{1} << power) - random.integer(0, 1);
  return random.chance(0.2) ? 0 - value : value;
}

/// Overwrites one aligned number, and leaves everything else where it is.
void change_number(Random& random, std::span<char> bytes) {
  const int64_t width = std::min<int64_t>(random.pick({1, 4, 4, 4, 8}), std::ssize(bytes));
  if (width == 0) return;
  uint64_t value = 0;
  char* place = nullptr;
  // Sizes, kinds and indices are mostly small, unlike weights and text.
  for (int tries = 0; tries < 3 && (place == nullptr || value > 0xFFFF); ++tries) {
    place = &bytes[width * random.integer(0, std::ssize(bytes) / width - 1)];
    std::memcpy(&value, place, width);
  }
  // As float32: infinity, NaN, the largest, a tiny one, a denormal and -1.
  value = random.chance(0.1) ? random.pick<uint64_t>({0x7F800000, 0x7FC00000, 0x7F7FFFFF,
                                                      0x00800000, 0x00000100, 0xBF800000})
                             : awkward_integer(random, value, width == 8 ? 64 : 32);
  std::memcpy(place, &value, width);
}

/// A field of a protobuf message. Whatever parses as a message is taken for one.
struct Field {
  uint32_t tag = 0;
  Wire wire = Wire::length_delimited;
  uint64_t number = 0;
  std::string bytes{};
  std::vector<Field> fields{};
};

/// Empty unless the bytes are a message.
std::vector<Field> parse(const std::string& bytes, int depth = 0) try {
  std::vector<Field> fields;
  for (protozero::pbf_reader reader(bytes); depth < 16 && reader.next();) {
    Field& field = fields.emplace_back(Field{reader.tag(), reader.wire_type()});
    if (field.wire == Wire::varint) {
      field.number = reader.get_uint64();
    } else if (field.wire == Wire::fixed32) {
      field.number = reader.get_fixed32();
    } else if (field.wire == Wire::length_delimited) {
      field.bytes = reader.get_bytes();
      const bool is_text = std::ranges::all_of(field.bytes, [](char c) { return c > ' '; });
      if (!is_text) field.fields = parse(field.bytes, depth + 1);
    } else {
      return {};
    }
  }
  return fields;
} catch (const protozero::exception&) {
  return {};
}

std::string serialize(const std::vector<Field>& fields) {
  std::string bytes;
  protozero::pbf_writer writer(bytes);
  for (const Field& field : fields) {
    if (field.wire == Wire::varint) {
      writer.add_uint64(field.tag, field.number);
    } else if (field.wire == Wire::fixed32) {
      writer.add_fixed32(field.tag, static_cast<uint32_t>(field.number));
    } else {
      writer.add_bytes(field.tag, field.fields.empty() ? field.bytes : serialize(field.fields));
    }
  }
  return bytes;
}

/// A field, and the tags that lead to it, which say what it means.
struct Place {
  std::vector<Field>* siblings = nullptr;
  size_t index = 0;
  uint64_t path = 0;

  [[nodiscard]] Field& field() const { return (*siblings)[index]; }
};

void list_places(std::vector<Field>& fields, std::vector<Place>& places, uint64_t outer = 0) {
  for (size_t index = 0; index < fields.size(); ++index) {
    places.push_back({&fields, index, outer * 64 + fields[index].tag});
    list_places(fields[index].fields, places, places.back().path);
  }
}

/// Changes or removes one field, or puts one of the donor's that has the same meaning by it.
void change_field(Random& random, std::vector<Field>& message, std::vector<Field> donor,
                  double borrowing) {
  std::vector<Place> places;
  list_places(message, places);
  const Place place = places[random.integer(0, std::ssize(places) - 1)];
  Field& field = place.field();
  if (random.chance(borrowing)) {
    places.clear();
    list_places(donor, places);
    const bool replaces = random.chance(0.6);
    std::erase_if(places, [&](const Place& other) {
      return replaces ? other.path != place.path : other.path / 64 != place.path / 64;
    });
    if (places.empty()) return;
    const Field& borrowed = places[random.integer(0, std::ssize(places) - 1)].field();
    if (replaces) field = borrowed;
    if (!replaces) place.siblings->push_back(borrowed);
  } else if (!field.fields.empty() || random.chance(0.1)) {
    place.siblings->erase(place.siblings->begin() + static_cast<int64_t>(place.index));
  } else if (field.wire == Wire::varint) {
    field.number = awkward_integer(random, field.number, 64);
  } else if (field.wire == Wire::fixed32) {
    change_number(random, {reinterpret_cast<char*>(&field.number), 4});
  } else {
    change_number(random, field.bytes);
  }
}

/// Empty for the other formats, which don't start with ONNX's version field.
std::vector<Field> parse_onnx(const uint8_t* data, size_t size) {
  if (size == 0 || data[0] != 0x08) return {};
  return parse(std::string(reinterpret_cast<const char*>(data), size));
}

size_t store(const std::vector<Field>& message, uint8_t* to, size_t most) {
  const std::string bytes = serialize(message).substr(0, most);
  std::ranges::copy(bytes, to);
  return bytes.size();
}

}  // namespace

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t most, unsigned seed) {
  Random random(seed);
  if (size == 0 || random.chance(0.25)) return LLVMFuzzerMutate(data, size, most);
  std::vector<Field> message = parse_onnx(data, size);
  if (message.empty()) {
    change_number(random, {reinterpret_cast<char*>(data), size});
    return size;
  }
  change_field(random, message, message, 0.2);
  return store(message, data, most);
}

extern "C" size_t LLVMFuzzerCustomCrossOver(const uint8_t* data, size_t size, const uint8_t* donor,
                                            size_t donor_size, uint8_t* to, size_t most,
                                            unsigned seed) {
  Random random(seed);
  std::vector<Field> message = parse_onnx(data, size);
  if (message.empty()) return 0;
  change_field(random, message, parse_onnx(donor, donor_size), 1);
  return store(message, to, most);
}

}  // namespace dunnock::testing
