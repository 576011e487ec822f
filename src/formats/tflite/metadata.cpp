#include "formats/tflite/metadata.hpp"

#include <algorithm>
#include <cmath>

#include "formats/lists.hpp"
#include "formats/tflite/archive.hpp"
#include "metadata_generated.h"

namespace dunnock::tflite {

using formats::copy_of;
using formats::length_of;
using formats::text_of;
namespace {

// Ports may all name the same lists, so what they get is bounded, and not just by the file's size.
constexpr size_t kMostPorts = 64;
constexpr size_t kMostLabels = 1 << 20;

std::vector<std::string> lines_of(std::string_view text) {
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  std::vector<std::string> lines;
  while (!text.empty() && lines.size() < kMostLabels) {
    const size_t end = std::min(text.find('\n'), text.size());
    std::string& line = lines.emplace_back(text.substr(0, end));
    if (line.ends_with('\r')) line.pop_back();
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return lines;
}

void describe_input(const metadata::Tensor& tensor, Port& port) {
  if (tensor.content() != nullptr) {
    if (const auto* audio = tensor.content()->properties_as_Audio()) {
      port.sample_rate = std::max(static_cast<int>(audio->sample_rate()), 0);
    }
  }
  for (size_t i = 0; i < length_of(tensor.steps()); ++i) {
    const auto* normalization = tensor.steps()->Get(i)->processing_as_Normalization();
    if (normalization == nullptr) continue;
    std::vector<float> mean = copy_of<float>(normalization->mean());
    std::vector<float> deviation = copy_of<float>(normalization->deviation());
    if (!mean.empty() && std::ranges::all_of(mean, [](float x) { return std::isfinite(x); }) &&
        !deviation.empty() &&
        std::ranges::all_of(deviation, [](float x) { return std::isnormal(x); })) {
      port.mean = std::move(mean);
      port.deviation = std::move(deviation);
    }
    return;
  }
}

void describe_output(const metadata::Tensor& tensor, std::span<const std::byte> file, Port& port) {
  for (size_t i = 0; i < length_of(tensor.files()); ++i) {
    const metadata::File& entry = *tensor.files()->Get(i);
    if (entry.kind() == metadata::FileKind::AxisLabels ||
        entry.kind() == metadata::FileKind::ValueLabels) {
      port.labels = lines_of(archived_file(file, text_of(entry.name())));
      return;  // Any others are translations.
    }
  }
}

}  // namespace

void apply_metadata(std::span<const std::byte> buffer, int subgraph,
                    std::span<const std::byte> file, ir::Module& module) {
  if (buffer.size() < 8 || buffer.size() >= FLATBUFFERS_MAX_BUFFER_SIZE) return;
  const std::vector<std::byte> aligned(buffer.begin(), buffer.end());
  flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t*>(aligned.data()), aligned.size());
  if (!metadata::VerifyModelBuffer(verifier)) return;
  const auto* subgraphs = metadata::GetModel(aligned.data())->subgraphs();
  if (static_cast<size_t>(subgraph) >= length_of(subgraphs)) return;
  const auto* inputs = subgraphs->Get(subgraph)->inputs();
  const auto* outputs = subgraphs->Get(subgraph)->outputs();
  // If there are more than ports, some are constants, and it isn't known here which.
  const size_t described = length_of(inputs) > module.inputs.size() ? 0 : length_of(inputs);
  for (size_t i = 0; i < std::min(described, kMostPorts); ++i) {
    describe_input(*inputs->Get(i), module.inputs[i]);
  }
  for (size_t i = 0; i < std::min({length_of(outputs), module.outputs.size(), kMostPorts}); ++i) {
    describe_output(*outputs->Get(i), file, module.outputs[i]);
  }
}

}  // namespace dunnock::tflite
