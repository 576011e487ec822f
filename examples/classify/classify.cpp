// Prints a photo's three best classes.

#define STB_IMAGE_IMPLEMENTATION
#include <stb_image.h>

#include <algorithm>
#include <cstdio>
#include <dunnock/dunnock.hpp>
#include <dunnock/frame.hpp>
#include <fstream>
#include <numeric>

namespace {

dunnock::Tensor read_photo(const std::string& path, const dunnock::Port& input,
                           const dunnock::FrameOptions& options) {
  dunnock::Frame frame{.format = dunnock::PixelFormat::Rgb};
  const std::unique_ptr<stbi_uc, void (*)(void*)> pixels(
      stbi_load(path.c_str(), &frame.width, &frame.height, nullptr, 3), stbi_image_free);
  if (!pixels) throw std::runtime_error(path + ": " + stbi_failure_reason());
  frame.pixels = {pixels.get(), std::size_t{3} * frame.width * frame.height};
  // Resized, laid out, normalised and quantised as this input needs.
  return dunnock::frame_input(frame, input, options).tensor;
}

std::vector<std::string> read_labels(const std::string& path) {
  std::ifstream file(path);
  if (!file) throw std::runtime_error(path + " can't be read");
  std::vector<std::string> labels;
  for (std::string line; std::getline(file, line);) labels.push_back(line);
  return labels;
}

void print_best(std::span<const float> scores, const std::vector<std::string>& labels) {
  if (labels.size() != scores.size()) {
    throw std::runtime_error("expected " + std::to_string(scores.size()) + " labels, found " +
                             std::to_string(labels.size()));
  }
  std::vector<std::size_t> order(scores.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, [&](auto a, auto b) { return scores[a] > scores[b]; });
  order.resize(std::min<std::size_t>(order.size(), 3));
  for (const std::size_t best : order) std::printf("%.3f %s\n", scores[best], labels[best].c_str());
}

}  // namespace

int main(int count, char** words) try {
  if (count != 4 && count != 6) {
    std::fputs("usage: classify MODEL PHOTO LABELS [MEAN DEVIATION]\n", stderr);
    return 2;
  }
  dunnock::FrameOptions options{.fit = dunnock::Fit::Crop};
  if (count == 6) {
    options.mean = {std::stof(words[4])};
    options.deviation = {std::stof(words[5])};
  }

  const auto model = dunnock::Model::load(words[1]);
  const dunnock::Tensor photo = read_photo(words[2], model.inputs().at(0), options);
  const dunnock::Tensors outputs = model.session().run({photo});

  const auto scores = dunnock::dequantize(outputs[0], model.outputs()[0].info.quantization);
  print_best(scores.values<float>(), read_labels(words[3]));
} catch (const std::exception& error) {
  std::fprintf(stderr, "classify: %s\n", error.what());
  return 1;
}
