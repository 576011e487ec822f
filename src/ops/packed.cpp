#include "ops/packed.hpp"

#include "ops/inference.hpp"

namespace dunnock::ops {
namespace {

using namespace packed_input;

void require_storable_float(const TensorInfo& info, std::string_view what) {
  require(is_float(info.type) && info.type != DataType::Float64, info, what,
          "float16, bfloat16 or float32");
}

/// Gives the rows of the weights, for all the experts.
int64_t read_codes(const op::PackedFullyConnected& op, const Operands& inputs, PackedSizes& sizes) {
  const TensorInfo& codes = *inputs[kWeights].info;
  if (op.bits != 2 && op.bits != 4 && op.bits != 8) {
    invalid("a code has 2, 4 or 8 bits, not {}", op.bits);
  }
  require(codes.type == DataType::UInt8 && !is_quantized(codes), codes, "weights with scales",
          "plain uint8");
  require_storable_float(*inputs[kScales].info, "the scales");
  if (const Operand zeros = inputs[kZeroPoints]) {
    require((zeros->type == DataType::UInt8 || zeros->type == DataType::Float32) &&
                !is_quantized(*zeros.info),
            *zeros.info, "the zero points", "plain uint8 or float32");
  }
  Shape shape = with_rank(codes, 3, "weights with scales");
  for (const size_t input : {kScales, kZeroPoints}) {
    if (!inputs[input]) continue;
    const Shape table = with_rank(*inputs[input].info, 2, "the scales and zero points");
    shape[0] = merge(shape[0], table[0], "the outputs of the weights and of their scales");
    shape[1] = merge(shape[1], table[1], "the blocks of the weights and of their scales");
  }
  sizes.blocks = shape[1];
  sizes.block = multiply_sizes(shape[2], 8 / op.bits);
  if (sizes.block == kDynamic) return shape[0];
  require_range(sizes.block, 1, kMostSize, "the codes in a block");
  divide_size(sizes.block, op.quantize_input ? kRoundedInputs : 8, "the codes in a block");
  if (sizes.inputs != kDynamic) {
    merge(sizes.blocks, divide_up(sizes.inputs, sizes.block),
          "the blocks of the weights and those that the input fills");
  }
  return shape[0];
}

int64_t read_floats(const op::PackedFullyConnected& op, const Operands& inputs,
                    PackedSizes& sizes) {
  if (inputs[kZeroPoints] || op.quantize_input) {
    invalid("zero points, and a quantised input, need weights with scales");
  }
  require_storable_float(*inputs[kWeights].info, "weights without scales");
  const Shape shape = with_rank(*inputs[kWeights].info, 2, "weights without scales");
  sizes.inputs = merge(sizes.inputs, shape[1], "the last dimensions of the input and the weights");
  return shape[0];
}

double packed_operations(const CountedNode& node) {
  return 2 * node.written * static_cast<double>(node.inputs[kX]->shape[-1]);
}

}  // namespace

PackedSizes sizes_of(const op::PackedFullyConnected& op, const Operands& inputs) {
  const TensorInfo& x = *inputs[kX].info;
  require_float32(x, "the input");
  require_least_rank(x, 1, "the input");
  require_range(op.experts, 1, kMostSize, "the number of experts");
  PackedSizes sizes{.inputs = x.shape.has_rank() ? x.shape[-1] : kDynamic};
  int64_t rows = inputs[kScales] ? read_codes(op, inputs, sizes) : read_floats(op, inputs, sizes);
  if (inputs[kBias]) {
    require_float32(*inputs[kBias].info, "the bias");
    rows = merge(rows, with_rank(*inputs[kBias].info, 1, "the bias")[0],
                 "the numbers of outputs and of biases");
  }
  sizes.outputs = divide_size(rows, op.experts, "the number of all the experts' outputs");
  if (const Operand choices = inputs[kChoices]) {
    require_indices(*choices.info, "the choices");
    if (x.shape.has_rank() &&
        !compatible(choices->shape, Shape(std::span(x.shape.begin(), x.shape.end() - 1)))) {
      invalid("choices of {} aren't one for each row of {}", to_string(choices->shape),
              to_string(x.shape));
    }
  } else if (op.experts > 1) {
    invalid("{} experts need choices", op.experts);
  }
  return sizes;
}

int64_t chosen_expert(const op::PackedFullyConnected& op, int64_t choice) {
  if (choice < 0 || choice >= op.experts) {
    fail(ErrorKind::InvalidInput, "expert {} is chosen, of {}", choice, op.experts);
  }
  return choice;
}

const Traits kPackedFullyConnectedTraits{
    .inputs = {data("x"), data("weights"), optional(data("scales")), optional(data("zero points")),
               optional(data("bias")), optional(data("choices"))},
    .category = Category::Product,
    .rounds_freely = true,
    .operations = packed_operations,
};

Outputs outputs_of(const op::PackedFullyConnected& op, const Call& call) {
  const PackedSizes sizes = sizes_of(op, call.inputs);
  Shape shape = call[kX].shape;
  if (shape.has_rank()) shape[-1] = sizes.outputs;
  return {{DataType::Float32, shape}};
}

}  // namespace dunnock::ops
