#include <algorithm>
#include <cmath>

#include "backends/opencl/fused_layer.hpp"
#include "backends/opencl/product_form.hpp"
#include "core/elements.hpp"
#include "ops/conversion.hpp"
#include "ops/packed.hpp"
#include "ops/strides.hpp"

namespace dunnock::opencl {
namespace {

using Format = Weights::Format;

/// Writes kernels/product.cl's definitions.
class ProductWriter {
 public:
  explicit ProductWriter(const FusedLayer& layer)
      : layer_(layer),
        weights_(layer.weights),
        matmul_(layer.node.as<op::MatMul>()),
        packed_(layer.node.as<op::PackedFullyConnected>()),
        form_(form_of(layer.subgraph, layer.node, weights_, layer.input(0).shape)),
        has_bytes_(weights_ != nullptr && weights_->format == Format::Bytes),
        x_(layer.array_of((layer.prologue != nullptr ? *layer.prologue : layer.node).inputs[0])) {
    measure();
  }

  void write() {
    const Tiling tiling = choose_tiling();
    const bool has_halves = layer_.subgraph.engine->fp16 && weights_ != nullptr &&
                            layer_.device().limits().has_half_arithmetic &&
                            weights_->matrix.element == DeviceType::Half &&
                            x_.element == DeviceType::Half && layer_.prologue == nullptr;
    const bool is_float = layer_.is_float() && !has_bytes_;
    const bool has_fours = weights_ != nullptr ? outputs_ % 4 == 0 : size_.groups == 1 || matmul_;
    KernelSource source(is_float ? "float" : "int", has_fours && !is_column_ ? layer_.width() : 1);
    word_ = has_halves ? "half" : is_float ? "float" : "int";
    source.define("WORD", word_);
    source.define("HALVES", has_halves ? 1 : 0);
    source.define("TIMES_PLUS(x, w, sum)", has_bytes_ ? "dots_plus(x, w, sum)"
                                           : is_float ? "mad((WORD4)(x), w, sum)"
                                                      : "multiply_add_int4((int4)(x), w, sum)");
    const int64_t blocks = define_tiling(source, tiling);
    define_places(source);
    define_rows(source, tiling);
    weights_ != nullptr ? define_packed(source, tiling) : define_plain(source);
    define_product_finish(layer_, source, figures_);
    layer_.add(source.launch(
        "product",
        text("product_{}x{}_in_{}x{}x{}{}{}{}", tiling.rows, 4 * tiling.columns, tiling.down,
             tiling.across, tiling.slices, tiling.stage > 0 ? "_staged" : "",
             tiling.uses_image ? "_image" : "",
             has_halves                                                                ? "_halves"
             : has_bytes_ && layer_.device().limits().dot_product != DotProduct::Plain ? "_dot"
                                                                                       : ""),
        blocks * tiling.group_size(), tiling.group_size()));
  }

 private:
  void measure() {
    const Shape& x = layer_.input(0).shape;
    const Shape& right = layer_.input(1).shape;
    const Shape& result = layer_.result().shape;
    if (matmul_ != nullptr) {
      stack_rank_ = std::max({x.rank() - 2, right.rank() - 2, 0});
      is_column_ = right.rank() == 1;
      size_.pixels = x.rank() == 1 ? 1 : x[matmul_->transpose_left ? -1 : -2];
      size_.groups = product(result, 0, stack_rank_);
      inputs_ = x[matmul_->transpose_left ? -2 : -1];
      outputs_ = is_column_ ? 1 : right[matmul_->transpose_right ? -2 : -1];
    } else {
      size_.pixels = product(result, 0, result.rank() - 1);
      size_.groups = packed_ != nullptr    ? 1
                     : weights_ != nullptr ? weights_->groups
                                           : groups_of(layer_.node);
      size_.taps = packed_ != nullptr ? 1 : product(right, 1, right.rank() - 1);
      inputs_ = packed_ != nullptr ? x[-1] : right[-1];
      outputs_ = right[0] / groups_of(layer_.node);
    }
    size_.words = has_bytes_ ? divide_up(inputs_, 4) : inputs_;
    size_.fours = divide_up(outputs_, 4);
    // A size to divide by is never 0.
    if (inputs_ == 0) size_.taps = 0;
  }

