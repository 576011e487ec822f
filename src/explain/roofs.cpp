#include <algorithm>

#include "core/memory.hpp"
#include "dunnock/builder.hpp"
#include "dunnock/profile.hpp"
#include "runtime/guarded.hpp"

namespace dunnock {
namespace {

constexpr int64_t kWidth = 256;
// A product is made larger until it takes this long, so that starting it counts for little.
constexpr double kLongEnoughMs = 0.5;
constexpr int64_t kMostRows = 1 << 16;
// A sum reads two tensors and writes one: 192 KiB for each thread, or 96 MiB in all.
constexpr int64_t kElementsInCache = 1 << 14;
constexpr int64_t kElementsInMemory = 1 << 23;

/// The workload of a network of one node, whose inputs all have this type and shape.
WorkloadProfile time_node(const Builder& builder, const Options& options) {
  const Model model(builder.build(), options);
  std::vector<Tensor> tensors;
  for (const Port& port : model.inputs()) tensors.push_back(zero_tensor(port.info));
  const std::vector<Input> inputs(tensors.begin(), tensors.end());
  return std::ranges::max(profile(model, inputs, {.seconds = 0.1}).workloads, {},
                          &WorkloadProfile::operations);
}

WorkloadProfile time_product(DataType type, int64_t rows, const Options& options) {
  const Quantization steps = type == DataType::Int8 ? Quantization{{1}, {0}} : Quantization{};
  const std::vector<float> ones(kWidth * kWidth, 1);
  Builder builder;
  const Value x = builder.input("x", {type, {rows, kWidth}, steps});
  const Value weights = builder.constant(quantize({{kWidth, kWidth}, ones}, type, steps), steps);
  builder.output("y", builder.add(op::FullyConnected{}, {x, weights}));
  return time_node(builder, options);
}

Roof arithmetic_roof(DataType type, const Options& options) {
  Roof roof{.name = std::string(to_string(type))};
  for (int64_t rows = 96 * options.context->threads(); rows <= kMostRows; rows *= 4) {
    const WorkloadProfile product = time_product(type, rows, options);
    roof.backend = product.backend;
    roof.gflop_per_s = std::max(roof.gflop_per_s, product.gflop_per_s);
    if (product.median_ms >= kLongEnoughMs) break;
  }
  return roof;
}

Roof memory_roof(const std::string& name, int64_t elements, const Options& options) {
  const TensorInfo info{DataType::Float32, {elements}};
  Builder builder;
  const std::vector<Value> terms{builder.input("a", info), builder.input("b", info)};
  builder.output("y", builder.add(op::Binary{op::BinaryKind::Add}, terms));
  const WorkloadProfile sum = time_node(builder, options);
  return {.backend = sum.backend, .name = name, .gb_per_s = sum.gb_per_s};
}

}  // namespace

std::vector<Roof> measure_roofs(const Options& options) {
  return runtime::guarded([&] {
    Options own = options;
    own.backends.emplace_back("ref");
    own.limits = {};
    own.tune = false;
    if (!own.context) own.context = Context({.threads = options.threads});
    return std::vector<Roof>{arithmetic_roof(DataType::Float32, own),
                             arithmetic_roof(DataType::Int8, own),
                             memory_roof("cache", kElementsInCache * own.context->threads(), own),
                             memory_roof("memory", kElementsInMemory, own)};
  });
}

}  // namespace dunnock
