#include "results/output_decoder.hpp"

#include <algorithm>

#include "decoding/classes.hpp"
#include "decoding/detections.hpp"
#include "decoding/labels.hpp"
#include "decoding/masks.hpp"
#include "io/console.hpp"
#include "io/files.hpp"

namespace dunnock::cli {
namespace {

/// The file may be a pipe.
Labels labels_in(const std::string& file) {
  if (file.empty()) return {};
  const std::string bytes = read_file(file);
  try {
    return parse_labels(bytes);
  } catch (const Error& error) {
    fail(error.kind(), "{}: {}", file, error.what());
  }
}

std::string shapes_of(const std::vector<Summary>& outputs) {
  std::vector<std::string> shapes(outputs.size());
  std::ranges::transform(outputs, shapes.begin(), [](const Summary& output) {
    return fmt::format("'{}' {}", output.name, to_string(output.info.shape));
  });
  return "The model's outputs: " + join(shapes, ", ");
}

}  // namespace

OutputDecoder::OutputDecoder(const Model& model, const CommandArguments& arguments)
    : model_(model),
      arguments_(arguments),
      options_{.labels = labels_in(arguments.labels),
               .top = arguments.top,
               .head = arguments.photo.head,
               .threshold = arguments.threshold,
               .overlap = arguments.overlap.value_or(DecodeOptions().overlap)},
      detects_(options_.head != Head::None || decoding::gives_detections(model)) {}

std::vector<Summary> OutputDecoder::summarize(const std::vector<Tensor>& reals,
                                              const std::vector<bool>& hidden, bool likely_scores,
                                              int top) const {
  const bool alone = std::count(hidden.begin(), hidden.end(), false) == 1;
  std::vector<Summary> summaries;
  for (std::size_t index = 0; index < reals.size(); ++index) {
    if (hidden[index]) continue;
    const std::int64_t classes = detects_ ? 0 : decoding::class_count(reals[index].shape());
    const Port& port = model_.outputs()[index];
    const Labels labels = decoding::labels_for(options_.labels, port.labels, classes);
    const bool scores =
        !labels.empty() || (classes > 1 && (arguments_.top || (alone && likely_scores)));
    summaries.push_back(
        cli::summarize(port, reals[index], labels, scores ? arguments_.top.value_or(top) : 0));
  }
  return summaries;
}

std::vector<std::uint8_t> OutputDecoder::locate(const std::vector<Tensor>& reals,
                                                const PhotoInput& input, Result& result) const {
  std::vector<NamedTensor> named;
  for (const Port& port : model_.outputs()) named.push_back({port.name, reals[named.size()]});
  const Tensors outputs(std::move(named));
  if (detects_) {
    result.detections = detect(model_, outputs, input.mapping, options_);
    return {};
  }
  const bool asked = !arguments_.mask.empty() || !arguments_.draw.empty();
  Segmentation found =
      decoding::find_segmentation(model_.outputs(), outputs, input.mapping, options_, asked)
          .value_or(Segmentation());
  result.mask_classes = std::move(found.classes);
  return std::move(found.mask);
}

void OutputDecoder::require_flags_used(const Result& result) const {
  const bool has_mask = !result.mask_classes.empty();
  const bool labelled = std::ranges::any_of(result.outputs, [](const Summary& output) {
    return !output.classes.empty() && !output.classes[0].label.empty();
  });
  if (options_.head != Head::None && !result.detections) {
    fail(ErrorKind::InvalidInput, "--head can't be used with a recording");
  }
  if (!options_.labels.empty() && !labelled && !result.detections && !has_mask) {
    fail(ErrorKind::InvalidInput,
         "{}: it has {} labels, but no output has that many classes. Each class needs a line, a "
         "background class too, with no title or spare line; and a YOLO model needs --head. {}",
         arguments_.labels, options_.labels.size(), shapes_of(result.outputs));
  }
  if (!arguments_.mask.empty() && !has_mask) {
    fail(ErrorKind::InvalidInput,
         "--mask needs a photo, and an output with classes for its rows and columns. {}",
         shapes_of(result.outputs));
  }
  if ((!arguments_.draw.empty() || arguments_.threshold) && !result.detections && !has_mask) {
    fail(ErrorKind::InvalidInput,
         "--draw and --threshold need a photo, and a segmentation or detections: from SSD's "
         "post-processing operator, or from a YOLO head that --head names. {}",
         shapes_of(result.outputs));
  }
}

}  // namespace dunnock::cli
