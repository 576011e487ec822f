// Copies each kind of options table into the one Attributes struct.

#include "formats/tflite/source.hpp"

namespace dunnock::tflite {
namespace {

Activation activation_of(int value) { return numbered(value, Activation::SignBit, "activation"); }

/// For a choice of two that later versions of the format may add to.
bool flag_of(int value, std::string_view what) { return numbered(value, true, what); }

template <typename Table>
void read_window(const Table& table, Attributes& to) {
  to.window.padding =
      flag_of(table.padding(), "padding") ? op::Padding::Explicit : op::Padding::Same;
  to.window.strides = {table.stride_h(), table.stride_w()};
  if constexpr (requires { table.dilation_h(); }) {
    to.window.dilations = {table.dilation_h(), table.dilation_w()};
  }
  to.activation = activation_of(table.activation());
}

template <typename Table>
void read_cell(const Table& table, Attributes& to) {
  to.cell_activation = activation_of(table.activation());
  to.asymmetric_inputs = table.asymmetric_inputs();
  if constexpr (requires { table.time_major(); }) to.time_major = table.time_major();
  if constexpr (requires { table.merge_outputs(); }) to.merge_outputs = table.merge_outputs();
  if constexpr (requires { table.cell_clip(); }) {
    to.cell_clip = table.cell_clip();
    to.projection_clip = table.projection_clip();
  }
}

/// Converts to whichever table the options' type says that it is.
struct AnyTable {
  const void* table;

