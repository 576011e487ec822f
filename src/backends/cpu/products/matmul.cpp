#include "backends/cpu/products/matmul.hpp"

#include "backends/cpu/matrix_choice.hpp"
#include "backends/cpu/products/byte_product.hpp"
#include "backends/cpu/stages/blocking.hpp"
#include "core/memory.hpp"

namespace dunnock::cpu {
namespace {

/// One operand, as a stack of matrices.
struct Stack {
  Shape batch;
  /// The length of the axis that isn't summed over.
  int64_t outer = 1;
  int64_t depth = 1;
  bool depth_is_last = true;
};

Stack stack_of(const Shape& shape, bool depth_is_last) {
  if (shape.rank() == 1) return {{}, 1, shape[0], true};
  return {Shape(std::span(shape.begin(), shape.end() - 2)), shape[depth_is_last ? -2 : -1],
          shape[depth_is_last ? -1 : -2], depth_is_last};
}

/// Which of an operand's matrices goes into this one of the result.
int64_t matrix_for(int64_t index, const Shape& batch, const Shape& operand) {
  int64_t matrix = 0;
  int64_t stride = 1;
  for (int axis = -1; axis >= -operand.rank(); --axis) {
    if (operand[axis] != 1) matrix += index % batch[axis] * stride;
    index /= batch[axis];
    stride *= operand[axis];
  }
  return matrix;
}

class MatMulRunner {
 public:
  MatMulRunner(const ir::Graph& graph, const ir::Node& node, const Epilogue& epilogue,
               const Specialization& shapes, Isa isa)
      : left_info_(shapes.info(node.inputs[0])),
        right_info_(shapes.info(node.inputs[1])),
        copies_(&kernels<CopyKernels>(isa)) {
    const auto* matmul = node.as<op::MatMul>();
    const op::MatMul flags = matmul != nullptr ? *matmul : op::MatMul{false, true};
    left_ = stack_of(left_info_.shape, !flags.transpose_left);
    right_ = stack_of(right_info_.shape, flags.transpose_right);
    if (right_.batch.rank() == 0 && left_.depth_is_last) {
      left_.outer *= left_.batch.element_count();
      left_.batch = {};
    }
    batch_ = ops::broadcast(left_.batch, right_.batch);

    if (is_quantized(left_info_)) {
      bytes_.emplace(left_info_, right_info_, shapes.info(node.outputs[0]), right_.depth,
                     right_.outer, isa);
      layout_ = bytes_->layout();
    } else {
      layout_ = {fastest_matrix_kernel(isa, WeightFormat::Float32), right_.outer, 1, right_.depth};
    }
    const Columns plain;
    finisher_.emplace(graph, node.outputs[0], bytes_ ? bytes_->columns() : plain, epilogue,
                      activation_encoding(graph[epilogue.output].info), isa);

    // A task packs its own columns of the right, and takes them through all the rows. Packing is
    // estimated to cost as much as 4 rows.
    const int64_t matrices = batch_.element_count();
    const double cycles =
        static_cast<double>(matrices * (left_.outer + 4)) * layout_.cycles_per_row();
    const int threads = useful_threads(cycles, shapes.threads());
    const int64_t least_parts = std::max<int64_t>(divide_up(layout_.bytes(), band_bytes()), 1);
    const bool by_rows = left_.outer > right_.outer;
    const Intervals parts(right_.outer,
                          by_rows ? least_parts : shareable(least_parts, matrices, threads),
                          layout_.panel_columns());
    const Intervals rows(left_.outer,
                         by_rows ? shareable(1, matrices * parts.pieces(), threads) : 1,
                         layout_.tile_rows());
    blocking_.emplace(matrices, rows, parts, cycles, shapes.threads());
    // A band's rows of the left and of the results, at 4 bytes each, fit in cache. The least is 24,
    // which every tallest tile's rows divide.
    band_rows_ = round_up(std::max<int64_t>(band_bytes() / 4 / (left_.depth + parts.largest()), 24),
                          layout_.tile_rows());

    ScratchLayout scratch;
    if (bytes_) {
      bytes_->reserve(scratch, std::min(band_rows_, left_.outer), parts.largest());
    } else {
      scratch.add(divide_up(parts.largest(), layout_.panel_columns()) * layout_.panel_bytes());
    }
    gathered_ = scratch.add(left_.depth_is_last ? 0 : 4 * band_rows_ * left_.depth);
    scratch_bytes_ = scratch.bytes();
  }

