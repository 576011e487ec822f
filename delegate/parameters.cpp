// LiteRT's parameter structs (builtin_op_data.h), each as far as its last field that matters.
// LiteRT only ever adds fields at the end, and gives the operator a new version when it does.

#include "parameters.hpp"

#include <algorithm>
#include <array>

#include "core/errors.hpp"

namespace dunnock::delegate {
namespace {

using tflite::Activation;
using tflite::Attributes;
using tflite::numbered;

/// Whether the second of two choices is made, where 0 says that the options are missing.
bool is_second(int value, std::string_view what) {
  if (value == 0) unsupported("it has no {}", what);
  return numbered(value - 1, true, what);
}

Activation activation_of(int value) { return numbered(value, Activation::SignBit, "activation"); }

/// In a release from before a field's time, whatever follows the struct takes its place. So a node
/// that seems to set the field, but is of an earlier version, is safe only with LiteRT.
void require_version(bool is_set, int version, int first, std::string_view what) {
  if (is_set && version < first) unsupported("{} needs version {}, not {}", what, first, version);
}

struct Strides {
  int padding, across, down;

  void read(Attributes& to) const {
    to.window.padding = is_second(padding, "padding") ? op::Padding::Explicit : op::Padding::Same;
    to.window.strides = {down, across};
  }
};

struct Fused {
  int activation;

  void read(Attributes& to) const { to.activation = activation_of(activation); }
};

struct Dilations {
  int across, down;

  void read(Attributes& to) const { to.window.dilations = {down, across}; }
};

struct Convolution {
  Strides strides;
  Fused fused;
  Dilations dilations;

  void read(Attributes& to) const {
    strides.read(to);
    fused.read(to);
    dilations.read(to);
  }
};

struct Depthwise {
  Strides strides;
  int multiplier;
  Fused fused;
  Dilations dilations;

  void read(Attributes& to) const { Convolution{strides, fused, dilations}.read(to); }
};

struct Convolution3d {
  Strides strides;
  int depth_stride;
  Dilations dilations;
  int depth_dilation;
  Fused fused;

  void read(Attributes& to) const {
    Convolution{strides, fused, dilations}.read(to);
    to.window.strides.insert(to.window.strides.begin(), depth_stride);
    to.window.dilations.insert(to.window.dilations.begin(), depth_dilation);
  }
};

struct TransposedConvolution {
  Strides strides;
  Fused fused;

  void read(Attributes& to, int version) const {
    require_version(fused.activation != 0, version, 4, "an activation");
    strides.read(to);
    fused.read(to);
  }
};

struct Pool {
  Strides strides;
  int width, height;
  Fused fused;

  void read(Attributes& to) const {
    strides.read(to);
    fused.read(to);
    to.dimensions = {height, width};
  }
};

struct FullyConnected {
  Fused fused;
  int weights_format;
  bool keep_dimensions, asymmetric_inputs;

  void read(Attributes& to, int version) const {
    if (version >= 15) unsupported("from version 15 on it may have its own quantisation rule");
    fused.read(to);
    to.shuffled_weights = numbered(weights_format, true, "weights format");
    to.keep_dimensions = keep_dimensions;
    to.asymmetric_inputs = asymmetric_inputs;
  }
};

struct MatMul {
  bool transpose_left, transpose_right, asymmetric_inputs;

  void read(Attributes& to) const {
    to.matmul = {transpose_left, transpose_right};
    to.asymmetric_inputs = asymmetric_inputs;
  }
};

struct Rnn {
  int activation;
  bool asymmetric_inputs;

  void read(Attributes& to) const {
    to.cell_activation = activation_of(activation);
    to.asymmetric_inputs = asymmetric_inputs;
  }
};

struct Svdf {
  int rank;
  Rnn cell;

  void read(Attributes& to) const {
    to.count = rank;
    cell.read(to);
  }
};

struct SequenceRnn {
  bool time_major;
  Rnn cell;

  void read(Attributes& to) const {
    to.time_major = time_major;
    cell.read(to);
  }
};

struct BidirectionalRnn {
  bool time_major;
  int activation;
  bool merge_outputs, asymmetric_inputs;

  void read(Attributes& to) const {
    SequenceRnn{time_major, {activation, asymmetric_inputs}}.read(to);
    to.merge_outputs = merge_outputs;
  }
};

struct LstmCell {
  int activation;
  float cell_clip, projection_clip;

  void read(Attributes& to, bool asymmetric_inputs) const {
    Rnn{activation, asymmetric_inputs}.read(to);
    to.cell_clip = cell_clip;
    to.projection_clip = projection_clip;
  }
};

struct Lstm {
  LstmCell cell;
  int kernel;
  bool asymmetric_inputs;

