#include <gtest/gtest.h>

#define ARMNN_NUMERIC_CAST_TESTABLE
#define ARMNN_POLYMORPHIC_CAST_TESTABLE

#include <armnn/utility/NumericCast.hpp>
#include <armnn/utility/PolymorphicDowncast.hpp>
#include <armnn/utility/StringUtils.hpp>
#include <armnn/utility/TransformIterator.hpp>
#include <armnnUtils/CompatibleTypes.hpp>
#include <armnnUtils/Filesystem.hpp>
#include <armnnUtils/FloatingPointComparison.hpp>
#include <armnnUtils/FloatingPointConverter.hpp>
#include <armnnUtils/Permute.hpp>
#include <armnnUtils/QuantizeHelper.hpp>
#include <armnnUtils/TensorUtils.hpp>
#include <armnnUtils/Transpose.hpp>
#include <numeric>

namespace armnnUtils {
namespace {

using armnn::DataType;
using armnn::InvalidArgumentException;
using armnn::TensorInfo;
using armnn::TensorShape;
using std::vector;

TEST(ArmNnUtilities, NumericCastChecksTheRange) {
  using armnn::numeric_cast;
  EXPECT_EQ(numeric_cast<std::uint8_t>(255), 255);
  EXPECT_EQ(numeric_cast<int>(-2.5F), -2);
  EXPECT_EQ(numeric_cast<std::uint64_t>(INT64_MAX), std::uint64_t{INT64_MAX});
  EXPECT_THROW(numeric_cast<std::uint8_t>(256), std::bad_cast);
  EXPECT_THROW(numeric_cast<unsigned int>(-1), std::bad_cast);
  EXPECT_THROW(numeric_cast<std::int64_t>(std::uint64_t{1} << 63), std::bad_cast);
  EXPECT_THROW(numeric_cast<int>(2147483648.0F), std::bad_cast);
  EXPECT_THROW(numeric_cast<int>(NAN), std::bad_cast);
  EXPECT_THROW(numeric_cast<float>(1e300), std::bad_cast);
}

TEST(ArmNnUtilities, DowncastsCheckTheType) {
  const std::shared_ptr<std::exception> error = std::make_shared<std::logic_error>("");
  EXPECT_EQ(armnn::PolymorphicPointerDowncast<std::logic_error>(error), error);
  EXPECT_THROW(armnn::PolymorphicDowncast<std::runtime_error*>(error.get()), std::bad_cast);
}

TEST(ArmNnUtilities, Strings) {
  using namespace armnn::stringUtils;
  EXPECT_EQ(StringTokenizer("a,,b:c\n\nd,", ",:"), (vector<std::string>{"a", "b", "c", "d"}));
  EXPECT_EQ(StringTokenizer(",a,,b,\nc", ",", false), (vector<std::string>{"", "a", "", "b", "c"}));
  EXPECT_EQ(StringTrimCopy("\t a b\n"), "a b");
  EXPECT_EQ(StringTrimCopy("  "), "");
  EXPECT_EQ(StringConcat({"a", "b"}, ";"), "a;b;");
  std::string text = "aba";
  StringReplaceAll(text, "a", "aa");
  EXPECT_EQ(text, "aabaa");
  EXPECT_TRUE(StringToBool("True") && StringToBool("1"));
  EXPECT_FALSE(StringToBool("FALSE") || StringToBool("yes", false));
  EXPECT_THROW(StringToBool("yes"), InvalidArgumentException);
}

TEST(ArmNnUtilities, TransformIterator) {
  const vector<int> values{1, 2, 3};
  const auto square = [](int value) { return value * value; };
  const auto first = armnn::MakeTransformIterator(values.begin(), square);
  EXPECT_EQ(vector<int>(first, first + 3), (vector<int>{1, 4, 9}));
  EXPECT_EQ(first[1], 4);
}

TEST(ArmNnUtilities, PermuteIsTheInverseOfTranspose) {
  const armnn::PermutationVector order{1, 2, 0};
  const TensorShape shape{2, 2, 3};
  vector<std::int16_t> source(12), moved(12), back(12);
  std::iota(source.begin(), source.end(), 0);
  EXPECT_EQ(TransposeTensorShape(shape, order), TensorShape({2, 3, 2}));
  EXPECT_EQ(Permuted(shape, order), TensorShape({3, 2, 2}));
  Transpose(shape, order, source.data(), moved.data(), 2);
  EXPECT_EQ(moved, (vector<std::int16_t>{0, 6, 1, 7, 2, 8, 3, 9, 4, 10, 5, 11}));
  Permute(shape, order, moved.data(), back.data(), 2);
  EXPECT_EQ(back, source);

  const TensorInfo info(shape, DataType::QSymmS8, vector<float>{1, 2, 3}, 2);
  EXPECT_EQ(Permuted(info, order).GetQuantizationDim().value(), 0U);
  EXPECT_EQ(TransposeTensorShape(info, order).GetQuantizationDim().value(), 1U);
  EXPECT_THROW(Permuted(TensorShape({2, 2}), order), InvalidArgumentException);
}

TEST(ArmNnUtilities, Shapes) {
  const TensorShape shape{1, 3, 1, 5};
  EXPECT_EQ(GetTensorShape(1, 5, 3, 1, armnn::DataLayout::NHWC), shape);
  EXPECT_EQ(GetTensorInfo(1, 2, 3, 4, 5, armnn::DataLayout::NDHWC, DataType::Float32).GetShape(),
            TensorShape({1, 3, 4, 5, 2}));
  EXPECT_THROW(GetTensorShape(1, 1, 1, 1, armnn::DataLayout::NCDHW), InvalidArgumentException);
  EXPECT_EQ(ReduceDims(shape, 2), TensorShape({3, 1, 5}));
  EXPECT_EQ(ExpandDims(shape, -1), TensorShape({1, 3, 1, 5, 1}));
  EXPECT_THROW(ExpandDims(shape, 5), InvalidArgumentException);
  EXPECT_EQ(ExpandDimsToRank(TensorShape({4}), 3), TensorShape({1, 1, 4}));
  EXPECT_EQ(SqueezeDims(shape), (vector<unsigned int>{3, 5}));
  EXPECT_EQ(GetNumElementsBetween(shape, 1, 3), 3U);
  EXPECT_EQ(GetNumElementsAfter(shape, 0), 15U);
}

TEST(ArmNnUtilities, Quantisation) {
  EXPECT_EQ(QuantizedVector<std::int8_t>({-1, 0.25F, 99}, 0.5F, 1),
            (vector<std::int8_t>{-1, 2, 127}));
  EXPECT_EQ(QuantizedVector<float>({0.25F}, 0.5F, 1), vector<float>{0.25F});
  EXPECT_EQ(SelectiveDequantize<std::uint8_t>(5, 0.5F, 1), 2);
  const TensorInfo info({2, 2}, DataType::QSymmS8, vector<float>{1, 10}, 0);
  const auto real = ToFloatArray(vector<std::int8_t>{1, -2, 3, -4}, info);
  EXPECT_EQ(vector<float>(&real[0], &real[4]), (vector<float>{1, -2, 30, -40}));
  EXPECT_THROW(ToFloatArray(vector<std::int8_t>{1}, info), InvalidArgumentException);
  EXPECT_TRUE(CompatibleTypes<std::int8_t>(DataType::QSymmS8));
  EXPECT_FALSE(CompatibleTypes<float>(DataType::Signed32));
}

TEST(ArmNnUtilities, NarrowFloats) {
  const vector<float> wide{1, -1e9F, 2049};
  vector<std::uint16_t> narrow(3);
  vector<float> back(3);
  FloatingPointConverter::ConvertFloat32To16(wide.data(), 3, narrow.data());
  EXPECT_EQ(narrow, (vector<std::uint16_t>{0x3c00, 0xfbff, 0x6800}));
  FloatingPointConverter::ConvertFloat16To32(narrow.data(), 3, back.data());
  EXPECT_EQ(back, (vector<float>{1, -65504, 2048}));
  FloatingPointConverter::ConvertFloat32ToBFloat16(wide.data(), 3, narrow.data());
  FloatingPointConverter::ConvertBFloat16ToFloat32(narrow.data(), 3, back.data());
  EXPECT_EQ(narrow[0], 0x3f80);
  EXPECT_TRUE(within_percentage_tolerance(wide[1], back[1]));
  EXPECT_FALSE(within_percentage_tolerance(wide[2], back[2], 0.01F));
}

TEST(ArmNnUtilities, Files) {
  using namespace Filesystem;
  const std::string name = "dunnock-utilities-" + std::to_string(getpid());
  const std::string file = CreateDirectory('/' + name) + "file";
  std::ofstream(file) << "words";
  EXPECT_EQ(ReadFileContentsIntoString(file), "words");
  EXPECT_TRUE(fs::weakly_canonical(NamedTempFile((name + "/file").c_str())) ==
              fs::weakly_canonical(file));
  EXPECT_THROW(ReadFileContentsIntoString(file), armnn::RuntimeException);
  RemoveDirectoryAndContents(fs::path(file).parent_path());
  EXPECT_FALSE(fs::exists(fs::path(file).parent_path()));
}

}  // namespace
}  // namespace armnnUtils
