// LSTM, GRU and RNN.

#include "graph/recurrent.hpp"

#include <cmath>

#include "formats/onnx/families.hpp"

namespace dunnock::onnx {
namespace {

using op::UnaryKind;

constexpr int kMostHidden = 1 << 28;

/// An activation, and its parameters if it has any.
struct NamedActivation {
  std::string_view name;
  std::optional<float> alpha{};
  std::optional<float> beta{};
};

/// With their parameters' defaults. NaN stands for one that must be given.
constexpr NamedActivation kActivations[] = {{"affine", 1.0F, 0.0F},
                                            {"elu", 1.0F},
                                            {"hardsigmoid", 0.2F, 0.5F},
                                            {"hardswish"},
                                            {"leakyrelu", 0.01F},
                                            {"relu"},
                                            {"scaledtanh", NAN, NAN},
                                            {"sigmoid"},
                                            {"softplus"},
                                            {"softsign"},
                                            {"tanh"},
                                            {"thresholdedrelu", 1.0F}};

NamedActivation named(std::string_view name) {
  for (const NamedActivation& known : kActivations) {
    if (names_activation(name, known.name)) return known;
  }
  unsupported("activation \"{}\" isn't implemented", name);
}

/// What the three layers share. Their inputs are X, W, R, B, sequence_lens and the first states.
class Recurrence {
 public:
  Recurrence(SourceLayer& layer, int gates, const std::vector<NamedActivation>& activations)
      : layer_(layer),
        gates_(gates),
        quantized_(layer.op() == "com.microsoft.DynamicQuantizeLSTM"),
        batch_first_(layer.flag("layout")),
        direction_(layer.choice("direction", {"forward", "reverse", "bidirectional"})),
        input_(swapped(layer.input(0).with_rank(3))),
        size_(layer.has("hidden_size") ? layer.bounded("hidden_size", 0, 1, kMostHidden)
                                       : layer.input(2).fixed_size(quantized_ ? 1 : 2)) {
    if (size_ > kMostHidden) invalid("a hidden size of {} is too large", size_);
    layer.accept("output_sequence");  // Whether the first output may be left out.
    read_activations(activations);
  }

  [[nodiscard]] int directions() const { return direction_ == 2 ? 2 : 1; }

  [[nodiscard]] const NamedActivation& activation(int direction, size_t index) const {
    return activations_[direction * activations_per_direction_ + index];
  }

  [[nodiscard]] ir::Activations activations(int direction) const {
    return [this, direction](size_t index, Value x) -> Value {
      const auto& [name, alpha, beta] = activation(direction, index);
      return activated(layer_.term(x), name, alpha.value_or(0), beta.value_or(0));
    };
  }

  [[nodiscard]] Sequence sequence(int direction) const {
    return {input_,
            state(5, direction),
            layer_.optional_input(4),
            direction_ == 1 || direction == 1,
            layer_.real("clip", 0),
            quantized_ ? op::DynamicQuantization::TensorAsymmetric : op::DynamicQuantization::None};
  }

  [[nodiscard]] Term state(size_t index, int direction) const {
    if (!layer_.has_input(index)) return layer_.none();
    return layer_.input(index).with_rank(3).at(direction, batch_first_ ? 1 : 0);
  }

  /// The part of an input that belongs to one gate, out of `parts`.
  [[nodiscard]] Term part(size_t index, int direction, int gate, int parts) const {
    if (!layer_.has_input(index)) return layer_.none();
    const Term all = layer_.input(index);
    if (all.size(1) != kDynamic && all.size(1) != checked_multiply(parts, size_)) {
      invalid("input {} must have {} x {} rows, but is {}", index, parts, size_,
              to_string(all.info()));
    }
    return all.slice(1, gate * size_, (gate + 1) * size_).at(direction);
  }

  [[nodiscard]] Term input_bias(int direction, int gate) const {
    return part(3, direction, gate, 2 * gates_);
  }
  [[nodiscard]] Term recurrent_bias(int direction, int gate) const {
    return input_bias(direction, gates_ + gate);
  }

  [[nodiscard]] Gate gate(int direction, int gate) const {
    const Term bias = input_bias(direction, gate);
    return {weights(1, direction, gate), weights(2, direction, gate),
            bias ? bias + recurrent_bias(direction, gate) : bias};
  }

  /// Joins the directions' results as Y, Y_h and Y_c.
  void output(const std::vector<RecurrentOutputs>& results) const {
    const auto joined = [&](Value RecurrentOutputs::*member, int axis) {
      std::vector<Term> parts;
      parts.reserve(results.size());
      for (const RecurrentOutputs& result : results) parts.push_back(layer_.term(result.*member));
      return stack(parts, axis);
    };
    if (layer_.wants(0)) {
      const Term all = joined(&RecurrentOutputs::outputs, 1);
      layer_.output(batch_first_ ? all.transpose({2, 0, 1, 3}) : all);
    }
    if (layer_.wants(1)) layer_.output(1, swapped(joined(&RecurrentOutputs::hidden, 0)));
    if (layer_.wants(2)) layer_.output(2, swapped(joined(&RecurrentOutputs::cell, 0)));
  }

 private:
  [[nodiscard]] Term swapped(Term x) const { return batch_first_ ? x.transpose({1, 0, 2}) : x; }

