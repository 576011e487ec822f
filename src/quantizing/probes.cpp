#include "quantizing/probes.hpp"

#include "core/errors.hpp"
#include "core/internals.hpp"
#include "core/memory.hpp"
#include "quantizing/layers.hpp"
#include "runtime/loader.hpp"

namespace dunnock::quantizing {
namespace {

constexpr const char* kProbeName = "Probe";
constexpr const char* kProbeDomain = "dunnock.quantizing";

}  // namespace

class Probes::Probe final : public CustomOperator {
 public:
  explicit Probe(Probes& owner) : CustomOperator(kProbeName, kProbeDomain), owner_(owner) {}

  [[nodiscard]] std::vector<TensorInfo> infer(const CustomNode& node) const override {
    return {node.inputs[0]};
  }

  void run(const CustomNode& node, std::span<const TensorView> inputs,
           std::span<const MutableTensorView> outputs) const override {
    const std::span<const std::byte> bytes = inputs[0].bytes();
    copy_bytes(outputs[0].mutable_bytes().data(), bytes.data(), bytes.size());
    owner_.is_finite_ = owner_.is_finite_ && are_finite(inputs[0].values<float>());
    if (owner_.is_finite_) owner_.watchers_.at(node.attribute<int64_t>("watcher", -1))(inputs);
  }

 private:
  Probes& owner_;
};

op::Custom Probes::add(Watcher watcher) {
  watchers_.push_back(std::move(watcher));
  op::Custom op{.name = kProbeName, .domain = kProbeDomain};
  op.attributes.push_back({"watcher", int64_t{std::ssize(watchers_) - 1}});
  return op;
}

void Probes::watch(size_t graph, Value value, Watcher watcher) {
  places_.push_back({graph, value, add(std::move(watcher))});
}

/// A probe makes the watched value, and whatever made it before makes the probe's input.
void Probes::insert(ir::Graph& graph, size_t number) const {
  const ir::Links links(graph);
  // By the node that they follow, counting from 1, and each list from the last to run.
  std::vector<std::vector<ir::Node>> added(graph.nodes.size() + 1);
  std::vector<Value> earliest(graph.values.size(), Value::None);
  for (const Place& place : places_) {
    if (place.graph != number) continue;
    Value& made = earliest[ir::index_of(place.value)];
    const Value output = made == Value::None ? place.value : made;
    made = graph.add_value(graph[output]);
    graph[output].constant.reset();
    const int maker = links.producer(place.value);
    std::ranges::replace(maker == ir::kNoNode ? graph.inputs : graph.nodes[maker].outputs, output,
                         made);
    added[maker + 1].push_back({.op = place.op, .inputs = {made}, .outputs = {output}});
  }
  std::vector<ir::Node> plain = std::exchange(graph.nodes, {});
  for (size_t index = 0; index < added.size(); ++index) {
    if (index > 0) graph.nodes.push_back(std::move(plain[index - 1]));
    for (; !added[index].empty(); added[index].pop_back()) {
      graph.nodes.push_back(std::move(added[index].back()));
    }
  }
}

Model Probes::load(ir::Module module, Options options) {
  const std::vector<ir::Graph*> graphs = graphs_of(module.graph);
  for (size_t number = graphs.size(); number-- > 0;) insert(*graphs[number], number);
  // Only `cpu` gives the same bits whatever the threads, and the file mustn't depend on a device.
  options.backends = Options().backends;
  options.fp16 = options.optimize = false;
  options.custom_operators.push_back(std::make_shared<Probe>(*this));
  return Internals::wrap<Model>(runtime::Loader(options).compile(std::move(module)));
}

void Probes::require_finite() const {
  if (is_finite_) return;
  fail(ErrorKind::InvalidInput,
       "a sample gives NaN or infinity within the float model, which no range can hold; leave it "
       "out, or see how it is scaled");
}

}  // namespace dunnock::quantizing
