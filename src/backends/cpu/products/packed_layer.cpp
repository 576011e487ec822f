#include "backends/cpu/products/packed_layer.hpp"

#include <array>
#include <cmath>

#include "backends/cpu/matrix_choice.hpp"
#include "backends/cpu/products/panels.hpp"
#include "backends/cpu/stages/blocking.hpp"
#include "core/errors.hpp"
#include "core/types.hpp"
#include "ops/packed.hpp"

namespace dunnock::cpu {
namespace {

enum class NarrowMethod {
  FewBytes,   ///< Rows that are quantised, and read the weights once.
  FewPieces,  ///< The same for rows that must stay exact, which each become several.
  FewFloats,  ///< The same for weights that are floats.
  ManyBytes,  ///< Quantised rows, by codes that are unpacked once for a band.
  Widened,    ///< Float rows, by weights that are widened once for a band.
};

constexpr std::array kNarrowMethodNames{"packed_few", "packed_few_exact", "narrow_few",
                                        "packed_many", "widened"};

// Unpacking or widening the weights costs as much as 2 or 3 rows, so a band has at least so many.
// It is a multiple of every tile's rows.
constexpr int64_t kLeastNarrowRows = 96;
// The columns that many rows finish at a time, so that the epilogue finds them in the second-level
// cache: 192 rows of so many floats, and a partner's, take 192 KiB.
constexpr int64_t kFinishedColumns = 128;
// A few rows' task reads at least so much, as each of its streams starts slowly. It is empirical.
constexpr double kLeastStreamedBytes = 512 << 10;

/// How some number of rows meet the weights. Only the blocks depend on the threads.
struct NarrowSchedule {
  NarrowMethod method;
  StagedRows staged;
  Blocking blocking;
};

/// Rows of the left, and where their results go.
struct NarrowTask {
  const float* x = nullptr;
  int64_t rows = 0;
  int64_t expert = 0;
  float* output = nullptr;
  const float* operand = nullptr;
};

class NarrowRunner {
 public:
  NarrowRunner(const NarrowLayer& layer, const NarrowLayer* partner, int64_t rows, int64_t depth,
               int threads)
      : layer_(layer),
        partner_(partner),
        finisher_(layer.finisher()),
        bytes_(kernels<PackedKernels>(layer.isa)),
        floats_(kernels<WideningKernels>(layer.isa)),
        depth_(depth),
        columns_(layer.weights->outputs),
        threads_(threads) {
    if (partner != nullptr) partner_finisher_.emplace(partner->finisher());
    const bool rounds = layer.node->as<op::PackedFullyConnected>()->quantize_input;
    int64_t row_bytes = spans() * StagedRows::kSpanBytes;
    int64_t own_bytes = kUnpackedBytes;
    if (!rounds) {
      const MatrixKernel& kernel = fastest_matrix_kernel(layer.isa, WeightFormat::Float32);
      const bool is_wide = kernel.lanes > 8 || kernel.unit_vectors > 0;
      widened_.emplace(kernel, is_wide ? 64 : kPackedColumns, 1, depth_);
      row_bytes = 4 * depth_;
      own_bytes = widened_->bytes();
    }
    // A band's left may fill twice the usual, as it is read in order, and slowly.
    band_rows_ =
        std::min(std::max(2 * kLeastBandBytes / row_bytes, kLeastNarrowRows), 2 * kLeastNarrowRows);
    const int64_t most_rows = round_up(std::min(rows, band_rows_ + 24), 24);

    ScratchLayout own;
    own.add(own_bytes + 4 * most_rows * bytes_.tile_columns);
    partner_offset_ = own.add(
        partner == nullptr ? 0
                           : 4 * std::max(most_rows * kFinishedColumns, kMostFewRows * columns_));
    own_bytes_ = own.bytes();
    const int64_t staged_rows =
        rounds ? round_up(rows, bytes_.tile_rows) : kMostFewRows * StagedRows::kExactPieces;
    ScratchLayout scratch;
    scratch.add(checked_multiply(staged_rows, spans() * StagedRows::kSpanBytes));
    own_offset_ = scratch.add(checked_multiply(threads, own_bytes_));
    scratch_bytes_ = scratch.bytes();
  }

  [[nodiscard]] int64_t scratch_bytes() const { return scratch_bytes_; }