  /// Only the activations that have parameters take them from the lists.
  void read_activations(const std::vector<NamedActivation>& defaults) {
    activations_per_direction_ = defaults.size();
    const std::vector<float> alphas = layer_.reals("activation_alpha");
    const std::vector<float> betas = layer_.reals("activation_beta");
    size_t next_alpha = 0;
    size_t next_beta = 0;
    for (const std::string_view name : layer_.strings("activations")) {
      NamedActivation& made = activations_.emplace_back(named(name));
      if (made.alpha && next_alpha < alphas.size()) made.alpha = alphas[next_alpha++];
      if (made.beta && next_beta < betas.size()) made.beta = betas[next_beta++];
      if (std::isnan(made.alpha.value_or(0)) || std::isnan(made.beta.value_or(0))) {
        invalid("activation \"{}\" needs its alpha and beta", name);
      }
    }
    if (activations_.empty()) {
      activations_ = defaults;
      activations_.insert(activations_.end(), defaults.begin(), defaults.end());
    }
    if (activations_.size() < directions() * defaults.size()) {
      invalid("it needs {} activations, but has {}", directions() * defaults.size(),
              activations_.size());
    }
  }

  [[nodiscard]] Term weights(size_t index, int direction, int gate) const {
    if (!quantized_) return part(index, direction, gate, gates_);
    // These are [directions, inputs, outputs], with a scale for each direction or each output.
    const Term stored = layer_.input(index).with_rank(3).at(direction).transpose({1, 0});
    const auto scales = layer_.input(6 + 2 * index).reals();
    const auto zero_points = layer_.input(7 + 2 * index).integers();
    if (!scales || !zero_points) unsupported("the weights' scales must be constants");
    const int64_t count = std::ssize(*scales) == directions() ? 1 : size_;
    if (zero_points->size() != scales->size() ||
        std::ssize(*scales) != directions() * (count == 1 ? 1 : gates_ * size_)) {
      invalid("{} scales and {} zero points don't suit the weights", scales->size(),
              zero_points->size());
    }
    Quantization quantization;
    const int64_t first = count == 1 ? direction : (direction * gates_ + gate) * size_;
    for (int64_t i = first; i < first + count; ++i) {
      quantization.scales.push_back(static_cast<float>((*scales)[i]));
      quantization.zero_points.push_back(static_cast<int32_t>((*zero_points)[i]));
    }
    return stored.slice(0, gate * size_, (gate + 1) * size_).encoded(quantization);
  }

  SourceLayer& layer_;
  int gates_;
  bool quantized_;
  bool batch_first_;
  size_t direction_;
  Term input_;
  int64_t size_;
  std::vector<NamedActivation> activations_;
  size_t activations_per_direction_ = 0;
};

/// ONNX derives the forget gate from the input gate, and the graph the other way round. The two
/// agree, since 1 - sigmoid(x) is sigmoid(-x).
void couple_gates(SourceLayer& layer, const NamedActivation& of_gates, Lstm& cell) {
  if (of_gates.name != "sigmoid" ||
      cell.sequence.dynamic_quantization != op::DynamicQuantization::None) {
    unsupported("input_forget is implemented only for float sigmoid gates");
  }
  cell.forget_gate = std::exchange(cell.input_gate, {});
  Gate& gate = cell.forget_gate;
  for (Value* value : {&gate.input_weights, &gate.recurrent_weights, &gate.bias, &gate.peephole}) {
    if (*value != Value::None) *value = layer.term(*value).unary(UnaryKind::Negate);
  }
}

void lstm(SourceLayer& layer) {
  const Recurrence shared(layer, 4, {{"sigmoid"}, {"tanh"}, {"tanh"}});
  std::vector<RecurrentOutputs> results;
  for (int direction = 0; direction < shared.directions(); ++direction) {
    const auto with_peephole = [&](int index) {
      Gate gate = shared.gate(direction, index);
      gate.peephole = shared.part(7, direction, index, 3);
      return gate;
    };
    Lstm cell{.sequence = shared.sequence(direction),
              .cell = shared.state(6, direction),
              .input_gate = with_peephole(0),
              .forget_gate = with_peephole(2),
              .cell_gate = shared.gate(direction, 3),
              .output_gate = with_peephole(1)};
    if (layer.flag("input_forget")) couple_gates(layer, shared.activation(direction, 0), cell);
    results.push_back(ir::lower(layer.emitter(), cell, shared.activations(direction)));
  }
  shared.output(results);
}

void gru(SourceLayer& layer) {
  const Recurrence shared(layer, 3, {{"sigmoid"}, {"tanh"}});
  std::vector<RecurrentOutputs> results;
  for (int direction = 0; direction < shared.directions(); ++direction) {
    Gru cell{.sequence = shared.sequence(direction),
             .update_gate = shared.gate(direction, 0),
             .reset_gate = shared.gate(direction, 1),
             .candidate_gate = shared.gate(direction, 2),
             .reset_after_product = layer.flag("linear_before_reset")};
    if (cell.reset_after_product) {
      cell.candidate_gate.bias = shared.input_bias(direction, 2);
      cell.candidate_recurrent_bias = shared.recurrent_bias(direction, 2);
    }
    results.push_back(ir::lower(layer.emitter(), cell, shared.activations(direction)));
  }
  shared.output(results);
}

void rnn(SourceLayer& layer) {
  const Recurrence shared(layer, 1, {NamedActivation{"tanh"}});
  std::vector<RecurrentOutputs> results;
  for (int direction = 0; direction < shared.directions(); ++direction) {
    const Rnn cell{shared.sequence(direction), shared.gate(direction, 0)};
    results.push_back(ir::lower(layer.emitter(), cell, shared.activations(direction)));
  }
  shared.output(results);
}

constexpr Lowering kRecurrentLowerings[] = {
    {"GRU", gru, "FullyConnected, Loop"},
    {"LSTM", lstm, "FullyConnected, Loop"},
    {"RNN", rnn, "FullyConnected, Loop"},
    {"com.microsoft.DynamicQuantizeLSTM", lstm, "dynamic FullyConnected, Loop"},
};

}  // namespace

Family recurrent_family() { return kRecurrentLowerings; }

}  // namespace dunnock::onnx
