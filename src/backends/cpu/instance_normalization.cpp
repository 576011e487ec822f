#include "backends/cpu/instance_normalization.hpp"

#include <cmath>
#include <numeric>

#include "backends/cpu/families.hpp"
#include "backends/cpu/kernels/rows.hpp"
#include "backends/cpu/parallel.hpp"

namespace dunnock::cpu {
namespace {

/// Each image's pixels are cut into chunks that follow from the shape alone. A chunk's moments are
/// found while it is in cache, and then a group's are merged in order.
class InstanceNormalizer {
 public:
  InstanceNormalizer(const Shape& shape, int64_t groups, float epsilon, int threads, Isa isa)
      : kernels_(&kernels<RowKernels>(isa)),
        images_(shape[0]),
        pixels_(product(shape, 1, shape.rank() - 1)),
        channels_(shape[-1]),
        groups_(groups),
        epsilon_(epsilon),
        // 64 KiB, but no sum is long.
        chunk_(std::clamp<int64_t>(16384 / channels_, 16, 512)),
        chunks_(divide_up(pixels_, chunk_)),
        by_chunks_(images_ * chunks_, 0.4 * static_cast<double>(chunk_ * channels_), threads),
        by_groups_(images_ * groups,
                   30 + 6 * static_cast<double>(chunks_ * channels_) / static_cast<double>(groups),
                   threads) {}

  /// A row of means and a row of squares for each chunk. An image's first two are later its offsets
  /// and its factors.
  [[nodiscard]] int64_t scratch_bytes() const { return 8 * images_ * chunks_ * channels_; }

  void operator()(const Arguments& arguments) const {
    auto* moments = reinterpret_cast<float*>(arguments.scratch);
    const auto for_chunks = [&](const auto& step) {
      by_chunks_.run(arguments.team, [&](int64_t first, int64_t end, int) {
        for (int64_t item = first; item < end; ++item) {
          const int64_t pixel = item / chunks_ * pixels_ + item % chunks_ * chunk_;
          step(item, pixel * channels_, pixels_in(item % chunks_));
        }
      });
    };
    const auto* x = arguments.input<float>(0);
    for_chunks([&](int64_t item, int64_t offset, int64_t rows) {
      kernels_->column_moments(x + offset, rows, channels_, moments + 2 * item * channels_);
    });
    by_groups_.run(arguments.team, [&](int64_t first, int64_t end, int) {
      for (int64_t item = first; item < end; ++item) {
        merge(moments + (2 * (item / groups_) * chunks_ * groups_ + item % groups_) * width());
      }
    });
    for_chunks([&](int64_t item, int64_t offset, int64_t rows) {
      kernels_->standardize(x + offset, rows, channels_,
                            moments + 2 * (item - item % chunks_) * channels_,
                            arguments.output<float>(0) + offset);
    });
  }

 private:
  [[nodiscard]] int64_t width() const { return channels_ / groups_; }
  [[nodiscard]] int64_t pixels_in(int64_t chunk) const {
    return std::min(chunk_, pixels_ - chunk * chunk_);
  }

  void merge(float* group) const {
    const int64_t columns = width();
    const auto mean_of = [&](const auto& term) {
      double sum = 0;
      for (int64_t chunk = 0; chunk < chunks_; ++chunk) {
        for (int64_t column = 0; column < columns; ++column) {
          sum +=
              term(group + 2 * chunk * channels_ + column, static_cast<double>(pixels_in(chunk)));
        }
      }
      return sum / static_cast<double>(pixels_ * columns);
    };
    const double mean = mean_of([](const float* own, double count) { return *own * count; });
    const double variance = mean_of([&](const float* own, double count) {
      return own[channels_] + (*own - mean) * (*own - mean) * count;
    });
    std::fill_n(group, columns, static_cast<float>(mean));
    std::fill_n(group + channels_, columns, static_cast<float>(1 / std::sqrt(variance + epsilon_)));
  }

  const RowKernels* kernels_;
  int64_t images_;
  int64_t pixels_;
  int64_t channels_;
  int64_t groups_;
  float epsilon_;
  int64_t chunk_;
  int64_t chunks_;
  Split by_chunks_;
  Split by_groups_;
};

/// Whether the node is a Transpose of a tensor of this rank that moves the channels to the last
/// axis, or from it.
bool moves_channels(const ir::Graph& graph, const ir::Node& node, int rank, bool to_last) {
  if (node.as<op::Transpose>() == nullptr || node.input(1) == Value::None) return false;
  std::vector<int64_t> axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  std::rotate(axes.begin() + 1, to_last ? axes.begin() + 2 : axes.end() - 1, axes.end());
  return graph.integers(node.inputs[1]) == axes;
}

}  // namespace

std::optional<Workload> prepare_instance_normalization(const ir::Graph& graph, int first,
                                                       OpenNodes& open, Isa isa) {
  // Fewer would leave most lanes idle.
  constexpr int64_t kLeastChannels = 8;
  if (graph.nodes[first].as<op::Transpose>() == nullptr) return {};
  const Value x = graph.nodes[first].inputs[0];
  const Shape& shape = graph[x].info.shape;
  if (graph[x].info.type != DataType::Float32 || shape.rank() < 3 || shape[-1] < kLeastChannels ||
      !moves_channels(graph, graph.nodes[first], shape.rank(), false)) {
    return {};
  }
  std::vector<int> nodes{first};
  const auto last = [&]() -> const ir::Node& { return graph.nodes[nodes.back()]; };
  const auto shape_so_far = [&]() -> const Shape& { return graph[last().outputs[0]].info.shape; };
  const auto follows = [&]<typename Op>(Op) {
    const int next = open.sole_consumer(last().outputs[0]);
    if (next == ir::kNoNode || graph.nodes[next].as<Op>() == nullptr) return false;
    nodes.push_back(next);
    return true;
  };
  const Shape& turned = shape_so_far();
  const bool is_grouped = follows(op::Reshape{});
  const Shape& grouped = shape_so_far();
  if (grouped.rank() < 3 || grouped[1] < 1 || shape[-1] % grouped[1] != 0 ||
      !follows(op::LayerNormalization{})) {
    return {};
  }
  const op::LayerNormalization op = *last().as<op::LayerNormalization>();
  if (!op.subtract_mean || (op.axis != 2 && op.axis != 2 - grouped.rank()) ||
      last().input(1) != Value::None || last().input(2) != Value::None) {
    return {};
  }
  if (is_grouped && !(turned.is_static() && grouped[0] == turned[0] && follows(op::Reshape{}) &&
                      shape_so_far() == turned)) {
    return {};
  }
  if (!follows(op::Transpose{}) || !moves_channels(graph, last(), shape.rank(), true)) return {};
  for (const int node : nodes) open.take(node);
  return Workload{
      nodes,
      {x},
      last().outputs,
      [=, &head = graph.nodes[first], groups = grouped[1]](const Specialization& known) {
        const InstanceNormalizer normalizer(known.info(x).shape, groups, op.epsilon,
                                            known.threads(), isa);
        return Kernel{Job{head, known, isa}.name("normalize_columns"), normalizer,
                      normalizer.scratch_bytes()};
      }};
}

}  // namespace dunnock::cpu
