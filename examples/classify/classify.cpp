// Prints a photo's three best classes.

#define STB_IMAGE_IMPLEMENTATION
#include <stb_image.h>

#include <cstdio>
#include <dunnock/decode.hpp>
#include <dunnock/dunnock.hpp>
#include <dunnock/frame.hpp>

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

  const dunnock::DecodeOptions wanted{.labels = dunnock::read_labels(words[3]), .top = 3};
  for (const dunnock::Class& best : dunnock::classify(model, outputs, wanted)) {
    std::printf("%.3f %s\n", best.score, best.label.c_str());
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "classify: %s\n", error.what());
  return 1;
}
