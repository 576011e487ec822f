#include "backends/cpu/products/byte_attention.hpp"

#include <numeric>
#include <utility>

#include "backends/cpu/byte_softmax.hpp"
#include "backends/cpu/products/byte_product.hpp"
#include "backends/cpu/stages/blocking.hpp"
#include "ops/strides.hpp"

namespace dunnock::cpu {
namespace {

/// A band's scores, and their copy for the second product. This leaves most of a 256 KiB
/// second-level cache to the keys and values.
constexpr int64_t kScoreBytes = 48 << 10;

/// A tensor as matrices, whose axes of size 1 broadcast.
class MatrixStack {
 public:
  explicit MatrixStack(const Shape& shape) : shape_(shape), strides_(ops::strides_of(shape)) {}

  MatrixStack(const ByteAttention::Port& port, const Specialization& shapes)
      : MatrixStack(shapes.info(port.held).shape) {
    is_turned_ = port.is_turned;
    for (const ByteAttention::Move& move : port.moves) follow(move, shapes);
  }

  [[nodiscard]] int64_t columns() const { return shape_[is_turned_ ? -2 : -1]; }
  [[nodiscard]] MatrixStrides strides() const {
    return {stride(is_turned_ ? -1 : -2), stride(is_turned_ ? -2 : -1)};
  }
  /// Of the matrix that goes into the one at `index` of a node's result.
  [[nodiscard]] int64_t offset(int64_t index, const Shape& result) const {
    int64_t sum = start_;
    for (int axis = -3; axis >= -shape_.rank(); index /= result[axis--]) {
      sum += index % result[axis] * stride(axis);
    }
    return sum;
  }

 private:
  void follow(const ByteAttention::Move& move, const Specialization& shapes) {
    const Shape before = std::exchange(shape_, shapes.info(move.output).shape);
    const ops::Strides strides = strides_;
    if (move.split != nullptr) {
      const int axis = ops::normalize_axis(move.split->as<op::Split>()->axis, before.rank());
      for (const Value* part = move.split->outputs.data(); *part != move.output; ++part) {
        start_ += shapes.info(*part).shape[axis] * strides[axis];
      }
      return;
    }
    for (int axis = 0, source = 0; axis < shape_.rank(); ++axis) {
      if (!move.axes.empty()) {
        strides_[axis] = strides[move.axes[axis]];
      } else if (shape_[axis] != 1) {
        while (source + 1 < before.rank() && before[source] == 1) ++source;
        strides_[axis] = strides[source++];
      }
    }
  }

  [[nodiscard]] int64_t stride(int axis) const {
    return -axis > shape_.rank() || shape_[axis] == 1 ? 0 : strides_[shape_.rank() + axis];
  }

  Shape shape_;
  ops::Strides strides_{};
  int64_t start_ = 0;
  bool is_turned_ = false;
};

/// A stack whose offsets count matrices.
MatrixStack numbering(Shape shape) {
  shape[-1] = shape[-2] = 1;
  return MatrixStack(shape);
}

/// One of the two products. It makes whole panels of columns, so no tile meets an edge.
struct AttentionProduct {
  AttentionProduct(const ByteAttention& attention, Value left, Value right, Value result,
                   int64_t depth, int64_t columns)
      : product((*attention.graph)[left].info, (*attention.graph)[right].info,
                (*attention.graph)[result].info, depth, columns, attention.isa),
        epilogue{.output = result},
        finisher(*attention.graph, result, product.columns(), epilogue,
                 activation_encoding((*attention.graph)[result].info), attention.isa),
        width(product.layout().panels() * product.layout().panel_columns()) {}

  void run(const std::byte* left, int64_t left_stride, bool has_room, int64_t rows, std::byte* to,
           int64_t stride, std::byte* scratch) const {
    finisher.produce({to, nullptr, stride, rows, 0, width}, nullptr, [&](const Results& results) {
      product.multiply(left, left_stride, has_room, rows, width, results, scratch);
    });
  }