  [[nodiscard]] Tiling choose_tiling() const {
    const DeviceLimits& limits = layer_.device().limits();
    const std::vector<Tiling> tilings = tilings_for(layer_.device());
    const auto fit = [&](size_t index) {
      Tiling tiling = tilings[index];
      if (form_.has_choices && tiling.rows * tiling.down > 1) tiling = {1, 1, tiling.across};
      tiling.uses_image &= weights_ != nullptr && weights_->elements / 4 <= limits.image_pixels;
      return fitted(tiling, limits, layer_.largest_group);
    };
    if (layer_.choice > 0) return fit((layer_.choice - 1) % tilings.size());
    // With a rank unknown, the form is new.
    const auto found = layer_.subgraph.tilings.find(form_);
    if (found == layer_.subgraph.tilings.end()) return fit(0);
    const std::vector<int>& built = found->second;
    layer_.dispatch.variants = static_cast<int>(built.size());
    if (layer_.variant >= 0) return fit(built[layer_.variant]);
    return fit(std::ranges::min(
        built, {}, [&](int index) { return cycles_of(form_, size_, fit(index), limits); }));
  }

  /// Gives the number of work-groups.
  int64_t define_tiling(KernelSource& source, const Tiling& tiling) const {
    const int64_t row_blocks = divide_up(size_.pixels, tiling.rows * tiling.down);
    const int64_t column_blocks = divide_up(size_.fours, tiling.columns * tiling.across);
    source.ask_for_registers(tiling.registers(form_));
    source.define("ROWS", tiling.rows);
    source.define("COLUMNS", tiling.columns);
    source.define("ACROSS", tiling.across);
    source.define("DOWN", tiling.down);
    source.define("SLICES", tiling.slices);
    source.define("STAGE", tiling.stage);
    source.define("BUFFERS", tiling.buffers);
    source.define("TURNS", tiling.turns);
    source.define("ROUND_CELLS", tiling.round_cells(layer_.device().limits().local_bytes));
    source.define("ROW_BLOCKS", source.size(row_blocks));
    source.define("COLUMN_BLOCKS", source.size(column_blocks));
    return row_blocks * column_blocks * size_.groups;
  }

  [[nodiscard]] bool has_siblings() const {
    return weights_ != nullptr && weights_->nodes.size() > 1;
  }

  void define_places(KernelSource& source) const {
    source.define("STEP", form_.step);
    source.define("PIXELS", source.integer(size_.pixels));
    source.define("WORDS", source.size(size_.words));
    source.define("OUTPUTS", source.integer(outputs_));
    source.define("PADDED_OUTPUTS", source.integer(4 * size_.fours));
    source.define("TAPS",
                  form_.axes == 0 && weights_ != nullptr ? "1" : source.integer(size_.taps));
    source.define("IS_WINDOWED", form_.axes > 0 ? 1 : 0);
    if (form_.axes > 0)
      define_geometry(source, geometry_of(layer_), form_.axes, form_.is_transposed);
    const bool is_stack = matmul_ != nullptr || has_siblings();
    const int64_t apart = has_siblings() ? sibling_stride(layer_.result().shape.element_count())
                                         : size_.pixels * outputs_;
    source.define("RESULT_ROW_STRIDE",
                  source.integer(is_stack ? outputs_ : size_.groups * outputs_));
    source.define("RESULT_GROUP_STRIDE", source.integer(packed_ != nullptr ? 0
                                                        : is_stack         ? apart
                                                                           : outputs_));
    if (!form_.has_choices) return source.define("GROUP_OF(matrix, row)", "matrix");
    const std::string choice = load_index(layer_, source, ops::packed_input::kChoices, "row");
    const std::string experts = source.integer(packed_->experts);
    source.define("GROUP_OF(matrix, row)", text("checked_expert({}, {}, {})", choice, experts,
                                                fault_arguments(layer_, source)));
  }

  /// Where the matrix of one of a MatMul's operands starts.
  std::string matrix_start(KernelSource& source, size_t input) const {
    const Shape& shape = layer_.input(input).shape;
    const Shape stack(std::span(shape.begin(), std::max(shape.rank() - 2, 0)));
    const ops::Strides strides = ops::broadcast_strides(stack, stack_rank_);
    std::vector<IndexAxis> axes(stack_rank_);
    for (int axis = 0; axis < stack_rank_; ++axis) {
      axes[axis] = {layer_.result().shape[axis],
                    strides[axis] * product(shape, stack.rank(), shape.rank())};
    }
    return strided_index(source, "group", axes);
  }

