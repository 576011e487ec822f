#pragma once

// A TFLite model as the operator mapping sees it. Nothing here depends on FlatBuffers, so a LiteRT
// delegate can fill it in from an interpreter, as the reader does from a file. The view may refer
// to its source's memory. The mapping checks every index in it.

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/arithmetic.hpp"
#include "core/errors.hpp"
#include "dunnock/operators.hpp"
#include "graph/packed_weights.hpp"

namespace dunnock::tflite {

enum class Contents {
  Numbers,
  Complex,   ///< Held as floats, with an innermost axis of 2 added to the shapes.
  Resource,  ///< The handle of a variable.
};

struct TensorEntry {
  std::string_view name{};
  /// With kDynamic where the source allows any size. Narrow integers are widened to 8 bits.
  TensorInfo info{};
  /// The shape for the source's default inputs.
  Shape default_shape{};
  Contents contents = Contents::Numbers;
  /// Whether it is state, which recurrent operators update.
  bool is_variable = false;
  /// For a constant: gives its dense elements. Only called if they are needed.
  std::function<Tensor()> load{};
  /// For a constant matrix that layers on floats are to take packed.
  std::function<ir::BlockedMatrix()> load_blocks{};
  /// Why no operator can take it, if none can.
  std::string refusal{};
};

/// These have the format's numbers.
enum class Activation { None, Relu, ReluMinus1To1, Relu6, Tanh, SignBit };
enum class Combiner { Sum, Mean, RootOfSquares };
enum class WindowFunction { None, Add, Multiply, Minimum, Maximum, All, Any };
enum class Generator { Default, Philox, Threefry };
enum class Projection { Unknown, Sparse, Dense };

/// The value with this number, which is refused unless it is from 0 to `last`.
template <typename Enum>
Enum numbered(int number, Enum last, std::string_view what) {
  if (number < 0 || number > static_cast<int>(last)) unsupported("{} {} is unknown", what, number);
  return static_cast<Enum>(number);
}

/// How StableHLO's gather and scatter relate an operand, a tensor of its windows, and their starts.
struct WindowAxes {
  /// The axes of the tensor of windows that run within a window.
  std::vector<int64_t> kept{};
  /// The operand's axes that a window lacks.
  std::vector<int64_t> collapsed{};
  /// The operand's axis for each coordinate of a start.
  std::vector<int64_t> indexed{};
  /// The axis of the starts along which their coordinates lie.
  int64_t of_starts = 0;
};

/// The options of every builtin operator. Each reads its own few.
struct Attributes {
  /// Fused into the operator's output.
  Activation activation = Activation::None;

  op::Window window{.padding = op::Padding::Same};
  /// A pool's or a slice's size, RESHAPE's shape or SQUEEZE's axes.
  std::vector<int64_t> dimensions{};
  int axis = 0;
  int batch_axis = 0;  ///< For GATHER, the number of batch dimensions.
  /// The outputs of a split, a block's side, SVDF's rank, a radius or a number of bits.
  int64_t count = 0;
  bool keep_dimensions = false;

  bool asymmetric_inputs = false;  ///< For float inputs with quantised weights.
  bool shuffled_weights = false;
  op::MatMul matmul{};

  float alpha = 0;
  float beta = 0;
  float bias = 0;
  bool approximate = false;
  bool align_corners = false;
  bool half_pixel = false;
  bool repeat_edge = false;  ///< MIRROR_PAD's symmetric mode.
  op::StridedSlice slice{};
  op::CumulativeSum cumulative_sum{};
  Combiner combiner = Combiner::Sum;
  WindowFunction window_function = WindowFunction::None;
  WindowAxes window_axes{};
  /// STABLEHLO_PAD's gaps between elements, or STABLEHLO_REDUCE_WINDOW's steps between them.
  std::vector<int64_t> spacing{};
  Generator generator = Generator::Default;
  Projection projection = Projection::Unknown;
  /// BUCKETIZE's boundaries, or FAKE_QUANT's least and greatest values.
  std::vector<float> bounds{};
  bool narrow_range = false;
  uint64_t seed = 0;

  Activation cell_activation = Activation::None;
  float cell_clip = 0;
  float projection_clip = 0;
  bool time_major = false;
  bool merge_outputs = false;
  bool basic_cell = false;
  bool diagonal_weights = false;

  /// Then and else; a loop's condition and body; or the one subgraph that is called.
  int first_subgraph = 0;
  int second_subgraph = 0;
  std::vector<int> cases{};  ///< STABLEHLO_CASE's subgraphs.
  std::string variable{};    ///< VAR_HANDLE's container and name.

  /// The entries of all its lists, and the letters of its text.
  [[nodiscard]] size_t length() const;
};

/// The index of an optional input that is left out.
inline constexpr int kAbsent = -1;

struct NodeEntry {
  /// As builtin_name gives it, or a custom operator's own.
  std::string name{};
  bool is_custom = false;
  int version = 1;
  /// Indices into the subgraph's tensors.
  std::vector<int> inputs{};
  std::vector<int> outputs{};
  std::vector<int> intermediates{};
  Attributes attributes{};
  std::span<const std::byte> custom_options{};
  /// Why its options can't be honoured, if they can't.
  std::string refusal{};
  /// The name for what it is lowered to. The default is its first output's.
  std::string layer{};
};

struct SubgraphView {
  std::vector<TensorEntry> tensors{};
  std::vector<NodeEntry> nodes{};
  std::vector<int> inputs{};
  std::vector<int> outputs{};
};

struct Alias {
  std::string_view name{};
  int tensor = 0;
};

struct SignatureEntry {
  std::string_view name{};
  int subgraph = 0;
  std::vector<Alias> inputs{};
  std::vector<Alias> outputs{};
};

struct ModelView {
  std::vector<SubgraphView> subgraphs{};
  std::vector<SignatureEntry> signatures{};
  /// The TFLITE_METADATA buffer, unverified.
  std::span<const std::byte> metadata{};
  /// Whether a faulty node is refused, as an unsupported one is, and doesn't fail the whole model.
  bool tolerates_faults = false;
  std::string_view description{};
  /// All the entries of metadata, by name.
  std::vector<std::pair<std::string_view, std::span<const std::byte>>> entries{};
};

/// Such as "CONV_2D".
std::string builtin_name(int code);
/// Refuses a version of an operator that may have options which aren't in Attributes.
void require_known_version(std::string_view builtin, int version);

/// The usable form of a tensor's stated quantisation, which is none for types and scales that
/// LiteRT's kernels ignore. Throws if it doesn't fit the tensor.
Quantization usable_quantization(DataType type, const Shape& shape, std::vector<float> scales,
                                 std::span<const int64_t> zero_points, int axis);

}  // namespace dunnock::tflite
