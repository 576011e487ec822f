#include "selection.hpp"

#include <algorithm>
#include <charconv>
#include <map>
#include <set>

#include "core/errors.hpp"
#include "core/internals.hpp"
#include "formats/tflite/mapper.hpp"

namespace dunnock::delegate {
namespace {

using litert::elements;
using tflite::kAbsent;
using tflite::NodeEntry;

constexpr char kMark = '#';
/// On a dense tensor, this operator only passes it on.
constexpr std::string_view kCopy = "DENSIFY";

/// Gives the reason to each node whose mark is in a layer's name. Passes join the names of layers.
void blame(std::string_view layer, const std::string& reason, std::vector<std::string>& refusals) {
  for (size_t at = layer.find(kMark); at != std::string_view::npos;
       at = layer.find(kMark, at + 1)) {
    size_t position = refusals.size();
    std::from_chars(layer.data() + at + 1, layer.data() + layer.size(), position);
    if (position < refusals.size() && refusals[position].empty()) refusals[position] = reason;
  }
}

std::vector<std::string> find_refusals(const tflite::SubgraphView& graph, const Options& options) {
  tflite::ModelView model{.subgraphs = {graph}, .tolerates_faults = true};
  tflite::SubgraphView& probe = model.subgraphs[0];
  std::vector<std::string> refusals(probe.nodes.size());
  for (size_t position = 0; position < refusals.size(); ++position) {
    NodeEntry& node = probe.nodes[position];
    node.layer = text("{}{}", kMark, position);
    for (const int index : node.outputs) {
      if (probe.tensors[index].load) node.refusal = "it writes to a constant";
    }
  }
  auto module = std::make_shared<const ir::Module>(tflite::map_model(model, {}, options));
  for (const ir::Node& node : module->graph.nodes) {
    if (node.as<op::Custom>() == nullptr) continue;
    blame(node.name, node.refusal.empty() ? "it is a custom operator" : node.refusal, refusals);
  }
  for (const NodeInfo& node : Internals::wrap<Network>(std::move(module)).place(options)) {
    if (node.backend.empty()) blame(node.name, node.reason, refusals);
  }
  return refusals;
}

}  // namespace

Selection::Selection(Subgraph subgraph, const Options& options)
    : subgraph_(std::move(subgraph)),
      refusals_(find_refusals(subgraph_.view, options)),
      is_read_by_litert_(subgraph_.view.tensors.size()) {
  const tflite::SubgraphView& graph = subgraph_.view;
  const auto is_constant = [&](int index) {
    return index == kAbsent || graph.tensors[index].load || derivers_.contains(index);
  };
  for (const int index : graph.outputs) is_read_by_litert_[index] = true;
  for (int position = 0; position < std::ssize(graph.nodes); ++position) {
    const NodeEntry& node = graph.nodes[position];
    positions_[subgraph_.node_indices[position]] = position;
    if (!refusals_[position].empty()) {
      for (const int index : node.inputs) {
        if (index != kAbsent) is_read_by_litert_[index] = true;
      }
    } else if (std::ranges::all_of(node.inputs, is_constant)) {
      for (const int index : node.outputs) derivers_[index] = position;
    }
  }
}

std::vector<int> Selection::taken_nodes() const {
  std::vector<int> taken;
  for (size_t position = 0; position < refusals_.size(); ++position) {
    if (refusals_[position].empty()) taken.push_back(subgraph_.node_indices[position]);
  }
  return taken;
}

std::string Selection::describe_refusals() const {
  const std::string of_another_delegate = tflite::builtin_name(litert::kDelegateOperator);
  std::map<std::string, int> counts;
  for (size_t position = 0; position < refusals_.size(); ++position) {
    const std::string& name = subgraph_.view.nodes[position].name;
    if (refusals_[position].empty() || name == of_another_delegate) continue;
    ++counts[text("{}: {}", name, refusals_[position])];
  }
  std::string lines;
  for (const auto& [line, count] : counts) lines += text("\n  {} x {}", count, line);
  return lines;
}

/// The positions of these nodes and of all that derive their constants, in order.
std::vector<int> Selection::with_derivations(std::span<const int> node_indices) const {
  std::set<int> found;
  std::vector<int> pending;
  for (const int index : node_indices) pending.push_back(positions_.at(index));
  while (!pending.empty()) {
    const int position = pending.back();
    pending.pop_back();
    if (!found.insert(position).second) continue;
    for (const int index : subgraph_.view.nodes[position].inputs) {
      if (derivers_.contains(index)) pending.push_back(derivers_.at(index));
    }
  }
  return {found.begin(), found.end()};
}

Piece Selection::piece_for(const litert::Subset& subset) const {
  const tflite::SubgraphView& whole = subgraph_.view;
  Piece piece;
  tflite::SubgraphView& graph = piece.model.subgraphs.emplace_back();
  std::unordered_map<int, int> numbers{{kAbsent, kAbsent}};
  const auto number_of = [&](int index) {
    const auto [entry, is_new] = numbers.try_emplace(index, std::ssize(graph.tensors));
    if (is_new) graph.tensors.push_back(whole.tensors[index]);
    return entry->second;
  };
  for (const int index : elements(subset.outputs)) {
    if (derivers_.contains(index) && !is_read_by_litert_[index]) continue;
    piece.outputs.push_back(index);
    graph.outputs.push_back(number_of(index));
  }
  for (const int index : elements(subset.inputs)) {
    if (whole.tensors[index].load || derivers_.contains(index)) continue;
    piece.inputs.push_back(index);
    const int number = number_of(index);
    if (!whole.tensors[index].is_variable) {
      graph.inputs.push_back(number);
      continue;
    }
    // The interpreter owns the state, so each run starts by setting it and ends by giving it back.
    graph.inputs.push_back(static_cast<int>(graph.tensors.size()));
    graph.tensors.emplace_back(whole.tensors[index]).is_variable = false;
    graph.nodes.push_back(
        {.name = std::string(kCopy), .inputs = {graph.inputs.back()}, .outputs = {number}});
    piece.states.push_back(index);
    graph.outputs.push_back(number);
  }
  for (const int position : with_derivations(elements(subset.nodes))) {
    NodeEntry& node = graph.nodes.emplace_back(whole.nodes[position]);
    for (std::vector<int>* list : {&node.inputs, &node.outputs, &node.intermediates}) {
      std::ranges::transform(*list, list->begin(), number_of);
    }
  }
  return piece;
}

}  // namespace dunnock::delegate