  /// Defines ROW_START, and gives how far apart a row's inputs are.
  std::string define_row_start(KernelSource& source) const {
    const int64_t channels = layer_.input(0).shape[-1];
    if (matmul_ != nullptr) {
      const std::string start = matrix_start(source, 0);
      source.define("ROW_START(pixel)",
                    text("({} + (pixel) * {})", start,
                         source.integer(matmul_->transpose_left ? 1 : inputs_)));
      return matmul_->transpose_left ? "PIXELS" : "1";
    }
    if (layer_.prologue != nullptr && layer_.prologue->as<op::Transpose>() != nullptr) {
      const Shape& x = layer_.input(0).shape;
      const int64_t plane = product(x, 1, x.rank() - 1);
      const std::string size = source.size(plane);
      source.define("ROW_START(pixel)", text("((pixel) + quotient(pixel, {}) * {})", size,
                                             source.integer((channels - 1) * plane)));
      return size + ".x";
    }
    const std::string row_stride = source.integer(channels);
    source.define("ROW_START(pixel)",
                  text("((pixel) * {} + group * {})", row_stride,
                       source.integer(packed_ != nullptr || has_siblings() ? 0 : inputs_)));
    return "1";
  }

  void define_rows(KernelSource& source, const Tiling& tiling) {
    if (form_.depthwise_taps > 0) return define_depthwise_rows(source);
    const std::string apart = define_row_start(source);
    if (has_bytes_) return define_byte_rows(source, apart);
    source.define("PADDING(word)", "(WORD)(0)");
    const std::string index = text("(start) + (word) * {}", apart);
    std::string load;
    if (form_.normalizes && tiling.stage > 0) {
      const auto& norm = *layer_.prologue->as<op::LayerNormalization>();
      source.define("EPSILON", source.real(norm.epsilon));
      source.define("SUBTRACTS_MEAN", norm.subtract_mean ? 1 : 0);
    } else if (form_.normalizes) {
      x_ = normalize_rows(layer_);
    }
    if (packed_ != nullptr && packed_->quantize_input) {
      load = form_.rounds_as_it_loads && tiling.stage == 0
                 ? rounded_inputs(source, "start", "word")
                 : source.load(round_all_inputs(), form_.step, index);
    } else if (word_ == "half") {
      load = text("AT(half, STEP, {}, {})", source.pointer(x_), index);
    } else {
      load = source.load(x_, form_.step, index);
    }
    if (is_quantized(layer_.input(0))) {
      load = text("({} - {})", load, source.integer(ops::encoding_of(layer_.input(0)).zero_point));
    }
    if (layer_.prologue != nullptr && layer_.prologue->as<op::Binary>() != nullptr) {
      const Value gate = layer_.prologue->inputs[1];
      load +=
          " * " + source.load(layer_.array_of(gate), form_.step,
                              broadcast_index(layer_, source, gate, layer_.node.inputs[0], index));
    }
    source.define("X_WORDS(start, word)", text("({})", load));
  }

  void define_depthwise_rows(KernelSource& source) const {
    const ir::Graph& graph = layer_.subgraph.graph;
    const ir::Node& node = *layer_.prologue;
    const Shape& x = layer_.shapes.info(node.inputs[0]).shape;
    const Shape& window = layer_.shapes.info(node.inputs[1]).shape;
    define_geometry(source, ops::geometry_of(*node.as<op::Convolution>(), x, window), 2, false);
    source.include("depthwise_input");
    source.define("WINDOW_SIDE", window[1]);
    source.define("ROW_START(pixel)", "(pixel)");
    source.define("PADDING(word)", "0.0f");
    std::string arguments = source.pointer(x_) + ", ";
    arguments += source.pointer(layer_.subgraph.weights.at(weights_->depthwise[0]).matrix) + ", ";
    arguments += optional_load(
        source, node.input(2) == Value::None ? nullptr : &layer_.array_of(node.inputs[2]),
        DeviceType::Float, 4, "word", "(float4)(0)");
    const auto* clamp = graph.nodes[weights_->depthwise.back()].as<op::Unary>();
    const std::string low = source.real(clamp != nullptr ? clamp->alpha : -INFINITY);
    source.define("X_WORDS(start, word)",
                  text("clamped_four(depthwise_four({}, start, word, WORDS.x, GEOMETRY), {}, {})",
                       arguments, low, source.real(clamp != nullptr ? clamp->beta : INFINITY)));
  }