  template <typename Table>
  [[nodiscard]] const Table& as() const {
    return *static_cast<const Table*>(table);
  }
};

void read_layer_options(schema::Options type, AnyTable any, Attributes& to) {
  using schema::Options;
  switch (type) {
    case Options::Convolution: return read_window(any.as<schema::Convolution>(), to);
    case Options::Depthwise: return read_window(any.as<schema::Depthwise>(), to);
    case Options::TransposedConvolution:
      return read_window(any.as<schema::TransposedConvolution>(), to);
    case Options::Convolution3d: {
      const auto& table = any.as<schema::Convolution3d>();
      read_window(table, to);
      to.window.strides.insert(to.window.strides.begin(), table.stride_d());
      to.window.dilations.insert(to.window.dilations.begin(), table.dilation_d());
      return;
    }
    case Options::Pool: {
      const auto& table = any.as<schema::Pool>();
      to.dimensions = {table.height(), table.width()};
      return read_window(table, to);
    }
    case Options::FullyConnected: {
      const auto& table = any.as<schema::FullyConnected>();
      if (length_of(table.quantization_rule()) > 0) unsupported("it has its own quantisation rule");
      to.activation = activation_of(table.activation());
      to.shuffled_weights = flag_of(table.weights_format(), "weights format");
      to.keep_dimensions = table.keep_dimensions();
      to.asymmetric_inputs = table.asymmetric_inputs();
      return;
    }
    case Options::MatMul: {
      const auto& table = any.as<schema::MatMul>();
      to.matmul = {table.transpose_left(), table.transpose_right()};
      to.asymmetric_inputs = table.asymmetric_inputs();
      return;
    }
    case Options::Svdf:
      to.count = any.as<schema::Svdf>().rank();
      return read_cell(any.as<schema::Svdf>(), to);
    case Options::Rnn: return read_cell(any.as<schema::Rnn>(), to);
    case Options::SequenceRnn: return read_cell(any.as<schema::SequenceRnn>(), to);
    case Options::BidirectionalRnn: return read_cell(any.as<schema::BidirectionalRnn>(), to);
    case Options::Lstm:
      to.basic_cell = flag_of(any.as<schema::Lstm>().basic(), "kernel type");
      return read_cell(any.as<schema::Lstm>(), to);
    case Options::SequenceLstm:
      to.diagonal_weights = any.as<schema::SequenceLstm>().diagonal();
      return read_cell(any.as<schema::SequenceLstm>(), to);
    case Options::BidirectionalLstm: return read_cell(any.as<schema::BidirectionalLstm>(), to);
    default: return;
  }
}

void read_arithmetic_options(schema::Options type, AnyTable any, Attributes& to) {
  using schema::Options;
  switch (type) {
    case Options::Add:
    case Options::Subtract:
    case Options::Multiply:
    case Options::Divide:
    case Options::Normalization:
      to.activation = activation_of(any.as<schema::Activation>().activation());
      return;
    case Options::Softmax: to.beta = any.as<schema::Real>().value(); return;
    case Options::LeakyRelu: to.alpha = any.as<schema::Real>().value(); return;
    case Options::Gelu: to.approximate = any.as<schema::Byte>().value() != 0; return;
    case Options::Reduce: to.keep_dimensions = any.as<schema::Byte>().value() != 0; return;
    case Options::Bucketize: to.bounds = copy_of<float>(any.as<schema::Reals>().values()); return;
    case Options::Projection:
      to.projection = numbered(any.as<schema::Byte>().value(), Projection::Dense, "projection");
      return;
    case Options::Combiner:
      to.combiner = numbered(any.as<schema::Byte>().value(), Combiner::RootOfSquares, "combiner");
      return;
    case Options::LocalResponse: {
      const auto& table = any.as<schema::LocalResponse>();
      to.count = table.radius();
      to.bias = table.bias();
      to.alpha = table.alpha();
      to.beta = table.beta();
      return;
    }
    case Options::FakeQuantization: {
      const auto& table = any.as<schema::FakeQuantization>();
      to.bounds = {table.low(), table.high()};
      to.count = table.bits();
      to.narrow_range = table.narrow_range();
      return;
    }
    case Options::CumulativeSum: {
      const auto& table = any.as<schema::CumulativeSum>();
      to.cumulative_sum = {table.exclusive(), table.reverse()};
      return;
    }
    case Options::Random: {
      const auto& table = any.as<schema::Random>();
      to.seed = static_cast<uint64_t>(table.first_seed()) * 0x9E3779B97F4A7C15U +
                static_cast<uint64_t>(table.second_seed());
      return;
    }
    default: return;
  }
}

void read_movement_options(schema::Options type, AnyTable any, Attributes& to) {
  using schema::Options;
  switch (type) {
    case Options::Concatenation:
      to.axis = any.as<schema::Concatenation>().axis();
      to.activation = activation_of(any.as<schema::Concatenation>().activation());
      return;
    case Options::Bilinear:
      to.align_corners = any.as<schema::Bilinear>().align_corners();
      to.half_pixel = any.as<schema::Bilinear>().half_pixel();
      return;
    case Options::Nearest:
      to.align_corners = any.as<schema::Nearest>().align_corners();
      to.half_pixel = any.as<schema::Nearest>().half_pixel();
      return;
    case Options::Reshape:
    case Options::Squeeze:
      to.dimensions = copy_of<int64_t>(any.as<schema::Integers>().values());
      return;
    case Options::SpaceToDepth:
    case Options::DepthToSpace:
    case Options::Split:
    case Options::SplitBySizes: to.count = any.as<schema::Integer>().value(); return;
    case Options::OneHot: to.axis = any.as<schema::Integer>().value(); return;
    case Options::Gather:
      to.axis = any.as<schema::Gather>().axis();
      to.batch_axis = any.as<schema::Gather>().batch_dimensions();
      return;
    case Options::ReverseSequence:
      to.axis = any.as<schema::ReverseSequence>().axis();
      to.batch_axis = any.as<schema::ReverseSequence>().batch_axis();
      return;
    case Options::Pack:
    case Options::Unpack:
      to.count = any.as<schema::Stack>().count();
      to.axis = any.as<schema::Stack>().axis();
      return;
    case Options::MirrorPad:
      to.repeat_edge = flag_of(any.as<schema::Byte>().value(), "mode");
      return;
    case Options::StridedSlice: {
      const auto& table = any.as<schema::StridedSlice>();
      const auto mask = [](int32_t bits) { return static_cast<uint32_t>(bits); };
      to.slice = {mask(table.begin_mask()),       mask(table.end_mask()),
                  mask(table.ellipsis_mask()),    mask(table.new_axis_mask()),
                  mask(table.shrink_axis_mask()), table.end_is_length()};
      return;
    }
    default: return;
  }
}

void read_control_options(schema::Options type, AnyTable any, Attributes& to) {
  using schema::Options;
  if (type == Options::If || type == Options::While || type == Options::CallOnce) {
    to.first_subgraph = any.as<schema::Subgraphs>().first();
    to.second_subgraph = any.as<schema::Subgraphs>().second();
  } else if (type == Options::Handle) {
    const auto& table = any.as<schema::Handle>();
    const std::string_view container = text_of(table.container());
    to.variable = text("{}{}{}", container, container.empty() ? "" : "/", text_of(table.name()));
  }
}

template <typename Table>
const Table& required(const Table* table) {
  if (table == nullptr) unsupported("its options are missing");
  return *table;
}

template <typename Table>
WindowAxes window_axes_of(const Table& table) {
  return {copy_of<int64_t>(table.kept()), copy_of<int64_t>(table.collapsed()),
          copy_of<int64_t>(table.indexed()), table.of_starts()};
}

void read_reduced_windows(const schema::ReducedWindows& table, Attributes& to) {
  to.dimensions = copy_of<int64_t>(table.sizes());
  to.spacing = copy_of<int64_t>(table.steps());
  to.window = {copy_of<int64_t>(table.strides()), copy_of<int64_t>(table.dilations())};
  for (bool is_before = true; const int64_t pad : copy_of<int64_t>(table.pads())) {
    (is_before ? to.window.pads_before : to.window.pads_after).push_back(pad);
    is_before = !is_before;
  }
  to.first_subgraph = table.subgraph();
}

/// The format's second union, which has StableHLO's tables.
void read_more_options(const schema::Operator& op, schema::Builtin builtin, Attributes& to) {
  using schema::Builtin;
  switch (builtin) {
    case Builtin::REDUCE_WINDOW:
      to.window_function = numbered(required(op.more_options_as_ReduceWindow()).value(),
                                    WindowFunction::Any, "function");
      return;
    case Builtin::STABLEHLO_COMPOSITE:
      to.first_subgraph = required(op.more_options_as_Composite()).decomposition();
      return;
    case Builtin::STABLEHLO_CASE:
      to.cases = copy_of<int>(required(op.more_options_as_Cases()).values());
      return;
    case Builtin::STABLEHLO_RNG_BIT_GENERATOR:
      if (const auto* table = op.more_options_as_Generator()) {
        to.generator = numbered(table->value(), Generator::Threefry, "algorithm");
      }
      return;
    case Builtin::STABLEHLO_GATHER:
      to.window_axes = window_axes_of(required(op.more_options_as_StartedWindows()));
      to.dimensions = copy_of<int64_t>(op.more_options_as_StartedWindows()->sizes());
      return;
    case Builtin::STABLEHLO_SCATTER:
      to.window_axes = window_axes_of(required(op.more_options_as_UpdatedWindows()));
      to.first_subgraph = op.more_options_as_UpdatedWindows()->subgraph();
      return;
    case Builtin::STABLEHLO_PAD: {
      const auto& table = required(op.more_options_as_Spread());
      to.window.pads_before = copy_of<int64_t>(table.before());
      to.window.pads_after = copy_of<int64_t>(table.after());
      to.spacing = copy_of<int64_t>(table.gaps());
      return;
    }
    case Builtin::STABLEHLO_REDUCE_WINDOW:
      return read_reduced_windows(required(op.more_options_as_ReducedWindows()), to);
    default: return;
  }
}

/// The one kind of table that an operator reads. LiteRT takes any other as none at all.
schema::Options table_of(schema::Builtin builtin) {
  using schema::Builtin;
  using schema::Options;
  switch (builtin) {
    case Builtin::CONV_2D: return Options::Convolution;
    case Builtin::DEPTHWISE_CONV_2D: return Options::Depthwise;
    case Builtin::TRANSPOSE_CONV: return Options::TransposedConvolution;
    case Builtin::CONV_3D:
    case Builtin::CONV_3D_TRANSPOSE: return Options::Convolution3d;
    case Builtin::AVERAGE_POOL_2D:
    case Builtin::MAX_POOL_2D:
    case Builtin::L2_POOL_2D: return Options::Pool;
    case Builtin::FULLY_CONNECTED: return Options::FullyConnected;
    case Builtin::BATCH_MATMUL: return Options::MatMul;
    case Builtin::SVDF: return Options::Svdf;
    case Builtin::RNN: return Options::Rnn;
    case Builtin::UNIDIRECTIONAL_SEQUENCE_RNN: return Options::SequenceRnn;
    case Builtin::BIDIRECTIONAL_SEQUENCE_RNN: return Options::BidirectionalRnn;
    case Builtin::LSTM: return Options::Lstm;
    case Builtin::UNIDIRECTIONAL_SEQUENCE_LSTM: return Options::SequenceLstm;
    case Builtin::BIDIRECTIONAL_SEQUENCE_LSTM: return Options::BidirectionalLstm;
    case Builtin::ADD: return Options::Add;
    case Builtin::SUB: return Options::Subtract;
    case Builtin::MUL: return Options::Multiply;
    case Builtin::DIV: return Options::Divide;
    case Builtin::L2_NORMALIZATION: return Options::Normalization;
    case Builtin::SOFTMAX: return Options::Softmax;
    case Builtin::LEAKY_RELU: return Options::LeakyRelu;
    case Builtin::GELU: return Options::Gelu;
    case Builtin::MEAN:
    case Builtin::SUM:
    case Builtin::REDUCE_MAX:
    case Builtin::REDUCE_MIN:
    case Builtin::REDUCE_PROD:
    case Builtin::REDUCE_ANY:
    case Builtin::REDUCE_ALL: return Options::Reduce;
    case Builtin::LSH_PROJECTION: return Options::Projection;
    case Builtin::BUCKETIZE: return Options::Bucketize;
    case Builtin::EMBEDDING_LOOKUP_SPARSE: return Options::Combiner;
    case Builtin::LOCAL_RESPONSE_NORMALIZATION: return Options::LocalResponse;
    case Builtin::FAKE_QUANT: return Options::FakeQuantization;
    case Builtin::CUMSUM: return Options::CumulativeSum;
    case Builtin::RANDOM_UNIFORM:
    case Builtin::RANDOM_STANDARD_NORMAL:
    case Builtin::MULTINOMIAL: return Options::Random;
    case Builtin::CONCATENATION: return Options::Concatenation;
    case Builtin::RESIZE_BILINEAR: return Options::Bilinear;
    case Builtin::RESIZE_NEAREST_NEIGHBOR: return Options::Nearest;
    case Builtin::RESHAPE: return Options::Reshape;
    case Builtin::SQUEEZE: return Options::Squeeze;
    case Builtin::SPACE_TO_DEPTH: return Options::SpaceToDepth;
    case Builtin::DEPTH_TO_SPACE: return Options::DepthToSpace;
    case Builtin::SPLIT: return Options::Split;
    case Builtin::SPLIT_V: return Options::SplitBySizes;
    case Builtin::ONE_HOT: return Options::OneHot;
    case Builtin::GATHER: return Options::Gather;
    case Builtin::REVERSE_SEQUENCE: return Options::ReverseSequence;
    case Builtin::PACK: return Options::Pack;
    case Builtin::UNPACK: return Options::Unpack;
    case Builtin::MIRROR_PAD: return Options::MirrorPad;
    case Builtin::STRIDED_SLICE: return Options::StridedSlice;
    case Builtin::IF: return Options::If;
    case Builtin::WHILE: return Options::While;
    case Builtin::CALL_ONCE: return Options::CallOnce;
    case Builtin::VAR_HANDLE: return Options::Handle;
    default: return Options::NONE;
  }
}

}  // namespace

void read_options(const schema::Operator& op, schema::Builtin builtin, int version,
                  NodeEntry& node) {
  Attributes& to = node.attributes;
  try {
    require_known_version(node.name, version);
    if (op.options() != nullptr && op.options_type() == table_of(builtin)) {
      for (const auto read : {read_layer_options, read_arithmetic_options, read_movement_options,
                              read_control_options}) {
        read(op.options_type(), {op.options()}, to);
      }
    }
    read_more_options(op, builtin, to);
  } catch (const Error& error) {
    node.refusal = error.what();
  }
}

}  // namespace dunnock::tflite