  void read(Attributes& to) const {
    cell.read(to, asymmetric_inputs);
    to.basic_cell = numbered(kernel, true, "kernel type");
  }
};

struct SequenceLstm {
  LstmCell cell;
  bool time_major, asymmetric_inputs;
  uint8_t diagonal;

  void read(Attributes& to, int version) const {
    require_version(diagonal != 0, version, 4, "a diagonal matrix");
    cell.read(to, asymmetric_inputs);
    to.time_major = time_major;
    to.diagonal_weights = diagonal != 0;
  }
};

struct BidirectionalLstm {
  LstmCell cell;
  bool merge_outputs, time_major, asymmetric_inputs;

  void read(Attributes& to) const {
    cell.read(to, asymmetric_inputs);
    to.merge_outputs = merge_outputs;
    to.time_major = time_major;
  }
};

struct LocalResponse {
  int radius;
  float bias, alpha, beta;

  void read(Attributes& to) const {
    to.count = radius;
    to.bias = bias;
    to.alpha = alpha;
    to.beta = beta;
  }
};

struct FakeQuantization {
  float low, high;
  int bits;
  bool narrow_range;

  void read(Attributes& to) const {
    to.bounds = {low, high};
    to.count = bits;
    to.narrow_range = narrow_range;
  }
};

struct Buckets {
  int count;
  const float* boundaries;

  void read(Attributes& to) const { to.bounds.assign(boundaries, boundaries + count); }
};

struct Dimensions {
  std::array<int, 8> values;
  int count;

  void read(Attributes& to) const {
    to.dimensions.assign(values.begin(), values.begin() + numbered(count, 8, "a length of"));
  }
};

struct StridedSlice {
  uint32_t begin, end, ellipsis, new_axis, shrink_axis;
  uint8_t end_is_length;

  void read(Attributes& to, int version) const {
    require_version(end_is_length != 0, version, 8, "an offset");
    to.slice = {begin, end, ellipsis, new_axis, shrink_axis, end_is_length != 0};
  }
};

struct Concatenation {
  int axis;
  Fused fused;

  void read(Attributes& to) const {
    to.axis = axis;
    fused.read(to);
  }
};

struct CumulativeSum {
  bool exclusive, reverse;

  void read(Attributes& to) const { to.cumulative_sum = {exclusive, reverse}; }
};

struct MirrorPad {
  int mode;

  void read(Attributes& to) const { to.repeat_edge = is_second(mode, "mode"); }
};

struct SparseLookup {
  int combiner;

  void read(Attributes& to) const {
    to.combiner = numbered(combiner, tflite::Combiner::RootOfSquares, "combiner");
  }
};

struct ReduceWindow {
  int function;

  void read(Attributes& to) const {
    to.window_function = numbered(function, tflite::WindowFunction::Any, "function");
  }
};

/// A struct whose fields are all of one type, and are these attributes as they stand.
template <typename Field, auto... kAttributes>
struct Plain {
  std::array<Field, sizeof...(kAttributes)> fields;

