#include <algorithm>

#include "arrays/numpy.hpp"
#include "commands/commands.hpp"
#include "dunnock/report.hpp"
#include "inputs/inputs.hpp"
#include "io/console.hpp"
#include "io/files.hpp"
#include "results/figures.hpp"

namespace dunnock::cli {
namespace {

std::string cell(const std::optional<Difference>& difference) {
  if (!difference) return "-";
  return difference->relative == 0 ? "0" : fmt::format("{:.1e}", difference->relative);
}

std::string workload_table(const std::vector<WorkloadComparison>& workloads) {
  std::vector<ConsoleRow> rows{
      {"id", "carried in", "made", "total", "", "back end", "kernel", "name"}};
  for (const WorkloadComparison& workload : workloads) {
    rows.push_back({std::to_string(workload.id), cell(workload.carried), cell(workload.made),
                    cell(workload.total), workload.departs ? "departs" : "", workload.backend,
                    workload.kernel, layer_names(workload.name)});
  }
  return table(">>>><<<<", rows);
}

std::string output_table(const std::vector<OutputComparison>& outputs, bool has_expected) {
  std::vector<ConsoleRow> rows{{"output", "error", "largest", has_expected ? "from expected" : ""}};
  for (const OutputComparison& output : outputs) {
    rows.push_back({output.name, cell(output.total), fmt::format("{:.3g}", output.total.largest),
                    has_expected ? cell(output.expected) : ""});
  }
  return table("<>>>", rows);
}

Tensors read_expected(const std::string& path) {
  const std::string bytes = read_file(path);
  try {
    Tensors tensors = is_npy(bytes) ? Tensors({{"", decode_npy(bytes)}}) : decode_npz(bytes);
    if (tensors.size() == 0) fail(ErrorKind::InvalidInput, "it holds no arrays");
    return tensors;
  } catch (const Error& error) {
    fail(error.kind(), "{}: {}", path, error.what());
  }
}

}  // namespace

void compare_command(const CommandArguments& arguments) {
  const Reports& reports = arguments.reports;
  const Options options = load_options(arguments);
  const Network network = Network::load(arguments.model, options);
  const Inputs inputs = read_inputs(network.inputs(), arguments, Missing::MakeUp);
  const Comparison comparison =
      compare(network, inputs.bindings, options,
              {.against = reports.against,
               .tolerance = reports.tolerance,
               .expected = reports.expect.empty() ? Tensors() : read_expected(reports.expect),
               .keep_tensors = !reports.dump.empty()});
  if (!reports.dump.empty()) write_file(reports.dump, encode_npz(comparison.tensors));

  if (arguments.json) {
    print(to_json(comparison));
  } else {
    std::string text = workload_table(comparison.workloads) + '\n' +
                       output_table(comparison.outputs, !reports.expect.empty()) + '\n';
    for (const Finding& finding : comparison.findings) {
      text += (finding.is_difference ? "" : "Warning: ") + printable(finding.message) + '\n';
    }
    if (comparison.agrees) {
      text += fmt::format("The run agrees with {}{}.\n", printable(join(reports.against, ",")),
                          reports.expect.empty() ? "" : ", and with the expected outputs");
    }
    print(text);
  }
  const auto first = std::find_if(comparison.findings.begin(), comparison.findings.end(),
                                  [](const Finding& finding) { return finding.is_difference; });
  if (first != comparison.findings.end()) {
    fail(ErrorKind::InvalidInput, "there is a difference at '{}'",
         printable(layer_names(first->name)));
  }
}

}  // namespace dunnock::cli
