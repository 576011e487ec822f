#include "results/results.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/unicode.hpp"
#include "decoding/classes.hpp"
#include "io/console.hpp"

namespace dunnock::cli {
namespace {

constexpr std::size_t kMostValuesListed = 10;
/// Enough for an embedding. A larger output belongs in a .npz file.
constexpr std::size_t kMostValuesKept = 4096;

/// Whole numbers keep all their digits, while a double is sure of them.
std::string spell(double value) {
  return value == std::floor(value) && std::abs(value) < 0x1p53 ? fmt::format("{:.0f}", value)
                                                                : fmt::format("{:.6g}", value);
}

/// The label and the score, and then the class's number unless that stood for the label.
ConsoleRow cells(std::int64_t index, const std::string& label, const std::string& score) {
  const std::string number = fmt::format("class {}", index);
  return label.empty() ? ConsoleRow{number, score} : ConsoleRow{label, score, number};
}

ConsoleRow cells(const Class& found) {
  ConsoleRow row = cells(found.index, found.label, fmt::format("{:.4f}", found.score));
  if (found.row) row.push_back(fmt::format("row {}", *found.row));
  return row;
}

std::string values_text(const Summary& output) {
  if (!output.values || output.values->size() > kMostValuesListed) {
    return fmt::format("min {}, max {}, mean {}{}", spell(output.least), spell(output.most),
                       spell(output.mean),
                       output.nans == 0 ? "" : fmt::format(", and {} NaN", output.nans));
  }
  std::vector<std::string> words(output.values->size());
  std::ranges::transform(*output.values, words.begin(), spell);
  return words.empty() ? "no values" : join(words, " ");
}

std::string outputs_text(const std::vector<Summary>& outputs) {
  std::string text;
  for (const Summary& output : outputs) {
    const std::string heading =
        fmt::format("{} {}:", printable(output.name), to_string(output.info));
    if (output.classes.empty()) {
      text += fmt::format("{} {}\n", heading, values_text(output));
      continue;
    }
    if (outputs.size() > 1) text += heading + '\n';
    std::vector<ConsoleRow> rows;
    for (const Class& found : output.classes) rows.push_back(cells(found));
    text += table("<><<", rows);
  }
  return text;
}

std::string windows_text(const std::vector<WindowResult>& windows) {
  std::vector<ConsoleRow> rows;
  for (const WindowResult& window : windows) {
    for (const Summary& output : window.outputs) {
      ConsoleRow& row = rows.emplace_back(ConsoleRow{fmt::format("{:.3f}", window.start), "to",
                                                     fmt::format("{:.3f} s", window.end)});
      if (window.outputs.size() > 1) row.push_back(output.name);
      std::vector<std::string> best;
      for (const Class& found : output.classes) {
        const ConsoleRow words = cells(found);
        best.push_back(words[0] + ' ' + words[1]);
      }
      row.push_back(best.empty() ? values_text(output) : join(best, "; "));
    }
  }
  return table("><><<", rows) + fmt::format("\nmean of {} windows:\n", windows.size());
}

std::string detections_text(const std::vector<Detection>& detections) {
  std::vector<ConsoleRow> rows;
  for (const Detection& found : detections) {
    ConsoleRow& row =
        rows.emplace_back(cells(found.index, found.label, fmt::format("{:.4f}", found.score)));
    row.push_back(fmt::format("left {:.0f}, top {:.0f}, right {:.0f}, bottom {:.0f}", found.box[0],
                              found.box[1], found.box[2], found.box[3]));
  }
  return rows.empty() ? "no detections\n" : table("<><<", rows);
}

std::string findings_text(const Result& result) {
  if (result.detections) return detections_text(*result.detections);
  if (result.mask_classes.empty()) {
    return (result.windows.size() > 1 ? windows_text(result.windows) : "") +
           outputs_text(result.outputs);
  }
  std::vector<ConsoleRow> rows;
  for (const Class& found : result.mask_classes) {
    rows.push_back(cells(found.index, found.label, fmt::format("{:.1f}%", 100 * found.score)));
  }
  return table("<><", rows);
}

}  // namespace

Tensor real_values(const TensorView& tensor, const Quantization& quantization) {
  return quantization.empty() ? quantize(tensor, DataType::Float64)
                              : quantize(dequantize(tensor, quantization), DataType::Float64);
}

Summary summarize(const Port& port, const TensorView& real, const Labels& labels, int top) {
  const std::span<const double> values = real.values<double>();
  Summary summary{port.name, {port.info.type, real.shape()}};
  if (top > 0) {
    summary.classes = decoding::top_classes(real, labels, top);
  } else if (values.size() <= kMostValuesKept) {
    summary.values.emplace(values.begin(), values.end());
  }
  summary.least = summary.most = std::numeric_limits<double>::quiet_NaN();
  double sum = 0;
  for (const double value : values) {
    summary.least = std::fmin(summary.least, value);
    summary.most = std::fmax(summary.most, value);
    summary.nans += std::isnan(value) ? 1 : 0;
    sum += std::isnan(value) ? 0 : value;
  }
  summary.mean = sum / static_cast<double>(std::ssize(values) - summary.nans);
  return summary;
}

std::string result_text(const Result& result) {
  std::string findings = findings_text(result);
  if (!result.frame) return findings;
  // Each line has its time, so that a search of a long list finds both.
  std::string text;
  for (const std::string_view line : split_lines(findings)) {
    text += fmt::format("{:8.3f} s  {}\n", result.frame->time, line);
  }
  return text;
}

}  // namespace dunnock::cli
