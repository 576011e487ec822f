#include "dunnock/frame.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <random>

#include "backends/cpu/isa.hpp"
#include "support/tensors.hpp"

namespace dunnock::testing {
namespace {

using Bytes = std::vector<std::uint8_t>;

Bytes noise(std::size_t count) {
  std::mt19937 generator(count);
  Bytes bytes(count);
  for (std::uint8_t& byte : bytes) byte = static_cast<std::uint8_t>(generator());
  return bytes;
}

Port port_of(const Shape& shape, DataType type = DataType::UInt8) {
  return {"image", {type, shape}};
}

Bytes levels(const Frame& frame, const Shape& shape, const FrameOptions& options = {}) {
  const Tensor tensor = frame_input(frame, port_of(shape), options).tensor;
  const auto values = tensor.values<std::uint8_t>();
  return {values.begin(), values.end()};
}

TEST(Frame, EachOrderOfBytesGivesTheSameColours) {
  const Bytes rgb{1, 2, 3, 4, 5, 6};
  const Shape shape{1, 2, 1, 3};
  EXPECT_EQ(levels({PixelFormat::Rgb, 1, 2, Bytes{1, 2, 3, 9, 9, 4, 5, 6}, 5}, shape), rgb);
  EXPECT_EQ(levels({PixelFormat::Bgr, 1, 2, Bytes{3, 2, 1, 6, 5, 4}}, shape), rgb);
  EXPECT_EQ(levels({PixelFormat::Rgba, 1, 2, Bytes{1, 2, 3, 9, 4, 5, 6, 0}}, shape), rgb);
  EXPECT_EQ(levels({PixelFormat::Bgra, 1, 2, Bytes{3, 2, 1, 9, 6, 5, 4, 0}}, shape), rgb);
  EXPECT_EQ(levels({PixelFormat::Grey, 1, 2, Bytes{7, 8}}, shape), (Bytes{7, 7, 7, 8, 8, 8}));
  EXPECT_EQ(levels({PixelFormat::Rgb, 1, 2, rgb}, {3, 2, 1}, {.bgr = true, .channels_first = true}),
            (Bytes{3, 6, 2, 5, 1, 4}));
  EXPECT_EQ(levels({PixelFormat::Bgr, 1, 1, Bytes{0, 0, 255}}, {2, 1, 1, 1}), (Bytes{76, 76}));
}

TEST(Frame, LumaAndChromaGiveTheStandardsColourBars) {
  struct Bar {
    YuvEncoding encoding;
    std::uint8_t y, u, v;
    Bytes rgb;
  };
  for (const Bar& bar : {Bar{YuvEncoding::Bt601, 81, 90, 240, {255, 0, 0}},
                         Bar{YuvEncoding::Bt601, 145, 54, 34, {0, 255, 0}},
                         Bar{YuvEncoding::Bt601, 235, 128, 128, {255, 255, 255}},
                         Bar{YuvEncoding::Bt601Full, 29, 255, 107, {0, 0, 255}},
                         Bar{YuvEncoding::Bt709, 173, 42, 26, {0, 255, 0}},
                         Bar{YuvEncoding::Bt709Full, 54, 99, 255, {255, 0, 0}}}) {
    // Odd sides, whose last chroma covers a single row or column.
    Bytes joined(9, bar.y);
    Bytes swapped;
    for (int pair = 0; pair < 4; ++pair) {
      joined.insert(joined.end(), {bar.u, bar.v});
      swapped.insert(swapped.end(), {bar.v, bar.u});
    }
    const Bytes found =
        levels({PixelFormat::Nv12, 3, 3, joined, 0, {}, 0, bar.encoding}, {1, 3, 3, 3});
    for (std::size_t at = 0; at < found.size(); ++at) EXPECT_NEAR(found[at], bar.rgb[at % 3], 1);
    EXPECT_EQ(levels({PixelFormat::Nv21, 3, 3, Bytes(9, bar.y), 0, swapped, 0, bar.encoding},
                     {1, 3, 3, 3}),
              found);
  }
}

TEST(Frame, ChromaLiesOverItsOwnLuma) {
  Bytes pixels(16, 128);
  pixels.insert(pixels.end(), {128, 28, 128, 28, 128, 228, 128, 228});
  const Bytes found = levels({.format = PixelFormat::Nv12,
                              .width = 8,
                              .height = 2,
                              .pixels = pixels,
                              .encoding = YuvEncoding::Bt601Full},
                             {1, 3, 2, 8});
  EXPECT_EQ(Bytes(found.begin(), found.begin() + 8), (Bytes{0, 0, 0, 58, 198, 255, 255, 255}));
}

TEST(Frame, ShrinkingAveragesFinePatterns) {
  Bytes stripes(900 * 90);
  for (std::size_t at = 0; at < stripes.size(); at += 3) stripes[at] = 255;
  for (const int level : levels({PixelFormat::Grey, 900, 90, stripes}, {1, 7, 13, 1})) {
    EXPECT_NEAR(level, 85, 2);
  }
}

TEST(Frame, TheMappingLeadsBackToWhatEachPixelShows) {
  constexpr int kWidth = 240;
  constexpr int kHeight = 100;
  Bytes ramps;  // Each pixel holds its own position.
  for (int at = 0; at < kWidth * kHeight; ++at) {
    ramps.insert(ramps.end(), {static_cast<std::uint8_t>(at % kWidth),
                               static_cast<std::uint8_t>(at / kWidth), 0});
  }
  for (const Fit fit : {Fit::Stretch, Fit::Crop, Fit::Letterbox}) {
    for (const int width : {37, 150}) {
      const auto [tensor, mapping] =
          frame_input({PixelFormat::Rgb, kWidth, kHeight, ramps}, port_of({1, 33, width, 3}),
                      {.fit = fit, .padding = 9});
      const std::uint8_t* pixel = tensor.values<std::uint8_t>().data();
      for (int at = 0; at < 33 * width; ++at, pixel += 3) {
        const int row = at / width;
        const float x = mapping.frame_x(static_cast<float>(at % width) + 0.5F);
        const float y = mapping.frame_y(static_cast<float>(row) + 0.5F);
        const bool inside = x > 0 && x < kWidth && y > 0 && y < kHeight;
        ASSERT_TRUE(inside || fit == Fit::Letterbox);
        ASSERT_NEAR(pixel[0], inside ? x - 0.5 : 9, 1.1);
        ASSERT_NEAR(pixel[1], inside ? y - 0.5 : 9, 1.1);
        ASSERT_EQ(pixel[2], inside ? 0 : 9);
      }
      EXPECT_EQ(std::abs(mapping.scale_x / mapping.scale_y - 1) < 0.05, fit != Fit::Stretch);
    }
  }
}

TEST(Frame, NormalisationComesFromTheOptionsOrElseThePort) {
  const Bytes pixel{10, 20, 250};
  const Frame frame{PixelFormat::Rgb, 1, 1, pixel};
  const Shape shape{1, 1, 1, 3};
  const auto gives = [&](const Port& port, const FrameOptions& options, const auto& expected) {
    return identical(frame_input(frame, port, options).tensor, TensorView(shape, expected));
  };
  EXPECT_TRUE(gives(port_of(shape, DataType::Float32), {.pixels = Pixels::ZeroTo255},
                    std::vector<float>{10, 20, 250}));
  EXPECT_NE(error_of([&] {
              frame_input(frame, port_of(shape, DataType::Float32));
            }).find("FrameOptions::pixels"),
            std::string::npos);
  EXPECT_TRUE(gives(port_of(shape, DataType::Float64), {.mean = {1, 2, 3}, .deviation = {2}},
                    std::vector{4.5, 9.0, 123.5}));
  EXPECT_TRUE(gives(port_of(shape, DataType::Int16), {}, std::vector<std::int16_t>{10, 20, 250}));
  Port port{"image", {DataType::Int8, shape, {{0.5F}, {-3}}}};
  EXPECT_TRUE(gives(port, {}, std::vector<std::int8_t>{-118, -108, 122}));
  port.mean = {10};
  port.deviation = {2};
  EXPECT_TRUE(gives(port, {}, std::vector<std::int8_t>{-3, 7, 127}));
  EXPECT_TRUE(gives(port, {.deviation = {10}}, std::vector<std::int8_t>{-1, 1, 47}));
  port.info.quantization = {{1, 1, 4}, {0, 1, 2}, 3};
  EXPECT_TRUE(gives(port, {}, std::vector<std::int8_t>{0, 6, 32}));
}

TEST(Frame, SixteenBitLevelsKeepTheirFractions) {
  const std::vector<std::uint16_t> deep{0, 1, 257, 1000, 40001, 65535};
  const std::span bytes(reinterpret_cast<const std::uint8_t*>(deep.data()), 2 * deep.size());
  const Frame colours{PixelFormat::Rgb16, 2, 1, bytes};
  EXPECT_TRUE(identical(frame_input(colours, port_of({1, 2, 3}, DataType::UInt16)).tensor,
                        TensorView({1, 2, 3}, deep)));
  EXPECT_EQ(levels(colours, {1, 2, 3}), (Bytes{0, 0, 1, 4, 156, 255}));
  // Two rows of three are averaged to one.
  const Tensor real =
      frame_input({PixelFormat::Grey16, 3, 2, bytes}, port_of({1, 3, 1}, DataType::Float32),
                  {.pixels = Pixels::ZeroToOne})
          .tensor;
  for (int at = 0; at < 3; ++at)
    EXPECT_NEAR(real.values<float>()[at], (deep[at] + deep[at + 3]) / 131070.0, 1e-6);
  EXPECT_EQ(levels({PixelFormat::Grey16, 1, 1, bytes}, {3, 1, 1}, {.fit = Fit::Letterbox}),
            (Bytes{114, 0, 114}));
}

TEST(Frame, ABufferSetsTheDynamicSizesAndMayBePartOfABatch) {
  const Bytes pixels = noise(20 * 10 * 3);
  const Frame frame{PixelFormat::Rgb, 20, 10, pixels};
  const Port port = port_of({4, 3, kDynamic, kDynamic});
  EXPECT_EQ(frame_input(frame, port).tensor.shape(), (Shape{4, 3, 10, 20}));
  Bytes buffer(3 * 5 * 3);
  EXPECT_EQ(frame_input_into(frame, port, {{3, 5, 3}, buffer}).input_width, 3);
  EXPECT_EQ(buffer, levels(frame, {1, 3, 5, 3}, {.channels_first = true}));
  EXPECT_EQ(error_of([&] {
              frame_input_into(frame, port, {{1, 5, 9}, buffer});
            }),
            "the buffer is uint8[1, 5, 9], but input 'image' is uint8[4, 3, ?, ?]");
}

TEST(Frame, EveryInstructionSetGivesTheSameBits) {
  const char* cap = std::getenv("DUNNOCK_ISA");
  const std::string own(cpu::to_string(cpu::default_isa()));
  const std::vector<cpu::Isa> isas = cpu::supported_isas();
  std::mt19937 generator;
  const auto up_to = [&](int most) { return 1 + static_cast<int>(generator() % most); };
  for (int trial = 0; trial < 70; ++trial) {
    Frame frame{static_cast<PixelFormat>(trial % 7), up_to(300), up_to(30)};
    frame.stride = 4 * frame.width + up_to(5);
    const Bytes pixels = noise(frame.stride * 2 * frame.height);
    frame.pixels = pixels;
    const Shape shape{1, 3, up_to(20), 3 + up_to(70)};
    std::vector<Bytes> results;
    for (const cpu::Isa isa : isas) {
      setenv("DUNNOCK_ISA", std::string(cpu::to_string(isa)).c_str(), 1);
      results.push_back(levels(frame, shape, {.fit = static_cast<Fit>(trial % 3)}));
      EXPECT_EQ(results.back(), results[0]) << "trial " << trial << " on " << cpu::to_string(isa);
    }
  }
  cap == nullptr ? unsetenv("DUNNOCK_ISA") : setenv("DUNNOCK_ISA", own.c_str(), 1);
}

TEST(Frame, WhatIsWrongIsNamed) {
  const Bytes bytes(11);
  const Frame good{PixelFormat::Grey, 2, 2, bytes};
  const auto says = [](const Frame& frame, const char* words, const FrameOptions& options = {},
                       const Shape& shape = {1, 4, 4, 3}) {
    const std::string message = error_of([&] { frame_input(frame, port_of(shape), options); });
    EXPECT_NE(message.find(words), std::string::npos) << message;
  };
  says({PixelFormat::Rgb, 2, 2, bytes}, "2 rows of 6 bytes, with a stride of 6, but 11");
  says({PixelFormat::Rgb, 2, 1, bytes, 5}, "its stride is 5");
  says({PixelFormat::Grey, 2, 2, bytes, -2}, "its stride is -2");
  says({PixelFormat::Grey, 2, 3, bytes, INT64_MAX}, "but 11 bytes");
  says({PixelFormat::Rgba, INT32_MAX, INT32_MAX, bytes}, "but 11 bytes");
  says({PixelFormat::Grey, 0, 2, bytes}, "0x2");
  says({PixelFormat::Nv12, 4, 2, bytes}, "chroma should be 1 rows of 4 bytes");
  says({PixelFormat::Nv12, 2, 1, bytes, INT64_MAX}, "chroma");
  says({PixelFormat::Grey, 2, 2, bytes, 0, bytes}, "isn't NV12");
  says({static_cast<PixelFormat>(99), 2, 2, bytes}, "99 isn't a pixel format");
  says(good, "has 2 values", {.mean = {1, 2}});
  says(good, "other than 0", {.deviation = {0}});
  says(good, "1 or 3 channels", {}, {1, 4, 4, 2});
  says(good, "1 or 3 channels", {}, {1, 784});
  says(good, "a side of 0", {}, {1, 0, 4, 3});
  says(good, "is over", {}, {1 << 20, 1024, 1024, 3});
}

}  // namespace
}  // namespace dunnock::testing
