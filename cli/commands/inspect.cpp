#include <algorithm>

#include "commands/commands.hpp"
#include "dunnock/report.hpp"
#include "explain/json.hpp"
#include "graph/custom.hpp"
#include "inputs/inputs.hpp"
#include "io/console.hpp"
#include "io/files.hpp"
#include "results/figures.hpp"

namespace dunnock::cli {
namespace {

std::string details(const Port& port) {
  std::vector<std::string> parts;
  const Quantization& quantization = port.info.quantization;
  if (quantization.per_axis()) {
    parts.push_back(fmt::format("quantised along axis {}", quantization.axis));
  } else if (!quantization.empty()) {
    parts.push_back(fmt::format("scale {:g}, zero point {}", quantization.scales[0],
                                quantization.zero_points[0]));
  }
  if (!port.alias.empty()) parts.push_back(fmt::format("also '{}'", port.alias));
  if (!port.info.shape.is_static() && port.default_shape.has_rank()) {
    parts.push_back(fmt::format("by default {}", to_string(port.default_shape)));
  }
  if (!port.mean.empty()) parts.emplace_back("normalisation in the metadata");
  if (port.sample_rate != 0) parts.push_back(fmt::format("{} Hz", port.sample_rate));
  if (!port.labels.empty()) parts.push_back(fmt::format("{} labels", port.labels.size()));
  return join(parts, "; ");
}

std::string metadata_table(const Metadata& metadata) {
  std::vector<ConsoleRow> rows;
  for (const auto& [name, text] : explain::texts_of(metadata)) {
    rows.push_back({name, shortened(text)});
  }
  if (metadata.version) rows.push_back({"version", std::to_string(*metadata.version)});
  for (const auto& [key, text] : metadata.properties) {
    rows.push_back({fmt::format("'{}'", shortened(key)), shortened(text)});
  }
  for (const auto& [name, bytes] : metadata.buffers) {
    rows.push_back({fmt::format("'{}'", shortened(name)), byte_size(std::ssize(bytes))});
  }
  return table("<<", rows, "  ");
}

std::string port_table(const std::vector<Port>& ports) {
  std::vector<ConsoleRow> rows(ports.size());
  std::transform(ports.begin(), ports.end(), rows.begin(), [](const Port& port) {
    return ConsoleRow{port.name, with_dimension_names(port), details(port)};
  });
  return table("<<<", rows, "  ");
}

std::string place_of(const std::string& backend) { return backend.empty() ? "none" : backend; }

std::string node_table(const std::vector<InspectedNode>& nodes) {
  std::vector<ConsoleRow> rows;
  for (const InspectedNode& node : nodes) {
    std::vector<TensorInfo> outputs(node.outputs.size());
    std::transform(node.outputs.begin(), node.outputs.end(), outputs.begin(),
                   [](const Port& port) { return port.info; });
    rows.push_back({std::to_string(rows.size()),
                    std::string(std::size_t{2} * node.depth, ' ') + node.op, place_of(node.backend),
                    tensor_list(outputs), layer_names(node.name), node.reason});
  }
  return table("><<<<<", rows, "  ");
}

std::string count_table(const std::vector<OperatorCount>& counts) {
  std::vector<ConsoleRow> rows(counts.size());
  std::transform(counts.begin(), counts.end(), rows.begin(), [](const OperatorCount& count) {
    return ConsoleRow{std::to_string(count.count), count.op, place_of(count.backend)};
  });
  return table("><<", rows, "  ");
}

std::string partition_table(const Inspection& inspection) {
  std::vector<ConsoleRow> rows;
  for (const PartitionInfo& partition : inspection.partitions) {
    const int first = partition.nodes.front();
    const int last = partition.nodes.back();
    rows.push_back(
        {place_of(partition.backend),
         first == last ? fmt::format("node {}", first) : fmt::format("nodes {} to {}", first, last),
         partition.operations > 0 ? large_count(partition.operations) + " operations" : "",
         inspection.nodes[first].reason});
  }
  return table("<<><", rows, "  ");
}

std::string near_miss_table(const std::vector<NearMiss>& misses) {
  std::vector<ConsoleRow> rows(misses.size());
  std::transform(misses.begin(), misses.end(), rows.begin(), [](const NearMiss& miss) {
    return ConsoleRow{fmt::format("node {}", miss.node), miss.pattern, miss.reason};
  });
  return table("<<<", rows, "  ");
}

std::string total_table(const Inspection& inspection) {
  std::string text = table("<>",
                           {{"weights", byte_size(inspection.weight_bytes)},
                            {"working memory", byte_size(inspection.working_bytes)},
                            {"operations", large_count(inspection.operations)}},
                           "  ");
  for (std::size_t index = 0; index < inspection.planned_shapes.size(); ++index) {
    const Port& input = inspection.inputs[index];
    const Shape& shape = inspection.planned_shapes[index];
    if (input.info.shape.is_static()) continue;
    text += fmt::format("  With '{}' as {}{}.\n", printable(input.name), to_string(shape),
                        shape.is_static() ? "" : "; give its sizes with --shape");
  }
  if (inspection.exact) return text;
  return text + "  Only part of a run's work and memory is known in advance.\n";
}

std::string why_not_runnable(const std::vector<InspectedNode>& nodes) {
  std::string text = fmt::format("The model can't run: no back end takes {} of its {} nodes.",
                                 std::ranges::count(nodes, "", &NodeInfo::backend), nodes.size());
  if (std::ranges::count(nodes, ir::kUnknownBackend, &NodeInfo::backend) == 0) return text;
  return text + " Those that follow them are listed as unknown, since their inputs' types are.";
}

}  // namespace

void inspect_command(const CommandArguments& arguments) {
  const Options options = load_options(arguments);
  const Inspection inspection = inspect(Network::load(arguments.model, options), options);
  const Reports& reports = arguments.reports;
  if (!reports.dot.empty()) write_file(reports.dot, to_dot(inspection));
  if (!reports.html.empty()) write_file(reports.html, to_html(inspection, page_title(arguments)));
  if (arguments.json) {
    print(to_json(inspection));
  } else {
    if (!inspection.signatures.empty()) {
      print(fmt::format("Signatures\n  {}\n", printable(join(inspection.signatures, ", "))));
    }
    const Metadata& metadata = inspection.metadata;
    if (const std::string rows = metadata_table(metadata); !rows.empty())
      print("Metadata\n" + rows);
    print("Inputs\n" + port_table(inspection.inputs));
    if (!metadata.optional_inputs.empty()) {
      print("Optional inputs, which are constants unless --shape names them\n" +
            port_table(metadata.optional_inputs));
    }
    print(fmt::format("Outputs\n{}Nodes\n{}Operators\n{}Partitions\n{}Totals\n{}",
                      port_table(inspection.outputs), node_table(inspection.nodes),
                      count_table(inspection.operators), partition_table(inspection),
                      total_table(inspection)));
    if (!inspection.near_misses.empty()) {
      print("Not fused\n" + near_miss_table(inspection.near_misses));
    }
  }
  if (!inspection.runnable) note(why_not_runnable(inspection.nodes));
}

void backends_command(const CommandArguments& arguments) {
  const std::vector<BackendInfo> all = backends(arguments.options.plugin_folders);
  std::vector<ConsoleRow> rows(all.size());
  std::transform(all.begin(), all.end(), rows.begin(), [](const BackendInfo& backend) {
    return ConsoleRow{backend.name, backend.available ? "available" : "unavailable",
                      backend.description};
  });
  print(arguments.json ? to_json(all) : table("<<<", rows));
}

}  // namespace dunnock::cli
