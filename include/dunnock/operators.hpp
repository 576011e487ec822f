#pragma once

// The graph's operators. Each struct holds an operator's attributes, and its comment gives the
// inputs in order, where `?` marks an optional one. Spatial operators are channels-last:
// [batch, spatial..., channels]. Negative axes count from the end. Inputs that hold sizes, axes or
// indices are int32 or int64. Later releases may add operators, kinds, and fields at the end of a
// struct, so name the fields that you set.

#include <cstddef>
#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "dunnock/tensor.hpp"

namespace dunnock {

/// A tensor in a graph under construction. None stands for an optional input that is left out.
enum class Value : std::int32_t { None = -1 };

namespace op {

// Elementwise

enum class UnaryKind {
  Abs,
  Negate,
  Sign,
  Floor,
  Ceil,
  Round,  ///< Ties to even.
  Square,
  Sqrt,
  Rsqrt,
  Reciprocal,
  Exp,
  Log,
  Erf,
  Sin,
  Cos,
  Tan,
  Asin,
  Acos,
  Atan,
  Sinh,
  Cosh,
  Tanh,
  Asinh,
  Acosh,
  Atanh,
  Clamp,      ///< min(max(x, alpha), beta). ReLU is 0 to infinity.
  LeakyRelu,  ///< x < 0 ? alpha * x : x
  Elu,        ///< x < 0 ? alpha * (exp(x) - 1) : x
  Sigmoid,
  HardSigmoid,  ///< clamp(alpha * x + beta, 0, 1)
  HardSwish,    ///< x * clamp(x / 6 + 0.5, 0, 1)
  Silu,         ///< x * sigmoid(x)
  Gelu,
  GeluTanh,
  Softplus,
  Not,  ///< Logical for bool, bitwise for integers.
};

/// (x)
struct Unary {
  UnaryKind kind = UnaryKind::Abs;
  float alpha = 0;
  float beta = 0;
};

enum class BinaryKind {
  Add,
  Subtract,
  Multiply,
  Divide,  ///< Integers truncate.
  FloorDivide,
  FloorModulo,  ///< Has the divisor's sign.
  Remainder,    ///< Has the dividend's sign.
  Power,
  Minimum,
  Maximum,
  SquaredDifference,
  Prelu,  ///< left < 0 ? left * right : left
  Atan2,
  And,  ///< And, Or and Xor are logical for bool, bitwise for integers.
  Or,
  Xor,
  ShiftLeft,
  ShiftRight,
};

/// (left, right), of one type, broadcast as in NumPy.
struct Binary {
  BinaryKind kind = BinaryKind::Add;
};

enum class CompareKind { Equal, NotEqual, Less, LessEqual, Greater, GreaterEqual };

/// (left, right), of one type, broadcast. Gives bool. Quantised operands compare by real value.
struct Compare {
  CompareKind kind = CompareKind::Equal;
};

/// (condition, if_true, if_false), broadcast.
struct Select {};

/// (x). Converts stored values, and ignores quantisation. Floats truncate and saturate to
/// integers, with NaN as 0; integers wrap.
struct Cast {
  DataType type = DataType::Float32;
};

/// (x). The same bytes as another type, with the result's quantisation if one is given. A narrower
/// type adds an innermost axis, and a wider one removes it.
struct Bitcast {
  DataType type = DataType::Float32;
};

enum class Rounding { TiesToEven, TiesAway };

/// (x), float32 or quantised. Gives the result's type and quantisation.
struct Quantize {
  Rounding rounding = Rounding::TiesToEven;
};

/// (x), quantised. Gives float32.
struct Dequantize {};

// Windows and products

enum class Padding {
  Explicit,
  Same,       ///< Gives ceil(input / stride) outputs, with any odd padding at the end.
  SameLower,  ///< The same, with any odd padding at the start.
};

/// How a window moves over one to three spatial axes. Each list has an entry for each axis, or is
/// empty, which means strides and dilations of 1 and pads of 0.
struct Window {
  std::vector<std::int64_t> strides{};
  std::vector<std::int64_t> dilations{};
  Padding padding = Padding::Explicit;
  std::vector<std::int64_t> pads_before{};
  std::vector<std::int64_t> pads_after{};
};

/// How a product of float32 inputs and quantised 8-bit weights quantises those inputs as it runs.
/// A row is one vector of a FullyConnected, or one image of a Convolution.
enum class DynamicQuantization { None, RowSymmetric, RowAsymmetric, TensorAsymmetric };

/// (x, weights [outputs, window..., channels / groups], bias?). A depthwise convolution has as
/// many groups as channels. A quantised one has an int32 bias (or int64, for int16 inputs), whose
/// scale is taken to be the input's times the weights'.
struct Convolution {
  Window window{};
  std::int64_t groups = 1;
  DynamicQuantization dynamic_quantization = DynamicQuantization::None;
};

/// (x, weights [outputs, window..., channels / groups], bias?, spatial output sizes?). Input i and
/// tap k add to output i * stride + k * dilation - pad_before. Padding::Same gives input * stride
/// outputs unless the sizes are given, and crops what is over, if anything, from both ends.
struct TransposedConvolution {
  Window window{};
  std::int64_t groups = 1;
  std::vector<std::int64_t> output_padding{};  ///< Added at the end of each axis.
};

/// (x [..., inputs], weights [outputs, inputs], bias?), with types as for Convolution.
struct FullyConnected {
  DynamicQuantization dynamic_quantization = DynamicQuantization::None;
};

/// (float32 x [..., inputs], weights, scales?, zero points?, float32 bias?, choices?). A
/// FullyConnected whose weights stay as narrow as they are stored. Without scales they are
/// [outputs, inputs], of float16, bfloat16 or float32. With scales [outputs, blocks] of those
/// types, they are uint8 [outputs, blocks, bytes], and hold unsigned codes, the earlier in the
/// lower bits. A weight is then (code - zero point) * scale, and the last block may end in codes
/// that are unused. Zero points are [outputs, blocks], of uint8 or float32, and by default 2^(bits
/// - 1).
struct PackedFullyConnected {
  /// In a code: 2, 4 or 8. A block has a multiple of 8 codes.
  int bits = 4;
  /// Whether each 32 inputs are first rounded to whole multiples of their largest magnitude over
  /// 127. It needs blocks of a multiple of 32 codes.
  bool quantize_input = false;
  /// The weights, scales, zero points and bias are those of so many layers, one after another.
  /// The choices, of x's shape less its last axis, say which layer each row of x meets.
  std::int64_t experts = 1;
};

/// (left, right), as NumPy's matmul. The flags swap an operand's last two axes first.
struct MatMul {
  bool transpose_left = false;
  bool transpose_right = false;
};

enum class PoolKind { Max, Average };

/// (x)
struct Pool {
  PoolKind kind = PoolKind::Max;
  std::vector<std::int64_t> size{};
  Window window{};
  /// Keeps a last window that overhangs, unless it would start past the input.
  bool ceil_mode = false;
  /// Whether padding, though never overhang, counts in an average's divisor.
  bool count_padding = false;
  /// Rounding::TiesAway divides the sum of the stored integers, and keeps the input's quantisation.
  Rounding rounding = Rounding::TiesToEven;
  /// Adds an int64 output: where each maximum is in its image, as a row-major spatial index.
  bool indices = false;
  /// Keeps a first window that overhangs by less than a stride, which is otherwise an error.
  bool keep_first = false;
};

enum class Interpolation { Nearest, Linear, Cubic };

/// Where output index i lies in the input.
enum class Coordinates {
  HalfPixel,           ///< (i + 0.5) / scale - 0.5
  HalfPixelSymmetric,  ///< The same, centred where input * scale isn't whole.
  HalfPixelOrZero,     ///< The same as HalfPixel, but 0 if there is one output.
  HalfPixelUnshifted,  ///< (i + 0.5) / scale
  AlignCorners,        ///< i * (input - 1) / (output - 1)
  Asymmetric,          ///< i / scale
  Region,              ///< As AlignCorners, within the given region.
};

enum class NearestRounding { HalfDown, HalfUp, Floor, Ceil };

/// (x, sizes?, float32 scales?, float32 region?), each with an entry for each of `axes`; the region
/// has all starts, then all ends, as fractions. Without sizes, they are floor(input * scale);
/// without scales, those are size / input.
struct Resize {
  std::vector<int> axes{};
  Interpolation interpolation = Interpolation::Nearest;
  Coordinates coordinates = Coordinates::HalfPixel;
  NearestRounding rounding = NearestRounding::HalfDown;
  float cubic_coefficient = -0.75F;
  bool exclude_outside = false;
  bool antialias = false;
  float extrapolation = 0;  ///< The value outside the input, for Coordinates::Region.
};

enum class GridPadding { Zeros, Border, Reflection };

/// (x, grid [batch, output spatial..., spatial axes]). The grid runs from -1 to 1, and names the
/// innermost spatial axis first.
struct GridSample {
  Interpolation interpolation = Interpolation::Linear;
  GridPadding padding = GridPadding::Zeros;
  bool align_corners = false;
};

/// (x, regions [count, 4] as x1 y1 x2 y2, batch indices [count]). Gives
/// [count, height, width, channels].
struct RoiAlign {
  PoolKind kind = PoolKind::Average;
  std::int64_t height = 1;
  std::int64_t width = 1;
  std::int64_t samples = 0;  ///< Along each side of a bin; 0 follows the bin's size.
  float scale = 1;
  bool half_pixel = true;
};

// Attention

/// (x [batch, tokens, heads, size], cosines, sines), all float32. The tables are [batch or 1,
/// tokens, rotated], for the first `rotated` elements of each head. Those are in pairs (a, b), and
/// become a * cosine - b * sine and b * cosine + a * sine, each with its own entries of the tables.
struct Rotary {
  /// Whether a pair is two neighbours. Otherwise it has one element from each half.
  bool interleaved = false;
  /// So many of the last heads stay as they are.
  std::int64_t kept_heads = 0;
};

/// (queries [batch, tokens, heads, size], keys? [batch, keys, key heads, size], values? [batch,
/// keys, key heads, value size], mask?, past keys?, past values?, offsets? [batch], lengths?
/// [batch], total?, sinks? [heads]). Gives float32 [batch, tokens, heads, value size]: for each
/// query, the values weighted by the softmax of its scores with the keys that it sees. Neighbouring
/// heads share a key head. The mask broadcasts to [batch, heads, tokens, all keys]: float32 is
/// added to the scores, and bool is false where a key is hidden. Keys from a sequence's length on
/// are hidden. A sink is one more score, whose value is zero. Query i is at position offset + i
/// among the keys, and the default offset is 0. With past keys and values, [batch, key heads, past,
/// size] of float32 or float16, it attends to two more outputs of that type and layout: the past,
/// padded with zeros to `total` if that is more, with the new keys or values written from the
/// offset on. The defaults are then an offset of `past`, a total of past + keys, and a length of
/// offset + keys.
struct Attention {
  /// The factor of a score. 0 stands for 1 / sqrt(size).
  float scale = 0;
  /// If positive, a score s becomes cap * tanh(s / cap), before the mask is added.
  float cap = 0;
  /// A query sees keys from so many positions before its own to so many after it, where a negative
  /// number is no bound. Causal attention has an `after` of 0.
  std::int64_t before = -1;
  std::int64_t after = -1;
  /// If positive, the keys and values are left out. They are the first input's last heads: so many
  /// of keys, and then so many of values.
  std::int64_t packed_key_heads = 0;
  /// Whether the keys and values are [batch, key heads, keys, size].
  bool keys_by_head = false;
  /// Whether a query whose scores are all hidden or -infinity gives zeros. Otherwise it gives
  /// NaN, unless there are no keys at all.
  bool zero_if_blind = true;
};

// Along axes

/// For bool, Max is "any" and Min is "all".
enum class ReduceKind { Sum, Mean, Max, Min, Product };

/// (x, axes?). Axes may repeat. Without that input, every axis is reduced.
struct Reduce {
  ReduceKind kind = ReduceKind::Sum;
  bool keep_dimensions = false;
  bool empty_axes_mean_all = false;  ///< Otherwise an empty list reduces nothing.
};

/// (x). Gives the int64 index of the largest or smallest element.
struct ArgReduce {
  int axis = -1;
  bool largest = true;
  bool keep_dimensions = false;
  bool last_of_equals = false;
};

/// (x, axis)
struct CumulativeSum {
  bool exclusive = false;
  bool reverse = false;
};

/// (x, count). Gives sorted values and their int64 indices. Of equals, the earlier comes first.
struct TopK {
  int axis = -1;
  bool largest = true;
};

/// (x). The softmax of beta * x, or its logarithm.
struct Softmax {
  int axis = -1;
  float beta = 1;
  bool logarithm = false;
};

/// (x, scale?, bias?). Normalises over the axes from `axis` on; scale and bias broadcast to x.
/// Without `subtract_mean` it is RMS normalisation.
struct LayerNormalization {
  int axis = -1;
  float epsilon = 1e-5F;
  bool subtract_mean = true;
};

/// (x). x / (bias + alpha * sum of squares over channels c - before to c + after) ^ beta.
struct LocalResponseNormalization {
  std::int64_t before = 0;
  std::int64_t after = 0;
  float bias = 1;
  float alpha = 1;
  float beta = 0.5F;
};

/// (x [..., 1 or 2], length?). The discrete Fourier transform along `axis`, which is cut or padded
/// with zeros to the length. The last axis holds real and imaginary parts, and is 2 in the result.
struct Fourier {
  int axis = -2;
  bool inverse = false;
  bool one_sided = false;  ///< Keeps the first length / 2 + 1 frequencies.
};

/// (x [..., n, n])
struct Determinant {};

// Shapes and movement. These keep their input's type and quantisation.

/// (x). Gives its dimensions, as int64.
struct ShapeOf {};

/// (start, limit, step), scalars of one type.
struct Range {};

/// (x, shape). One dimension may be -1, for whatever is left.
struct Reshape {
  bool zero_keeps_dimension = false;  ///< Whether 0 stands for the input's dimension.
};

/// (x, axes?). Removes these axes, or else all, of size 1.
struct Squeeze {};

/// (x, axes). Inserts axes of size 1, numbered as in the result.
struct Unsqueeze {};

/// (x, permutation?). Result axis i is the input's axis permutation[i]. The default reverses them.
struct Transpose {};

/// (x, shape). Broadcasts x and the shape against each other.
struct Broadcast {};

/// (x, repeats)
struct Tile {};

/// (x, starts, ends, axes?, steps?). Negative positions count from the end, and all are clamped.
struct Slice {};

/// (x, begin, end, strides), as NumPy's indexing. Bit i of each mask speaks of entry i.
struct StridedSlice {
  std::uint32_t begin_mask = 0;
  std::uint32_t end_mask = 0;
  std::uint32_t ellipsis_mask = 0;
  std::uint32_t new_axis_mask = 0;
  std::uint32_t shrink_axis_mask = 0;
  bool end_is_length = false;
};

/// (x...), all of one type and quantisation.
struct Concatenate {
  int axis = 0;
};

/// (x, sizes?). Gives `count` outputs. One size may be -1, for whatever is left. Without sizes,
/// each has ceil(dimension / count), and the last what is left.
struct Split {
  int axis = 0;
  std::int64_t count = 1;
};

enum class PadMode { Constant, Edge, Reflect, Symmetric, Wrap };

/// (x, pads [rank, 2] as before and after, value?). A negative pad crops. The default value is a
/// real zero.
struct Pad {
  PadMode mode = PadMode::Constant;
};

/// (x, block [spatial axes], pads [spatial axes, 2])
struct SpaceToBatch {};

/// (x, block [spatial axes], crops [spatial axes, 2])
struct BatchToSpace {};

/// (x) of rank 4. The result's channels are ordered by block row, block column, then channel.
struct SpaceToDepth {
  std::int64_t block = 1;
};

/// (x) of rank 4. Undoes SpaceToDepth.
struct DepthToSpace {
  std::int64_t block = 1;
  bool channel_outermost = false;  ///< For input ordered by channel, block row, then block column.
};

// Indexing. A negative index counts from the end, and one out of range fails the run.

/// (x, indices)
struct Gather {
  int axis = 0;
  int batch_dimensions = 0;
};

/// (x, indices), of one rank.
struct GatherElements {
  int axis = 0;
};

/// (x, indices [..., coordinates])
struct GatherNd {
  int batch_dimensions = 0;
};

enum class ScatterKind { Replace, Add, Multiply, Max, Min };

/// (x, indices, updates), of one rank.
struct ScatterElements {
  int axis = 0;
  ScatterKind kind = ScatterKind::Replace;
};

/// (x, indices [..., coordinates], updates)
struct ScatterNd {
  ScatterKind kind = ScatterKind::Replace;
};

// Outputs sized by the data

/// (x). Gives the int64 coordinates of its non-zero elements, as [count, rank].
struct NonZero {};

/// (x). Gives the distinct slices along `axis`, then as int64: where each first is, which of them
/// each input slice is, and how often each occurs.
struct Unique {
  int axis = 0;
  bool sorted = false;  ///< Otherwise they are in order of first appearance.
};

/// (boxes [batch, boxes, 4], scores [batch, classes, boxes], most to a class?, overlap threshold?,
/// score threshold?, soft suppression sigma?). Gives int64 [count, 3] as batch, class and box,
/// then float32 [count], their scores.
struct NonMaxSuppression {
  bool centre_and_size = false;  ///< Otherwise a box is two opposite corners.
};

/// (box encodings [batch, anchors, 4+], scores [batch, anchors, classes (+ 1 for background)],
/// anchors [anchors, 4]), all float32. SSD's last step. Gives boxes as top, left, bottom and
/// right, classes, scores and a count.
struct DetectionPostProcess {
  std::int64_t classes = 1;
  std::int64_t max_detections = 10;
  std::int64_t max_classes_per_detection = 1;
  std::int64_t detections_per_class = 100;
  bool per_class_suppression = false;
  float score_threshold = 0;
  float overlap_threshold = 0.5F;
  float y_scale = 10;
  float x_scale = 10;
  float height_scale = 5;
  float width_scale = 5;
};

enum class Distribution { Uniform, Normal };

/// (shape, int64 counter). Gives float32 noise, uniform over [0, 1) or standard normal, that is a
/// function of the seed, the counter and the position.
struct Random {
  Distribution distribution = Distribution::Uniform;
  std::uint64_t seed = 0;
};

// Control flow and state. Builder has a function of its own for each.

/// (condition, arguments...). Runs the first of two bodies on the arguments if the condition
/// holds, and otherwise the second.
struct If {};

/// (most trips?, first condition?, carried..., scanned..., fixed...). The body takes (int64 trip,
/// carried..., a slice of each scanned input's first axis..., fixed...) and gives (whether to go
/// on, carried..., collected...). The loop gives (carried..., each collected value, stacked).
struct Loop {
  int carried = 0;
  int scanned = 0;
  bool reverse = false;  ///< Scans and stacks from the last index to the first.
};

/// (). Gives the present value of one of the session's variables.
struct ReadVariable {
  int variable = 0;
};

/// (value). Has no outputs.
struct WriteVariable {
  int variable = 0;
};

/// A named setting of a custom operator. Later releases may add alternatives.
struct Attribute {
  std::string name{};
  std::variant<std::int64_t, float, std::string, std::vector<std::int64_t>, std::vector<float>,
               std::vector<std::string>, Tensor>
      value{};
};

/// An operator that the engine doesn't define. See <dunnock/custom.hpp>.
struct Custom {
  std::string name{};
  /// TFLite's custom options, as the file has them.
  std::vector<std::byte> options{};
  /// ONNX's domain.
  std::string domain{};
  /// ONNX's attributes: each an integer, a float, a string, a list of one of those, or a tensor.
  std::vector<Attribute> attributes{};
};

}  // namespace op

using Operator = std::variant<
    op::Unary, op::Binary, op::Compare, op::Select, op::Cast, op::Bitcast, op::Quantize,
    op::Dequantize, op::Convolution, op::TransposedConvolution, op::FullyConnected, op::MatMul,
    op::Pool, op::Resize, op::GridSample, op::RoiAlign, op::Reduce, op::ArgReduce,
    op::CumulativeSum, op::TopK, op::Softmax, op::LayerNormalization,
    op::LocalResponseNormalization, op::Fourier, op::Determinant, op::ShapeOf, op::Range,
    op::Reshape, op::Squeeze, op::Unsqueeze, op::Transpose, op::Broadcast, op::Tile, op::Slice,
    op::StridedSlice, op::Concatenate, op::Split, op::Pad, op::SpaceToBatch, op::BatchToSpace,
    op::SpaceToDepth, op::DepthToSpace, op::Gather, op::GatherElements, op::GatherNd,
    op::ScatterElements, op::ScatterNd, op::NonZero, op::Unique, op::NonMaxSuppression,
    op::DetectionPostProcess, op::Random, op::If, op::Loop, op::ReadVariable, op::WriteVariable,
    op::Custom, op::PackedFullyConnected, op::Rotary, op::Attention>;

}  // namespace dunnock