  std::string rounded_inputs(KernelSource& source, std::string_view start,
                             std::string_view first) const {
    source.define("ROUNDED_X(p, i)", load_from(x_.element, form_.step, "p", "i"));
    source.include("packed");
    const std::string pointer = source.pointer(x_);
    return text("rounded_inputs({}, {}, {}, {})", pointer, start, first, source.integer(inputs_));
  }

  [[nodiscard]] Array round_all_inputs() const {
    Array rounded = layer_.scratch(DeviceType::Float, size_.pixels * inputs_);
    KernelSource source("float", form_.step);
    source.define("STEP", form_.step);
    const std::string first =
        text("const int first = modulo(item * STEP, {})", source.size(inputs_));
    const std::string value = rounded_inputs(source, "item * STEP - first", "first");
    source.define("BODY", text("{}; {}", first, source.store(rounded, "item * STEP", value)));
    launch_items(layer_, source, "map", "round_inputs", size_.pixels * inputs_ / form_.step);
    return rounded;
  }

  void define_byte_rows(KernelSource& source, const std::string& apart) {
    source.define("DOT_PRODUCT", static_cast<int>(layer_.device().limits().dot_product));
    source.include("bytes");
    int zero_point = 0;
    if (layer_.is_float()) {
      const auto kind = layer_.node.as<op::FullyConnected>()->dynamic_quantization;
      Array figures;
      std::tie(x_, figures) = quantize_rows(layer_, kind);
      figures_ = text("AT(float, 2, {}, 2 * row)", source.pointer(figures));
    } else {
      zero_point = ops::encoding_of(layer_.input(0)).zero_point;
    }
    constexpr uint32_t kEachByte = 0x01010101;
    const uint32_t flip = x_.element == DeviceType::UChar ? 0x80 : 0;
    const std::string flips = source.integer(int64_t{flip} * kEachByte);
    const std::string padding = source.integer(int64_t{(zero_point & 0xFF) ^ flip} * kEachByte);
    const std::string pointer = source.pointer(x_);
    if (inputs_ % 4 == 0) {
      source.define("PADDING(word)", padding);
      return source.define(
          "X_WORDS(start, word)",
          text("(AT(int, STEP, {}, ((start) >> 2) + (word)) ^ {})", pointer, flips));
    }
    const std::string left = text("{} - 4 * (word)", source.integer(inputs_));
    source.define("PADDING(word)", text("first_bytes({}, {})", padding, left));
    source.define("X_WORDS(start, word)",
                  text("word_of_bytes({0}, (start) + 4 * (word) * {1}, {1}, {2}, {3})", pointer,
                       apart, left, flips));
  }

  /// Four neighbouring elements of the packed matrix.
  std::string load_packed(KernelSource& source, const Tiling& tiling,
                          const std::string& index) const {
    const DeviceType element = weights_->matrix.element;
    if (!tiling.uses_image) {
      return word_ == "half" ? text("AT(half, 4, {}, {})", source.pointer(weights_->matrix), index)
                             : source.load(weights_->matrix, 4, index);
    }
    constexpr std::array<cl_channel_type, 7> kChannels{
        CL_FLOAT,        CL_HALF_FLOAT,     CL_SIGNED_INT8, CL_UNSIGNED_INT8,
        CL_SIGNED_INT16, CL_UNSIGNED_INT16, CL_SIGNED_INT32};
    const std::string image = source.image(layer_.device().image_of(
        weights_->matrix.constant, kChannels.at(static_cast<size_t>(element)),
        weights_->elements / 4));
    const bool is_real = element <= DeviceType::Half;
    const bool is_signed = element == DeviceType::Int || element == DeviceType::Short;
    return text("convert_{}4(read_image{}({}, ({}) >> 2))", is_real ? word_ : "int",
                is_real     ? "f"
                : is_signed ? "i"
                            : "ui",
                image, index);
  }