  ByteProduct product;
  Epilogue epilogue;
  Finisher finisher;
  int64_t width;
};

class ByteAttentionRunner {
 public:
  ByteAttentionRunner(const ByteAttention& attention, const Specialization& shapes)
      : attention_(attention),
        copies_(kernels<CopyKernels>(attention.isa)),
        queries_(attention.queries, shapes),
        keys_(attention.keys, shapes),
        values_(attention.values, shapes),
        results_(attention.result, shapes),
        scores_shape_(shapes.info(attention.scores).shape),
        weights_shape_(shapes.info(attention.weights).shape),
        result_shape_(shapes.info(attention.result.value).shape),
        length_(weights_shape_[-1]),
        scoring_(attention, attention.queries.value, attention.keys.value, attention.scores,
                 queries_.columns(), length_),
        weighing_(attention, attention.weights, attention.values.value, attention.result.value,
                  length_, values_.columns()),
        softmax_(*attention.softmax->as<op::Softmax>(), shapes.info(attention.softmax->inputs[0]),
                 shapes.info(attention.softmax->outputs[0]), length_, attention.isa),
        stride_(round_up(scoring_.width, softmax_.unit())),
        threads_(shapes.threads()) {
    for (const ByteAttention::Step& step : attention.steps) {
      steps_.push_back(
          {numbering(shapes.info(step.input).shape), shapes.info(step.output).shape,
           MatrixStack(step.operand == Value::None ? Shape{} : shapes.info(step.operand).shape)});
    }
    const Intervals bands = cut_into_bands();
    const int64_t rows = bands.largest();
    ScratchLayout scratch;
    scratch.add(static_cast<int64_t>((1 + steps_.size()) * sizeof(int64_t)));
    scoring_.product.reserve(scratch, rows, length_);
    weighing_.product.reserve(scratch, rows, values_.columns());
    scores_ = scratch.add(checked_multiply(rows, stride_));
    staged_ = scratch.add(std::max(
        {checked_multiply(std::max(rows, length_), std::max(queries_.columns(), weighing_.width)),
         rows * stride_, softmax_.scratch_bytes(stride_)}));
    scratch_bytes_ = scratch.bytes();
  }

  [[nodiscard]] int64_t scratch_bytes() const { return checked_multiply(threads_, scratch_bytes_); }

  void run(const Arguments& arguments) const {
    for (int thread = 0; thread < threads_; ++thread) {
      *reinterpret_cast<int64_t*>(arguments.scratch + thread * scratch_bytes_) = -1;
    }
    blocking_->run(
        arguments.team, arguments.scratch, scratch_bytes_,
        [&](const OutputBlock& block, std::byte* own) { attend(arguments, block, own); });
  }

 private:
  struct StepShapes {
    MatrixStack input;
    Shape output;
    MatrixStack operand;
  };

  Intervals cut_into_bands() {
    const PanelLayout& layout = weighing_.product.layout();
    const int64_t tokens = weights_shape_[-2];
    const int64_t matrices = product(result_shape_, 0, result_shape_.rank() - 2);
    const double cycles = static_cast<double>(matrices) * static_cast<double>(tokens) *
                          (scoring_.product.layout().cycles_per_row() + softmax_.cycles_per_row() +
                           layout.cycles_per_row());
    // AMX has tiles of 16 rows, and works on two at once.
    const bool has_tiles = layout.kernel->needs.has({Feature::Amx});
    const int64_t most = std::max<int64_t>(kScoreBytes / (stride_ + 4 * layout.words + 1), 32);
    int64_t pieces = divide_up(tokens, most);
    const int threads = useful_threads(cycles, threads_);
    if (matrices * pieces < 8 * threads) {
      pieces = round_up(pieces, threads / std::gcd<int64_t>(threads, matrices));
    }
    const Intervals bands(tokens, pieces, has_tiles ? 16 : layout.tile_rows());
    blocking_.emplace(matrices, bands, Intervals(1, 1), cycles, threads_);
    return bands;
  }

  /// Gives a port's matrix with contiguous rows, and its own elements. That may be a copy.
  std::pair<const std::byte*, int64_t> rows_of(const ByteAttention::Port& port,
                                               const std::byte* from, MatrixStrides strides,
                                               int64_t rows, int64_t columns,
                                               std::byte* staged) const {
    if (strides.column == 1 && port.functions.empty()) return {from, strides.row};
    copy_matrix(copies_, from, strides, staged, {columns, 1}, rows, columns, 1);
    for (const SpanFunction& function : port.functions) {
      function(staged, staged, staged, rows * columns);
    }
    return {staged, columns};
  }

