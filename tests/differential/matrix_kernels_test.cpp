// Each row of the list of matrix kernels that this processor can run, chosen or not.

#include <sys/prctl.h>

#include <array>
#include <numeric>

#include "backends/cpu/matrix_choice.hpp"
#include "backends/cpu/products/surplus.hpp"
#include "support/random.hpp"
#include "support/tensors.hpp"

namespace dunnock::testing {
namespace {

using cpu::ActivationFormat;
using cpu::MatrixKernel;
using cpu::WeightFormat;

/// Whole numbers, and the same in a kernel's format.
struct Numerals {
  std::vector<int32_t> values;
  Buffer stored;
  DataType type = DataType::Float32;
};

template <typename T>
Numerals numerals(Random& random, int64_t count, int low, int high) {
  Numerals made{{}, Buffer(count * int64_t{sizeof(T)}), data_type_of<T>()};
  for (int64_t i = 0; i < count; ++i) {
    made.values.push_back(static_cast<int32_t>(random.integer(low, high)));
    made.stored.as<T>()[i] = static_cast<T>(made.values.back());
  }
  return made;
}

/// Floats are small enough that their sums are exact, even in half precision.
Numerals halves(Random& random, int64_t count, const MatrixKernel& kernel) {
  const Numerals floats = numerals<float>(random, count, -3, 3);
  Numerals made{floats.values, Buffer(2 * count), DataType::Int16};
  kernel.narrow(floats.stored.as<float>(), made.stored.data(), count);
  return made;
}

Numerals activations_for(const MatrixKernel& kernel, Random& random, int64_t count) {
  switch (kernel.activations) {
    case ActivationFormat::Float32: return numerals<float>(random, count, -99, 99);
    case ActivationFormat::Float16: return halves(random, count, kernel);
    case ActivationFormat::Int16: return numerals<int16_t>(random, count, -32768, 32767);
    case ActivationFormat::Int8: return numerals<int8_t>(random, count, -128, 127);
    case ActivationFormat::UInt8: return numerals<uint8_t>(random, count, 0, 255);
  }
  return {};
}

Numerals weights_for(const MatrixKernel& kernel, Random& random, int64_t count) {
  switch (kernel.weights) {
    case WeightFormat::Float32: return numerals<float>(random, count, -99, 99);
    case WeightFormat::Float16: return halves(random, count, kernel);
    case WeightFormat::Int16: return numerals<int16_t>(random, count, -255, 255);
    case WeightFormat::Int8: return numerals<int8_t>(random, count, -128, 127);
  }
  return {};
}

struct ProductSize {
  int vectors;
  int64_t rows;
  int64_t columns;
  int64_t strips;
  int64_t length;
};

/// `alter` may change the operands.
void expect_exact_product(const MatrixKernel& kernel, const ProductSize& size, Random& random,
                          void (*alter)(Numerals& left, Numerals& right) = nullptr,
                          bool must_pair = false) {
  const bool is_half = kernel.weights == WeightFormat::Float16;
  const bool is_float = is_half || kernel.weights == WeightFormat::Float32;
  const auto [vectors, rows, columns, strips, length] = size;
  const int64_t depth = strips * length;
  // The strips have gaps between them, which a kernel may read but must ignore.
  const int64_t pitch = length + kernel.interleaving.step;
  Numerals left = activations_for(kernel, random, rows * strips * pitch);
  Numerals right = weights_for(kernel, random, columns * depth);
  if (alter != nullptr) alter(left, right);

  cpu::PanelLayout layout(kernel, columns, strips, length);
  layout.vectors = vectors;
  const Buffer panels(layout.bytes());
  for (int64_t panel = 0; panel < layout.panels(); ++panel) {
    layout.pack({right.stored.data(), right.type, depth}, panel,
                panels.data() + panel * layout.panel_bytes());
  }
  const cpu::SurplusWeights surplus =
      kernel.adds_pairs ? cpu::SurplusWeights(layout, panels.data()) : cpu::SurplusWeights();

  const int64_t pitch_bytes = pitch * width_of(storage_of(kernel.activations));
  const std::array<int64_t, 3> offsets{0, pitch_bytes, 2 * pitch_bytes};
  const Tensor found(is_float ? DataType::Float32 : DataType::Int32, {rows, columns});
  cpu::Product product = layout.product(panels.data(), 0, columns);
  product.left = left.stored.data();
  product.rows = rows;
  product.row_stride = strips * pitch_bytes;
  product.strip_offsets = offsets.data();
  product.strips = strips;
  product.surplus = surplus.from(0);
  product.pairs_fit = layout.pairs_fit(panels.data(), panels.size());
  EXPECT_TRUE(product.pairs_fit || !must_pair);
  product.results = {.data = found.mutable_bytes().data(), .stride = columns};
  kernel.multiply(product);

  std::vector<int32_t> sums(rows * columns);
  for (int64_t i = 0; i < rows * columns; ++i) {
    for (int64_t strip = 0; strip < strips; ++strip) {
      const int32_t* row = &left.values[(i / columns * strips + strip) * pitch];
      const int32_t* column = &right.values[i % columns * depth + strip * length];
      sums[i] = std::inner_product(row, row + length, column, sums[i]);
    }
  }
  const Tensor expected =
      is_float ? Tensor::of({rows, columns}, std::vector<float>(sums.begin(), sums.end()))
               : Tensor::of({rows, columns}, sums);
  EXPECT_TRUE(identical(found, expected))
      << rows << " rows, " << vectors << " vectors, " << strips << " strips of " << length;
}

void expect_exact_product(const MatrixKernel& kernel, int vectors, int64_t rows, Random& random) {
  const bool is_half = kernel.weights == WeightFormat::Float16;
  // One or two rows have tiles of their own, of up to 8 vectors.
  const int64_t columns =
      (rows <= 2 ? 8 : vectors) * kernel.lanes + random.integer(0, vectors * kernel.lanes);
  const int64_t strips = random.integer(1, 3);
  const int64_t length =
      (is_half ? kernel.interleaving.step : 1) * random.integer(1, rows < 32 ? 40 : 200);
  expect_exact_product(kernel, {vectors, rows, columns, strips, length}, random);
}

class ListedKernel : public ::testing::TestWithParam<const MatrixKernel*> {};

TEST_P(ListedKernel, GivesExactSumsInEveryTile) {
  const MatrixKernel& kernel = *GetParam();
  Random random(1);
  ASSERT_GT(kernel.rows[1], 0);
  for (int vectors = 1; vectors <= cpu::kMostVectors && kernel.rows[vectors] > 0; ++vectors) {
    const int tallest = kernel.rows[vectors];
    for (int rows = 1; rows <= tallest + 1; ++rows)
      expect_exact_product(kernel, vectors, rows, random);
    expect_exact_product(kernel, vectors, 3 * tallest + 1, random);
    // AMX's tiles are taller than those, and take only the larger products.
    for (int trial = 0; trial < 12 && kernel.needs.has({cpu::Feature::Amx}); ++trial) {
      expect_exact_product(kernel, vectors, random.integer(16, 300), random);
    }
  }
}

TEST_P(ListedKernel, GivesExactSumsFromStagedRows) {
  const MatrixKernel& kernel = *GetParam();
  Random random(2);
  for (int vectors = 2; vectors <= cpu::kMostVectors && kernel.rows[vectors] > 0; ++vectors) {
    const int64_t columns = 2 * vectors * kernel.lanes + 1;
    // smmla stages blocks of 48 rows, or of 24 if they are long.
    expect_exact_product(kernel, {vectors, 48 + 9, columns, 3, 18}, random);
    expect_exact_product(kernel, {vectors, 48 + 5, columns, 1, 16}, random);
    if (kernel.interleaving.step == 8) {
      expect_exact_product(kernel, {vectors, 24 + 11, columns, 2, 700}, random);
    }
  }
}

TEST_P(ListedKernel, GivesExactSumsOfTheLowestBytes) {
  const MatrixKernel& kernel = *GetParam();
  if (kernel.activations != ActivationFormat::Int8) return;
  // Every weight is -128, or those at every other word, which leaves pairs of words their room.
  static constexpr auto kLower = [](Numerals& numerals, size_t words) {
    for (size_t i = 0; i < numerals.values.size(); ++i) {
      numerals.stored.as<int8_t>()[i] = static_cast<int8_t>(i / 4 % words == 0 ? -128 : -127);
      numerals.values[i] = i / 4 % words == 0 ? -128 : -127;
    }
  };
  Random random(3);
  expect_exact_product(kernel, {2, 9, 20, 2, 32}, random,
                       [](Numerals& left, Numerals& right) { kLower(left, 1), kLower(right, 1); });
  expect_exact_product(kernel, {2, 9, 20, 2, 32}, random,
                       [](Numerals& left, Numerals& right) { kLower(left, 1), kLower(right, 2); });
}

TEST_P(ListedKernel, GivesExactSumsOfPairedWords) {
  const MatrixKernel& kernel = *GetParam();
  if (!kernel.adds_pairs || !kernel.pairs_words) return;
  // Each four weights that meet add up to 128 of one sign, or with a surplus of 1, to 129.
  static constexpr auto kFill = [](Numerals& left, Numerals& right, int surplus) {
    for (size_t i = 0; i < left.values.size(); ++i) {
      if (i % 16 < 8) left.values[i] = left.stored.as<uint8_t>()[i] = 255;
    }
    for (size_t i = 0; i < right.values.size(); ++i) {
      const int apart = right.values[i / 8 * 8 + 7] % 16;
      const int size = 32 + (i % 8 < 4 ? apart : -apart) + (i % 8 == 0 ? surplus : 0);
      right.stored.as<int8_t>()[i] = static_cast<int8_t>(i / 24 % 2 == 0 ? size : -size);
    }
    std::copy_n(right.stored.as<int8_t>(), right.values.size(), right.values.begin());
  };
  Random random(5);
  for (const int64_t rows : {1, 2, 3, 4, 5, 13}) {
    for (const auto& [vectors, length] :
         {std::pair{1, 32}, {2, 8}, {2, 16}, {2, 40}, {3, 24}, {3, 32}}) {
      // One strip into whole panels has a loop of its own.
      const bool is_plain = length % 16 == 8;
      const ProductSize size{vectors, rows, is_plain ? 48 : 35, is_plain ? 1 : 2, length};
      expect_exact_product(
          kernel, size, random, [](Numerals& left, Numerals& right) { kFill(left, right, 0); },
          true);
      expect_exact_product(kernel, size, random,
                           [](Numerals& left, Numerals& right) { kFill(left, right, 1); });
    }
  }
}

#if defined(__aarch64__)
TEST_P(ListedKernel, GivesExactSumsAtEveryStreamingLength) {
  const MatrixKernel& kernel = *GetParam();
  if (!kernel.needs.has({cpu::Feature::Sme})) return;
  const int64_t word = 4 / width_of(storage_of(kernel.weights));
  const int usual = prctl(PR_SME_GET_VL);
  Random random(4);
  // A processor that lacks a length takes another.
  for (const int bytes : {16, 32, 64, 256}) {
    SCOPED_TRACE(bytes);
    ASSERT_GE(prctl(PR_SME_SET_VL, bytes), 0);
    // A stay has 256 words and 256 columns, and a block up to 32 rows.
    expect_exact_product(kernel, {kernel.unit_vectors, 31, 47, 3, 86 * word - 1}, random);
    expect_exact_product(kernel, {kernel.unit_vectors, 55, 256 + 7, 2, 21 * word}, random);
  }
  prctl(PR_SME_SET_VL, usual);
}

bool has_streaming_mode() { return prctl(PR_SME_GET_VL) >= 0; }
#else
bool has_streaming_mode() { return false; }
#endif

std::vector<const MatrixKernel*> runnable_kernels() {
  using enum cpu::Feature;
  // Any core can run what is scheduled for these two.
  const cpu::Isa isa = platform::processor_features().with({CortexA53, CortexA55});
  std::vector<const MatrixKernel*> kernels = cpu::matrix_kernels(isa);
  // An emulator whose SME is ignored, for its faults with bytes, can still run that for floats.
  if (!isa.has({Sme}) && has_streaming_mode()) {
    kernels.push_back(&cpu::fastest_matrix_kernel(isa.with({Sme}), WeightFormat::Float32));
  }
  return kernels;
}

INSTANTIATE_TEST_SUITE_P(, ListedKernel, ::testing::ValuesIn(runnable_kernels()),
                         [](const auto& test) { return std::string(test.param->name); });

}  // namespace
}  // namespace dunnock::testing