  void read(Attributes& to) const {
    [[maybe_unused]] const Field* next = fields.data();
    ((to.*kAttributes = *next++), ...);
  }
};
using Reduce = Plain<bool, &Attributes::keep_dimensions>;
using Resize = Plain<bool, &Attributes::align_corners, &Attributes::half_pixel>;
using Count = Plain<int, &Attributes::count>;
using Stack = Plain<int, &Attributes::count, &Attributes::axis>;
using TwoAxes = Plain<int, &Attributes::axis, &Attributes::batch_axis>;
/// These only repeat their tensors' types, or ask for checks that are always made.
using Redundant = Plain<int>;

template <typename Struct>
void read(const void* parameters, int version, Attributes& to) {
  const Struct& from = *static_cast<const Struct*>(parameters);
  if constexpr (requires { from.read(to); }) {
    from.read(to);
  } else {
    from.read(to, version);
  }
}

struct Reader {
  std::string_view builtin;
  void (*read)(const void* parameters, int version, Attributes& to);
};

constexpr Reader kReaders[] = {
    {"ADD", read<Fused>},
    {"ARG_MAX", read<Redundant>},
    {"ARG_MIN", read<Redundant>},
    {"AVERAGE_POOL_2D", read<Pool>},
    {"BATCH_MATMUL", read<MatMul>},
    {"BIDIRECTIONAL_SEQUENCE_LSTM", read<BidirectionalLstm>},
    {"BIDIRECTIONAL_SEQUENCE_RNN", read<BidirectionalRnn>},
    {"BUCKETIZE", read<Buckets>},
    {"CAST", read<Redundant>},
    {"CONCATENATION", read<Concatenation>},
    {"CONV_2D", read<Convolution>},
    {"CONV_3D", read<Convolution3d>},
    {"CONV_3D_TRANSPOSE", read<Convolution3d>},
    {"CUMSUM", read<CumulativeSum>},
    {"DEPTHWISE_CONV_2D", read<Depthwise>},
    {"DEPTH_TO_SPACE", read<Count>},
    {"DIV", read<Fused>},
    {"EMBEDDING_LOOKUP_SPARSE", read<SparseLookup>},
    {"FAKE_QUANT", read<FakeQuantization>},
    {"FULLY_CONNECTED", read<FullyConnected>},
    {"GATHER", read<TwoAxes>},
    {"GELU", read<Plain<bool, &Attributes::approximate>>},
    {"L2_NORMALIZATION", read<Fused>},
    {"L2_POOL_2D", read<Pool>},
    {"LEAKY_RELU", read<Plain<float, &Attributes::alpha>>},
    {"LOCAL_RESPONSE_NORMALIZATION", read<LocalResponse>},
    {"LSTM", read<Lstm>},
    {"MAX_POOL_2D", read<Pool>},
    {"MEAN", read<Reduce>},
    {"MIRROR_PAD", read<MirrorPad>},
    {"MUL", read<Fused>},
    {"ONE_HOT", read<Plain<int, &Attributes::axis>>},
    {"PACK", read<Stack>},
    {"REDUCE_ALL", read<Reduce>},
    {"REDUCE_ANY", read<Reduce>},
    {"REDUCE_MAX", read<Reduce>},
    {"REDUCE_MIN", read<Reduce>},
    {"REDUCE_PROD", read<Reduce>},
    {"REDUCE_WINDOW", read<ReduceWindow>},
    {"RESHAPE", read<Dimensions>},
    {"RESIZE_BILINEAR", read<Resize>},
    {"RESIZE_NEAREST_NEIGHBOR", read<Resize>},
    {"REVERSE_SEQUENCE", read<TwoAxes>},
    {"RNN", read<Rnn>},
    {"SHAPE", read<Redundant>},
    {"SOFTMAX", read<Plain<float, &Attributes::beta>>},
    {"SPACE_TO_DEPTH", read<Count>},
    {"SPARSE_TO_DENSE", read<Redundant>},
    {"SPLIT", read<Count>},
    {"SPLIT_V", read<Count>},
    {"SQUEEZE", read<Dimensions>},
    {"STRIDED_SLICE", read<StridedSlice>},
    {"SUB", read<Fused>},
    {"SUM", read<Reduce>},
    {"SVDF", read<Svdf>},
    {"TRANSPOSE_CONV", read<TransposedConvolution>},
    {"UNIDIRECTIONAL_SEQUENCE_LSTM", read<SequenceLstm>},
    {"UNIDIRECTIONAL_SEQUENCE_RNN", read<SequenceRnn>},
    {"UNIQUE", read<Redundant>},
    {"UNPACK", read<Stack>},
};

constexpr std::string_view kCalls = "LiteRT runs its subgraphs, which are delegated on their own";
constexpr std::string_view kResources = "LiteRT holds resource variables";
constexpr std::string_view kRandom = "LiteRT has its own sequence of random numbers";

constexpr std::pair<std::string_view, std::string_view> kKeptByLiteRt[] = {
    {"IF", kCalls},
    {"WHILE", kCalls},
    {"CALL_ONCE", kCalls},
    {"STABLEHLO_COMPOSITE", kCalls},
    {"VAR_HANDLE", kResources},
    {"READ_VARIABLE", kResources},
    {"ASSIGN_VARIABLE", kResources},
    {"RANDOM_UNIFORM", kRandom},
    {"RANDOM_STANDARD_NORMAL", kRandom},
    {"MULTINOMIAL", kRandom},
};

}  // namespace

Attributes read_parameters(std::string_view builtin, int version, const void* parameters) {
  for (const auto& [name, reason] : kKeptByLiteRt) {
    if (name == builtin) unsupported("{}", reason);
  }
  // A scatter tells what it computes by the operator in its subgraph, so that must stay as it is.
  if (builtin.starts_with("STABLEHLO")) unsupported("LiteRT runs StableHLO's operators itself");
  tflite::require_known_version(builtin, version);
  const Reader* reader = std::ranges::find(kReaders, builtin, &Reader::builtin);
  Attributes attributes;
  if (reader == std::end(kReaders)) {
    if (parameters != nullptr) unsupported("it has options that aren't known");
  } else if (parameters == nullptr) {
    unsupported("its options are missing");
  } else {
    reader->read(parameters, version, attributes);
  }
  return attributes;
}

}  // namespace dunnock::delegate