  /// `strides` are those of the product's right, which is read along whichever axis is contiguous.
  void pack(const ByteProduct& product, const ByteAttention::Port& port, const std::byte* from,
            MatrixStrides strides, int64_t depth, std::byte* scratch) const {
    const int64_t columns = product.layout().columns;
    if (strides.row == 1) {
      const auto [data, stride] =
          rows_of(port, from, strides.turned(), columns, depth, scratch + staged_);
      product.pack(data, {1, stride}, 0, columns, scratch);
    } else {
      const auto [data, stride] = rows_of(port, from, strides, depth, columns, scratch + staged_);
      product.pack(data, {stride, 1}, 0, columns, scratch);
    }
  }

  void attend(const Arguments& arguments, const OutputBlock& block, std::byte* scratch) const {
    // The matrix whose keys and values this thread has packed, and each operand's offset for it.
    auto* packed = reinterpret_cast<int64_t*>(scratch);
    int64_t* offsets = packed + 1;
    int64_t matrix = numbering(weights_shape_).offset(block.image, result_shape_);
    for (size_t step = steps_.size(); step-- > 0;) {
      offsets[step] = steps_[step].operand.offset(matrix, steps_[step].output);
      matrix = steps_[step].input.offset(matrix, steps_[step].output);
    }
    if (std::exchange(*packed, block.image) != block.image) {
      pack(scoring_.product, attention_.keys,
           arguments.input<std::byte>(1) + keys_.offset(matrix, scores_shape_),
           keys_.strides().turned(), queries_.columns(), scratch);
      pack(weighing_.product, attention_.values,
           arguments.input<std::byte>(2) + values_.offset(block.image, result_shape_),
           values_.strides(), length_, scratch);
    }

    std::byte* scores = scratch + scores_;
    std::byte* staged = scratch + staged_;
    const auto [queries, stride] =
        rows_of(attention_.queries,
                arguments.input<std::byte>(0) + queries_.offset(matrix, scores_shape_) +
                    block.first_row * queries_.strides().row,
                queries_.strides(), block.rows, queries_.columns(), staged);
    scoring_.run(queries, stride, false, block.rows, scores, stride_, scratch);
    for (size_t index = 0; index < steps_.size(); ++index) {
      const ByteAttention::Step& step = attention_.steps[index];
      if (!step.function) {
        softmax_.run(scores, scores, block.rows, stride_, staged);
        continue;
      }
      if (step.operand != Value::None) {
        const MatrixStrides strides = steps_[index].operand.strides();
        copy_matrix(
            copies_,
            arguments.input<std::byte>(3 + index) + offsets[index] + block.first_row * strides.row,
            strides, staged, {stride_, 1}, block.rows, length_, 1);
      }
      const std::byte* other = step.operand != Value::None ? staged : scores;
      step.function(step.operand_is_left ? other : scores, step.operand_is_left ? scores : other,
                    scores, block.rows * stride_);
    }
    weighing_.run(scores, stride_, true, block.rows, staged, weighing_.width, scratch);
    for (const SpanFunction& function : attention_.result.functions) {
      function(staged, staged, staged, block.rows * weighing_.width);
    }
    copy_matrix(copies_, staged, {weighing_.width, 1},
                arguments.output<std::byte>(0) + results_.offset(block.image, result_shape_) +
                    block.first_row * results_.strides().row,
                results_.strides(), block.rows, values_.columns(), 1);
  }

  const ByteAttention& attention_;
  const CopyKernels& copies_;
  MatrixStack queries_;
  MatrixStack keys_;
  MatrixStack values_;
  MatrixStack results_;
  Shape scores_shape_;
  Shape weights_shape_;
  Shape result_shape_;
  /// The keys that each query meets.
  int64_t length_;
  AttentionProduct scoring_;
  AttentionProduct weighing_;
  ByteSoftmax softmax_;
  /// From one query's scores to the next's.
  int64_t stride_;
  int threads_;
  std::vector<StepShapes> steps_;
  std::optional<Blocking> blocking_;
  // Offsets into a thread's scratch memory.
  int64_t scores_ = 0;
  int64_t staged_ = 0;
  int64_t scratch_bytes_ = 0;
};

}  // namespace

Kernel byte_attention_kernel(const ByteAttention& attention, const Specialization& shapes) {
  const auto runner = std::make_shared<const ByteAttentionRunner>(attention, shapes);
  return {kernel_name("attention", shapes.info(attention.scores), attention.isa),
          [runner](const Arguments& arguments) { runner->run(arguments); },
          runner->scratch_bytes()};
}

}  // namespace dunnock::cpu
