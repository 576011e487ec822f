#include <algorithm>
#include <map>

#include "commands.hpp"
#include "console.hpp"
#include "dunnock/network.hpp"
#include "json.hpp"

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

std::string port_table(const std::vector<Port>& ports) {
  std::vector<Row> rows(ports.size());
  std::transform(ports.begin(), ports.end(), rows.begin(), [](const Port& port) {
    return Row{port.name, to_string(port.info), details(port)};
  });
  return table("<<<", rows, "  ");
}

std::string place_of(const NodeInfo& node) { return node.backend.empty() ? "none" : node.backend; }

std::string node_table(const std::vector<NodeInfo>& nodes) {
  std::vector<Row> rows;
  for (const NodeInfo& node : nodes) {
    std::vector<std::string> outputs(node.outputs.size());
    std::transform(node.outputs.begin(), node.outputs.end(), outputs.begin(),
                   [](const Port& port) { return to_string(port.info); });
    rows.push_back({std::string(std::size_t{2} * node.depth, ' ') + node.op, place_of(node),
                    join(outputs, " "), shortened(node.name), node.reason});
  }
  return table("<<<<<", rows, "  ");
}

std::string count_table(const std::vector<NodeInfo>& nodes) {
  std::map<std::pair<std::string, std::string>, int> counts;
  for (const NodeInfo& node : nodes) ++counts[{node.op, place_of(node)}];
  std::vector<Row> rows;
  rows.reserve(counts.size());
  for (const auto& [kind, count] : counts) {
    rows.push_back({std::to_string(count), kind.first, kind.second});
  }
  return table("><<", rows, "  ");
}

}  // namespace

void inspect_command(const Arguments& arguments) {
  const Options options = load_options(arguments);
  const Network network = Network::load(arguments.model, options);
  const std::vector<NodeInfo> nodes = network.place(options);
  if (arguments.json) {
    print(network_json(network, nodes));
  } else {
    if (!network.signatures().empty()) {
      print(fmt::format("Signatures\n  {}\n", printable(join(network.signatures(), ", "))));
    }
    print(fmt::format("Inputs\n{}Outputs\n{}Nodes\n{}Operators\n{}", port_table(network.inputs()),
                      port_table(network.outputs()), node_table(nodes), count_table(nodes)));
  }
  const auto unplaced = std::count_if(nodes.begin(), nodes.end(),
                                      [](const NodeInfo& node) { return node.backend.empty(); });
  if (unplaced > 0) {
    note(fmt::format("The model can't run: no back end takes {} of its {} nodes.", unplaced,
                     nodes.size()));
  }
}

void backends_command(const Arguments& arguments) {
  const std::vector<BackendInfo> all = backends();
  std::vector<Row> rows(all.size());
  std::transform(all.begin(), all.end(), rows.begin(), [](const BackendInfo& backend) {
    return Row{backend.name, backend.available ? "available" : "unavailable", backend.description};
  });
  print(arguments.json ? backends_json(all) : table("<<<", rows));
}

}  // namespace dunnock::cli