  [[nodiscard]] int64_t scratch_bytes() const { return scratch_bytes_; }

  void operator()(const Arguments& arguments) const {
    blocking_->run(
        arguments.team, arguments.scratch, scratch_bytes_,
        [&](const OutputBlock& block, std::byte* scratch) { run(arguments, block, scratch); });
  }

 private:
  void run(const Arguments& arguments, const OutputBlock& block, std::byte* scratch) const {
    const int64_t size = bytes_ ? 1 : 4;
    const int64_t depth = left_.depth;
    const auto matrix = [&](size_t input, const Stack& stack) {
      return arguments.input<std::byte>(input) +
             matrix_for(block.image, batch_, stack.batch) * stack.outer * depth * size;
    };
    const MatrixStrides right =
        right_.depth_is_last ? MatrixStrides{1, depth} : MatrixStrides{right_.outer, 1};
    const int64_t width = layout_.panel_columns();
    if (bytes_) bytes_->pack(matrix(2, right_), right, block.first_column, block.columns, scratch);
    for (int64_t panel = 0; !bytes_ && panel * width < block.columns; ++panel) {
      layout_.pack({matrix(2, right_), DataType::Float32, right.column, right.row},
                   block.first_column / width + panel, scratch + panel * layout_.panel_bytes());
    }

    Product product = layout_.product(scratch, 0, block.columns);
    product.row_stride = depth * size;
    const std::byte* left = matrix(0, left_);
    const int64_t end_row = block.first_row + block.rows;
    for (int64_t row = block.first_row; row < end_row; row += band_rows_) {
      product.rows = std::min(band_rows_, end_row - row);
      product.left = left + row * depth * size;
      if (!left_.depth_is_last) {
        copy_matrix(*copies_, left + row * size, {1, left_.outer}, scratch + gathered_, {depth, 1},
                    product.rows, depth, size);
        product.left = scratch + gathered_;
      }
      const OutputRegion region =
          finisher_->region(arguments, right_.outer, block.image * left_.outer + row, product.rows,
                            block.first_column, block.columns);
      finisher_->produce(region, nullptr, [&](const Results& results) {
        if (bytes_) {
          return bytes_->multiply(product.left, depth, false, product.rows, block.columns, results,
                                  scratch);
        }
        product.results = results;
        layout_.kernel->multiply(product);
      });
    }
  }

  TensorInfo left_info_;
  TensorInfo right_info_;
  const CopyKernels* copies_;
  Stack left_;
  Stack right_;
  Shape batch_;
  std::optional<Finisher> finisher_;
  std::optional<ByteProduct> bytes_;
  PanelLayout layout_;
  std::optional<Blocking> blocking_;
  int64_t band_rows_ = 0;
  // Offsets into a thread's scratch memory, which starts with the panels.
  int64_t gathered_ = 0;
  int64_t scratch_bytes_ = 0;
};

}  // namespace

Kernel matmul_kernel(const ir::Graph& graph, const ir::Node& node, const Epilogue& epilogue,
                     const Specialization& shapes, Isa isa) {
  const MatMulRunner runner(graph, node, epilogue, shapes, isa);
  return {kernel_name("matmul", shapes.info(node.inputs[0]), isa), runner,
          checked_multiply(shapes.threads(), runner.scratch_bytes())};
}

}  // namespace dunnock::cpu