  /// For any number of rows up to the constructor's.
  [[nodiscard]] NarrowSchedule schedule(int64_t rows) const {
    const NarrowMethod method = method_for(rows);
    const double layers = partner_ == nullptr ? 1 : 2;
    const double bytes = layers * static_cast<double>(layer_.weights->expert_panels() *
                                                      layer_.weights->layout.panel_bytes);
    if (method < NarrowMethod::ManyBytes) {
      const int64_t pieces = method == NarrowMethod::FewPieces ? StagedRows::kExactPieces : 1;
      const double cycles = bytes / 8;  // About what memory gives one core.
      const int threads = useful_threads(cycles, threads_);
      const double shares =
          threads == 1 ? 1 : std::clamp(bytes / threads / kLeastStreamedBytes, 1.0, 4.0);
      const Intervals parts(columns_, threads * static_cast<int64_t>(shares), kPackedColumns);
      return {method, {nullptr, spans(), pieces, pieces}, {1, {rows, 1}, parts, cycles, threads_}};
    }
    const auto rate = static_cast<double>(widened_ ? widened_->kernel->rate : bytes_.rate);
    const double cycles =
        layers * static_cast<double>((rows + 3) * columns_) * static_cast<double>(depth_) / rate;
    const int64_t threads = useful_threads(cycles, threads_);
    const int64_t tasks = threads == 1 ? 1 : 4 * threads;
    const Intervals parts(columns_, tasks, widened_ ? widened_->columns : bytes_.tile_columns);
    // Rows are cut further only to give each thread two tasks.
    const int64_t bands = std::max(divide_up(rows, band_rows_),
                                   std::min(divide_up(tasks / 2, parts.pieces()), rows / 24));
    const int64_t tile_rows = widened_ ? widened_->tile_rows() : bytes_.tile_rows;
    return {method,
            {nullptr, spans(), tile_rows, 1, true},
            {1, {rows, bands, tile_rows}, parts, cycles, threads_}};
  }

  void run(const NarrowSchedule& schedule, const NarrowTask& task, std::byte* scratch,
           Team& team) const {
    StagedRows staged = schedule.staged;
    staged.data = scratch;
    NarrowMethod method = schedule.method;
    if (method == NarrowMethod::FewPieces &&
        !std::all_of(task.x, task.x + task.rows * depth_,
                     [](float x) { return std::isfinite(x); })) {
      method = NarrowMethod::Widened;
    }
    if (method != NarrowMethod::FewFloats && method != NarrowMethod::Widened) {
      // Tiles take their rows in pairs, so an odd last row is staged twice.
      const int64_t rows = staged.is_tiled ? round_up(task.rows, 2) : task.rows;
      const Split split(rows, static_cast<double>(depth_), threads_);
      split.run(team, [&](int64_t first, int64_t end, int) {
        for (int64_t row = first; row < end; ++row) {
          bytes_.stage(task.x + std::min(row, task.rows - 1) * depth_, depth_, staged, row);
        }
      });
    }
    const int64_t step = staged.is_tiled && finisher_.has_steps() ? kFinishedColumns : columns_;
    schedule.blocking.run(team, scratch + own_offset_, own_bytes_,
                          [&](OutputBlock block, std::byte* own) {
                            const int64_t end = block.first_column + block.columns;
                            for (; block.first_column < end; block.first_column += step) {
                              block.columns = std::min(step, end - block.first_column);
                              run_block(method, staged, task, block, own);
                            }
                          });
  }

 private:
  [[nodiscard]] int64_t spans() const { return divide_up(depth_, kSpanDepth); }

  [[nodiscard]] NarrowMethod method_for(int64_t rows) const {
    if (!widened_) return rows <= kMostFewRows ? NarrowMethod::FewBytes : NarrowMethod::ManyBytes;
    const PackedPanels& layout = layer_.weights->layout;
    if (layout.bits == 0 && rows <= kMostFewRows) return NarrowMethod::FewFloats;
    const bool has_spans = layout.bits > 0 && layout.block_depth % kSpanDepth == 0;
    return has_spans && rows <= 2 ? NarrowMethod::FewPieces : NarrowMethod::Widened;
  }

  void run_block(NarrowMethod method, const StagedRows& staged, const NarrowTask& task,
                 const OutputBlock& block, std::byte* own) const {
    const auto multiply_by = [&](const NarrowLayer& layer, Results results) {
      if (results.bias != nullptr) {
        results.bias = static_cast<const float*>(results.bias) + task.expert * columns_;
      }
      const PackedProduct product{layer.weights->from(task.expert, block.first_column, depth_),
                                  block.rows, block.columns, results};
      StagedRows band = staged;
      band.data += block.first_row * staged.spans * StagedRows::kSpanBytes;
      multiply(method, band, task.x + block.first_row * depth_, product, own);
    };
    const int64_t offset = block.first_row * columns_ + block.first_column;
    OutputRegion region{reinterpret_cast<std::byte*>(task.output + offset),
                        task.operand == nullptr
                            ? nullptr
                            : reinterpret_cast<const std::byte*>(task.operand + offset),
                        columns_,
                        block.rows,
                        block.first_column,
                        block.columns};
    if (partner_ == nullptr) {
      finisher_.produce(region, nullptr, [&](const Results& to) { multiply_by(layer_, to); });
      return;
    }
    OutputRegion operand = region;
    operand.data = own + partner_offset_;
    operand.stride = block.columns;
    partner_finisher_->produce(operand, nullptr,
                               [&](const Results& to) { multiply_by(*partner_, to); });
    multiply_by(layer_, finisher_.results_for(region));
    region.pixels = 1;
    for (int64_t row = 0; row < block.rows; ++row, region.data += 4 * columns_) {
      region.operand = operand.data + 4 * row * block.columns;
      finisher_.apply_steps(region, finisher_.results_for(region));
    }
  }

