// Each row of the list of matrix kernels that this processor can run, chosen or not.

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

void expect_exact_product(const MatrixKernel& kernel, int vectors, int64_t rows, Random& random) {
  const bool is_half = kernel.weights == WeightFormat::Float16;
  const bool is_float = is_half || kernel.weights == WeightFormat::Float32;
  // One or two rows have tiles of their own, of up to 8 vectors.
  const int64_t columns =
      (rows <= 2 ? 8 : vectors) * kernel.lanes + random.integer(0, vectors * kernel.lanes);
  const int64_t strips = random.integer(1, 3);
  const int64_t length =
      (is_half ? kernel.interleaving.step : 1) * random.integer(1, rows < 32 ? 40 : 200);
  const int64_t depth = strips * length;
  // The strips have gaps between them, which a kernel may read but must ignore.
  const int64_t pitch = length + kernel.interleaving.step;
  const Numerals left = activations_for(kernel, random, rows * strips * pitch);
  const Numerals right = weights_for(kernel, random, columns * depth);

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

INSTANTIATE_TEST_SUITE_P(, ListedKernel,
                         ::testing::ValuesIn(cpu::matrix_kernels(platform::processor_features())),
                         [](const auto& test) { return std::string(test.param->name); });

}  // namespace
}  // namespace dunnock::testing