  void define_packed(KernelSource& source, const Tiling& tiling) const {
    const std::string pitch = source.integer(weights_->groups * weights_->padded_outputs);
    const auto in_row = [&](std::string_view row) {
      return text("({}) * {} + group * PADDED_OUTPUTS + (column)", row, pitch);
    };
    if (weights_->format != Format::Codes) {
      const std::string words = load_packed(source, tiling, in_row("k"));
      const bool is_bfloat = weights_->matrix.element == DeviceType::UShort;
      source.define("W(k, column)", is_bfloat ? text("as_float4({} << 16)", words) : words);
      if (!weights_->zeros.constant) return;
      return source.define("WEIGHT_ZEROS(column)", source.load(weights_->zeros, 4, in_row("0")));
    }
    source.include("packed");
    const std::string codes = load_packed(source, tiling, in_row("(k) >> 2"));
    const std::string entry =
        in_row(text("quotient((k) >> 2, {})", source.size(weights_->block / 4)));
    const std::string zeros =
        weights_->zeros.constant
            ? text("convert_float4({})", source.load(weights_->zeros, 4, entry))
            : text("(float4)({})", 1 << (packed_->bits - 1));
    source.define("W(k, column)", text("weights_of_codes({}, k, {}, {}, {})", codes, packed_->bits,
                                       zeros, source.load(weights_->scales, 4, entry)));
  }

  /// For weights that come with the run, as they lie.
  void define_plain(KernelSource& source) const {
    const bool is_by_rows = matmul_ != nullptr && !matmul_->transpose_right && !is_column_;
    const int64_t depth = size_.taps * inputs_;
    const std::string start = matmul_ != nullptr
                                  ? matrix_start(source, 1)
                                  : text("group * {}", source.integer(outputs_ * depth));
    if (is_by_rows && layer_.has_fours(layer_.node.inputs[1])) {
      define_input(layer_, source, "RIGHT", 1, 4);
      return source.define("W(k, column)", text("RIGHT({} + (k) * OUTPUTS + (column))", start));
    }
    define_input(layer_, source, "RIGHT", 1, 1);
    const std::string row_stride = source.integer(is_by_rows ? outputs_ : 1);
    source.define(
        "W(k, column)",
        text("SPREAD({0}, RIGHT, {1} + (k) * {2} + (column) * {3}, {3}, OUTPUTS - (column))", word_,
             start, row_stride, source.integer(is_by_rows ? 1 : depth)));
  }

  const FusedLayer& layer_;
  const Weights* weights_;
  const op::MatMul* matmul_;
  const op::PackedFullyConnected* packed_;
  ProductForm form_;
  bool has_bytes_;
  Array x_;
  ProductSize size_;
  /// In each group, and the former in each tap.
  int64_t inputs_ = 0;
  int64_t outputs_ = 0;
  int stack_rank_ = 0;
  /// Whether a MatMul's right operand is a vector.
  bool is_column_ = false;
  std::string_view word_;
  std::string figures_;
};

}  // namespace

void write_product(const FusedLayer& layer) { ProductWriter(layer).write(); }

bool is_prologue(const Subgraph& subgraph, const Specialization& shapes, int product,
                 const ir::Node& before) {
  const ir::Node& node = subgraph.graph.nodes[product];
  const auto found = subgraph.weights.find(product);
  if (node.as<op::Convolution>() == nullptr || found == subgraph.weights.end() ||
      found->second.groups > 1) {
    return false;
  }
  const Shape& x = shapes.info(node.inputs[0]).shape;
  if (before.as<op::Transpose>() != nullptr) {
    // So few channels are loaded one at a time anyway, and may as well lie in planes.
    if (x[-1] >= 4 || before.input(1) == Value::None) return false;
    const std::vector<int64_t> order = read_integers(*shapes.values(before.inputs[1]));
    for (int axis = 0; axis < x.rank(); ++axis) {
      if (order[axis] != (axis == 0 ? 0 : axis + 1 < x.rank() ? axis + 1 : 1)) return false;
    }
    return true;
  }
  // A gate for each channel, as in squeeze-and-excite. It costs more arithmetic here than apart.
  const auto* binary = before.as<op::Binary>();
  if (binary == nullptr || binary->kind != op::BinaryKind::Multiply ||
      found->second.format != Format::Reals || !subgraph.engine->device.profile().is_large) {
    return false;
  }
  const Shape& gate = shapes.info(before.inputs[1]).shape;
  return found->second.taps == 1 && shapes.info(before.inputs[0]).shape == x && gate.rank() > 0 &&
         gate[-1] == x[-1] && subgraph.edges.fusible_producer(before.inputs[0]) == ir::kNoNode &&
         gate != x;
}

}  // namespace dunnock::opencl