  void multiply(NarrowMethod method, const StagedRows& staged, const float* x,
                const PackedProduct& product, std::byte* own) const {
    switch (method) {
      case NarrowMethod::FewBytes:
      case NarrowMethod::FewPieces: return bytes_.multiply_few(staged, product);
      case NarrowMethod::FewFloats: return floats_.multiply_few(x, product);
      case NarrowMethod::ManyBytes: return bytes_.multiply_many(staged, product, own);
      case NarrowMethod::Widened: break;
    }
    PackedPanels right = product.right;
    for (int64_t column = 0; column < product.columns; column += widened_->columns) {
      const int64_t count = std::min(widened_->columns, product.columns - column);
      const int64_t panels = divide_up(count, kPackedColumns);
      floats_.widen(right, panels, reinterpret_cast<float*>(own), widened_->panel_columns());
      right.data += panels * right.panel_bytes;
      Product floats = widened_->product(own, 0, count);
      floats.left = reinterpret_cast<const std::byte*>(x);
      floats.rows = product.rows;
      floats.row_stride = 4 * depth_;
      floats.next = right.data;
      floats.results = shifted(product.results, column);
      widened_->kernel->multiply(floats);
    }
  }

  const NarrowLayer& layer_;
  const NarrowLayer* partner_;
  Finisher finisher_;
  std::optional<Finisher> partner_finisher_;
  const PackedKernels& bytes_;
  const WideningKernels& floats_;
  /// Of the columns that are widened at a time. It is empty if the left is quantised.
  std::optional<PanelLayout> widened_;
  int64_t depth_;
  int64_t columns_;
  int threads_;
  int64_t band_rows_ = 0;
  // The scratch memory has the staged rows, and then each thread's own.
  int64_t own_offset_ = 0;
  int64_t own_bytes_ = 0;
  int64_t partner_offset_ = 0;
  int64_t scratch_bytes_ = 0;
};

/// Sorts the rows by their choices, so that each expert's weights are read once, for all of its
/// rows.
Kernel experts_kernel(const NarrowLayer& layer, const NarrowRunner& runner, int64_t rows,
                      int64_t depth, DataType choice_type) {
  const auto& op = *layer.node->as<op::PackedFullyConnected>();
  const int64_t columns = layer.weights->outputs;
  ScratchLayout scratch;
  scratch.add(runner.scratch_bytes());
  const int64_t order_offset = scratch.add(rows * int64_t{sizeof(int64_t)});
  const int64_t left_offset = scratch.add(4 * rows * depth);
  const int64_t results_offset = scratch.add(4 * rows * columns);
  const auto run = [=](const Arguments& arguments) {
    const auto expert_of = [&](int64_t row) {
      return ops::chosen_expert(op, choice_type == DataType::Int32
                                        ? arguments.input<int32_t>(2)[row]
                                        : arguments.input<int64_t>(2)[row]);
    };
    const std::span order(reinterpret_cast<int64_t*>(arguments.scratch + order_offset), rows);
    auto* left = reinterpret_cast<float*>(arguments.scratch + left_offset);
    auto* results = reinterpret_cast<float*>(arguments.scratch + results_offset);
    for (int64_t row = 0; row < rows; ++row) order[row] = expert_of(row) * rows + row;
    std::ranges::sort(order);
    for (int64_t first = 0, count = 0; first < rows; first += count) {
      const int64_t expert = order[first] / rows;
      for (count = 0; first + count < rows && order[first + count] / rows == expert; ++count) {
        std::copy_n(arguments.input<float>(0) + order[first + count] % rows * depth, depth,
                    left + count * depth);
      }
      runner.run(runner.schedule(count), {left, count, expert, results}, arguments.scratch,
                 arguments.team);
      for (int64_t i = 0; i < count; ++i) {
        std::copy_n(results + i * columns, columns,
                    arguments.output<float>(0) + order[first + i] % rows * columns);
      }
    }
  };
  return {text("experts.{}", to_string(layer.isa)), run, scratch.bytes()};
}

}  // namespace

Kernel narrow_kernel(const NarrowLayer& layer, const NarrowLayer* partner,
                     const Specialization& shapes) {
  const Shape& input = shapes.info(layer.input()).shape;
  const int64_t rows = product(input, 0, input.rank() - 1);
  const NarrowRunner runner(layer, partner, rows, input[-1], shapes.threads());
  if (const Value choices = layer.node->input(ops::packed_input::kChoices);
      choices != Value::None) {
    return experts_kernel(layer, runner, rows, input[-1], shapes.info(choices).type);
  }
  const NarrowSchedule schedule = runner.schedule(rows);
  const auto run = [=](const Arguments& arguments) {
    runner.run(
        schedule,
        {arguments.input<float>(0), rows, 0, arguments.output<float>(0), arguments.input<float>(1)},
        arguments.scratch, arguments.team);
  };
  return {text("{}{}.{}", kNarrowMethodNames[static_cast<size_t>(schedule.method)],
               partner == nullptr ? "" : "_gated", to_string(layer.isa)),
          run, runner.scratch_bytes()};
}

}  // namespace dunnock::cpu
