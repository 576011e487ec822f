#include "backends/cpu/products/surplus.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>

#include "core/errors.hpp"

namespace dunnock::cpu {
namespace {

bool could_saturate(int8_t first, int8_t second) {
  return static_cast<uint16_t>(first + second + 128) > 256;
}

/// could_saturate, for eight pairs at a time.
bool has_surplus(const int8_t* weights, int64_t count) {
  using Pairs = int16_t __attribute__((vector_size(16)));
  Pairs found{};
  for (int64_t i = 0; i < count; i += sizeof(Pairs)) {
    Pairs pairs;
    std::memcpy(&pairs, weights + i, sizeof pairs);
    const Pairs sums = (pairs << 8 >> 8) + (pairs >> 8);
    found |= (sums > 128) | (sums < -128);
  }
  return std::bit_cast<std::array<uint64_t, 2>>(found) != std::array<uint64_t, 2>{};
}

}  // namespace

double expected_surplus(const ProductOperands& operands, const MatrixKernel& kernel) {
  // Empirical. With AVX2, the usual limit in pairs_pay is 1 pair in 150, or 27 of these.
  constexpr int64_t kSamples = 4096;
  const std::span<const std::byte> bytes = operands.weights.bytes();
  const int flip = operands.weights.type() == DataType::UInt8 ? 128 : 0;
  const auto weight = [&](int64_t index) {
    return static_cast<int8_t>(std::to_integer<int>(bytes[index]) ^ flip);
  };
  const int64_t pairs = std::ssize(bytes) / 2;
  const int64_t step = pairs / kSamples | 1;
  int64_t found = 0;
  for (int64_t pair = 0; pair < pairs; pair += step) {
    found += could_saturate(weight(2 * pair), weight(2 * pair + 1)) ? 1 : 0;
  }
  const auto sampled = static_cast<double>(std::max<int64_t>(divide_up(pairs, step), 1));
  // A word has two pairs for each column, and the usual panel has two vectors of columns.
  return 1 - std::pow(1 - static_cast<double>(found) / sampled, 4 * kernel.lanes);
}

SurplusWeights::SurplusWeights(const PanelLayout& layout, std::byte* panels) {
  std::vector<int32_t> starts{0};
  std::vector<Surplus::Word> words;
  std::vector<int8_t*> places;
  const int64_t count = 4 * layout.panel_columns();
  auto* weights = reinterpret_cast<int8_t*>(panels);
  for (int64_t panel = 0; panel < layout.panels(); ++panel) {
    for (int32_t strip = 0; strip < layout.strips; ++strip) {
      for (int32_t word = 0; word < layout.words; ++word, weights += count) {
        if (!has_surplus(weights, count)) continue;
        words.push_back({strip, 4 * word});
        places.push_back(weights);
      }
    }
    starts.push_back(static_cast<int32_t>(words.size()));
  }
  starts_ = buffer_of(starts);
  words_ = buffer_of(words);
  right_ = Buffer(std::ssize(places) * count);
  auto* taken = right_.as<int8_t>();
  std::fill_n(taken, right_.size(), 0);
  for (int8_t* const place : places) {
    for (int64_t i = 0; i < count; i += 2) {
      if (could_saturate(place[i], place[i + 1])) std::swap(place[i + 1], taken[i + 1]);
    }
    taken += count;
  }
}

SurplusWeights::SurplusWeights(const PanelLayout& layout, const PackedWeights& packed, size_t first)
    : starts_(packed.part(first, 4 * (layout.panels() + 1))) {
  const std::span starts(starts_.as<const int32_t>(), layout.panels() + 1);
  const int64_t count = starts.back();
  words_ = packed.part(first + 1, count * int64_t{sizeof(Surplus::Word)});
  right_ = packed.part(first + 2, count * 4 * layout.panel_columns());
  const auto is_in_row = [&](const Surplus::Word& word) {
    return word.strip >= 0 && word.strip < layout.strips && word.offset >= 0 &&
           word.offset % 4 == 0 && word.offset / 4 < layout.words;
  };
  if (starts.front() != 0 || !std::ranges::is_sorted(starts) ||
      !std::ranges::all_of(std::span(words_.as<const Surplus::Word>(), count), is_in_row)) {
    invalid("packed weights refer to words outside their layer");
  }
}

void SurplusWeights::store(PackedWeights& packed) const {
  for (const Buffer* part : {&starts_, &words_, &right_}) packed.parts.push_back(shared(*part));
}

}  // namespace dunnock::cpu
