#include <algorithm>
#include <array>

#include "explain/json.hpp"
#include "runtime/guarded.hpp"

namespace dunnock {
namespace {

// Graphviz refuses very long strings, and a converter's names can fill several lines.
constexpr size_t kLongestLine = 100;

/// Lines of text as one label. JSON quotes as DOT does, once there are no control characters.
std::string label(std::initializer_list<std::string_view> lines) {
  std::string joined;
  for (const std::string_view line : lines) {
    if (line.empty()) continue;
    if (!joined.empty()) joined += '\n';
    for (size_t index = 0; index < line.size(); ++index) {
      const auto code = static_cast<unsigned char>(line[index]);
      if (index >= kLongestLine && ((code & 0xc0) != 0x80 || index >= kLongestLine + 4)) {
        joined += "...";
        break;
      }
      if (code < 0x20 || code == 0x7f) {
        joined += text("\\x{:02x}", code);
      } else {
        joined += code == '&' ? "&amp;" : line.substr(index, 1);
      }
    }
  }
  return explain::quoted(joined);
}

std::string_view color_of(const std::string& backend) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 5> kColors{
      {{"cpu", "#cfe2fb"},
       {"ref", "#fde3b8"},
       {"opencl", "#c9eed9"},
       {"runtime", "#e7e9ed"},
       {"", "#f9c6c6"}}};
  const auto* found =
      std::ranges::find_if(kColors, [&](const auto& color) { return color.first == backend; });
  return found == kColors.end() ? "#e3d5f7" : found->second;
}

std::string port_lines(const std::vector<Port>& ports, std::string_view prefix) {
  std::string lines;
  for (size_t index = 0; index < ports.size(); ++index) {
    lines += text("  {}{} [label={}, shape=ellipse, fillcolor=white];\n", prefix, index,
                  label({ports[index].name, to_string(ports[index].info)}));
  }
  return lines;
}

std::string edge_line(const Edge& edge, const std::vector<InspectedNode>& nodes) {
  const std::string to = edge.to < 0 ? text("output{}", edge.to_port) : text("node{}", edge.to);
  if (edge.from < 0) return text("  input{} -> {};\n", edge.from_port, to);
  const std::string style =
      edge.from_port < 0
          ? "style=dashed"
          : "label=" + label({to_string(nodes.at(edge.from).outputs.at(edge.from_port).info)});
  return text("  node{} -> {} [{}];\n", edge.from, to, style);
}

}  // namespace

std::string to_dot(const Inspection& inspection) {
  return runtime::guarded([&] {
    std::string dot =
        "digraph model {\n"
        "  node [shape=box, style=\"filled,rounded\", fontname=Helvetica, fontsize=11];\n"
        "  edge [fontname=Helvetica, fontsize=9];\n";
    dot += port_lines(inspection.inputs, "input");
    for (size_t index = 0; index < inspection.nodes.size(); ++index) {
      const InspectedNode& node = inspection.nodes[index];
      const std::string heading =
          text("{} ({})", node.op, node.backend.empty() ? "no back end" : node.backend);
      dot += text("  node{} [label={}, fillcolor=\"{}\"];\n", index,
                  label({heading, node.name, node.reason}), color_of(node.backend));
    }
    dot += port_lines(inspection.outputs, "output");
    for (const Edge& edge : inspection.edges) dot += edge_line(edge, inspection.nodes);
    return dot + "}\n";
  });
}

}  // namespace dunnock
