#include "quantizing/numerics/workers.hpp"

#include <algorithm>
#include <bit>
#include <map>

#include "core/float_mode.hpp"
#include "core/internals.hpp"
#include "core/memory.hpp"
#include "dunnock/builder.hpp"
#include "runtime/context.hpp"

namespace dunnock::quantizing {

Workers::Workers(Context context) : context_(std::move(context)), results_(context_.threads()) {
  Builder builder;
  const TensorInfo matrix{DataType::Float32, Shape::dynamic(2)};
  const Value left = builder.input("left", matrix);
  const Value right = builder.input("right", matrix);
  builder.output("product", builder.add(op::MatMul{.transpose_left = true}, {left, right}));
  const Model model(builder.build(), {.threads = 1});
  while (sessions_.size() < results_.size()) sessions_.push_back(model.session());
}

void Workers::share(int64_t tasks, const std::function<void(int64_t, int)>& function) const {
  if (tasks == 0) return;
  Team(Internals::state(context_).pool).run(tasks, [&](int64_t task, int thread) {
    const FloatMode mode;
    function(task, thread);
  });
}

const float* Workers::multiply(int thread, const float* left, const float* right, int64_t depth,
                               int64_t rows, int64_t columns) {
  using enum DataType;
  Floats& result = results_[thread];
  result.resize(std::max<size_t>(result.size(), rows * columns));
  sessions_[thread].run_into(
      {view_of(Float32, {depth, rows}, left), view_of(Float32, {depth, columns}, right)},
      {mutable_view_of(Float32, {rows, columns}, result.data())});
  return result.data();
}

[[gnu::noinline]] void add_scaled(float* to, const float* from, float factor, int64_t count) {
  for (int64_t i = 0; i < count; ++i) to[i] += factor * from[i];
}

std::vector<size_t> ascending(const std::vector<double>& values) {
  std::multimap<double, size_t> sorted;
  for (size_t index = 0; index < values.size(); ++index) sorted.emplace(values[index], index);
  std::vector<size_t> order(values.size());
  for (size_t place = 0; const auto& entry : sorted) order[place++] = entry.second;
  return order;
}

float positive_median(Floats values) {
  std::erase_if(values, [](float value) { return !(value > 0); });
  if (values.empty()) return 1;
  return values[ascending({values.begin(), values.end()})[values.size() / 2]];
}

bool are_finite(std::span<const float> values) {
  constexpr uint32_t kExponent = 0x7F80'0000;
  uint32_t faults = 0;
  for (const float value : values) {
    faults |= static_cast<uint32_t>((std::bit_cast<uint32_t>(value) & kExponent) == kExponent);
  }
  return faults == 0;
}

}  // namespace dunnock::quantizing
