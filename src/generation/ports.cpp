#include "generation/ports.hpp"

#include <algorithm>
#include <array>

#include "core/errors.hpp"
#include "core/internals.hpp"
#include "core/types.hpp"
#include "runtime/compiled_model.hpp"

namespace dunnock::generation {
namespace {

constexpr std::array<std::pair<std::string_view, FedPort::Kind>, 12> kFedNames{{
    {"input_ids", FedPort::Ids},
    {"decoder_input_ids", FedPort::Ids},
    {"token_ids", FedPort::Ids},
    {"tokens", FedPort::Ids},
    {"attention_mask", FedPort::Mask},
    {"decoder_attention_mask", FedPort::Mask},
    {"position_ids", FedPort::Positions},
    {"cache_position", FedPort::Positions},
    {"input_pos", FedPort::Positions},
    {"use_cache_branch", FedPort::HasPast},
    {"num_logits_to_keep", FedPort::LogitsToKeep},
    {"logits_to_keep", FedPort::LogitsToKeep},
}};

constexpr std::string_view kWayOut =
    "the option `names` can say which usual name a port stands for";

bool mentions(std::string_view name, std::string_view word) {
  return name.find(word) != std::string_view::npos;
}

/// What the two ends of a state have in common: the name with a star for `tense`, which is "past"
/// or "present". It is "" if the name lacks that word.
std::string state_key(std::string name, std::string_view tense) {
  constexpr std::string_view kSuffix = "_key_values";
  const size_t start = name.find(tense);
  if (start == std::string::npos) return "";
  const bool has_suffix = std::string_view(name).substr(start + tense.size()).starts_with(kSuffix);
  return name.replace(start, tense.size() + (has_suffix ? kSuffix.size() : 0), "*");
}

std::string listed(const std::vector<Port>& ports) {
  constexpr size_t kMostListed = 8;
  std::string names;
  for (const Port& port : std::span(ports).first(std::min(ports.size(), kMostListed))) {
    names += text("{}\"{}\"", names.empty() ? "" : ", ", port.name);
  }
  return ports.size() > kMostListed ? names + ", ..." : names;
}

void require_form(const Port& port, bool holds, std::string_view wanted) {
  if (holds) return;
  unsupported("the generator needs input \"{}\" to be {}, but it is {}", port.name, wanted,
              to_string(port.info));
}

void check_fed(const Port& port, FedPort::Kind kind) {
  const Shape& shape = port.info.shape;
  const DataType type = port.info.type;
  const auto may_be_one = [](int64_t size) { return size == 1 || size == kDynamic; };
  const bool is_one_sequence = std::ranges::all_of(shape, may_be_one);
  const bool is_index = type == DataType::Int32 || type == DataType::Int64;
  require_form(port, !is_quantized(port.info), "unquantised");
  switch (kind) {
    case FedPort::Ids:
      return require_form(port, is_index && is_one_sequence && shape.rank() <= 2,
                          "int32 or int64 [batch, tokens], with each size dynamic or 1");
    case FedPort::Mask:
      return require_form(
          port, compatible(shape, {1, kDynamic}) && (!shape.has_rank() || shape[1] == kDynamic),
          "[batch, all tokens], of a dynamic length");
    case FedPort::Positions:
      return require_form(port, is_index && (shape.rank() == 0 || may_be_one(shape[-1])),
                          "int32 or int64, with a dynamic last size");
    default: return require_form(port, is_one_sequence, "one value");
  }
}

class PortFinder {
 public:
  PortFinder(const Model& model, const Names& names)
      : model_(model),
        graph_(Internals::compiled(model)->module.graph),
        names_(names),
        keys_(output_keys(model, names)) {}

  DecoderPorts find() && {
    std::vector<size_t> others;
    for (size_t input = 0; input < model_.inputs().size(); ++input) {
      if (!add_fed(input)) others.push_back(input);
    }
    if (!ports_.has(FedPort::Ids)) {
      unsupported("the generator finds no \"input_ids\" among the inputs {}; {}",
                  listed(model_.inputs()), kWayOut);
    }
    find_logits();
    for (const size_t input : others) add_other(input);
    return std::move(ports_);
  }

 private:
  bool add_fed(size_t input) {
    const Port& port = model_.inputs()[input];
    const std::string name = usual_name(port, names_);
    const auto* found =
        std::ranges::find_if(kFedNames, [&](const auto& row) { return row.first == name; });
    if (found == kFedNames.end()) return false;
    check_fed(port, found->second);
    if (found->second == FedPort::Ids) {
      if (ports_.has(FedPort::Ids)) {
        unsupported(
            "the inputs \"{}\" and \"{}\" both take ids; export the encoder apart from the decoder",
            model_.inputs()[ports_.ids].name, port.name);
      }
      ports_.ids = input;
    }
    ports_.fed.push_back({input, found->second});
    return true;
  }

  void find_logits() {
    std::vector<size_t> found;
    for (size_t output = 0; output < model_.outputs().size(); ++output) {
      const std::string name = usual_name(model_.outputs()[output], names_);
      if (name == "logits") found.clear();
      if (mentions(name, "logits")) found.push_back(output);
      if (name == "logits") break;
    }
    if (found.size() != 1) {
      unsupported("the generator can't tell which of the outputs {} is \"logits\"; {}",
                  listed(model_.outputs()), kWayOut);
    }
    ports_.logits = found.front();
  }

  void add_other(size_t input) {
    const Port& port = model_.inputs()[input];
    const std::string name = usual_name(port, names_);
    if (name == kEncoderStates || name == kEncoderMask) {
      ports_.encoded.push_back({input, name});
      return;
    }
    const std::string key = state_key(name, "past");
    const size_t output =
        key.empty() ? keys_.size() : std::ranges::find(keys_, key) - keys_.begin();
    if (mentions(key, "encoder") || mentions(key, "cross")) {
      EncodedPort& encoded = ports_.encoded.emplace_back();
      encoded = {input, key};
      if (output < keys_.size() && ports_.has(FedPort::HasPast)) {
        encoded.first_shape = state_of(input, output, key).first_shape;
      }
    } else if (output < keys_.size()) {
      ports_.states.push_back(state_of(input, output, key));
    } else {
      unsupported("the generator can't tell what to give input \"{}\", {}{}; {}", port.name,
                  to_string(port.info), key.empty() ? "" : ", since no output is its present",
                  kWayOut);
    }
  }

  /// Of its dynamic sizes, the first is the batch, some may be known from what the graph makes of
  /// it, and the one that is left is the length.
  [[nodiscard]] StatePort state_of(size_t input, size_t output, const std::string& key) const {
    const Port& port = model_.inputs()[input];
    const Shape& ids = model_.inputs()[ports_.ids].info.shape;
    const Shape& present = graph_[graph_.outputs[output]].info.shape;
    StatePort state{input, output, key, port.info.shape};
    Shape& shape = state.first_shape;
    const auto first = static_cast<int>(std::ranges::find(shape, kDynamic) - shape.begin());
    const bool has_batches = ids.rank() == 2 && ids[0] == kDynamic;
    if (first < shape.rank() && ((first == 0 && ids.rank() != 1) || (first == 1 && has_batches))) {
      shape[first] = 1;
    }
    int unknown = 0;
    for (int axis = 0; axis < shape.rank(); ++axis) {
      if (shape[axis] != kDynamic) continue;
      shape[axis] = present.rank() == shape.rank() ? std::max<int64_t>(present[axis], 0) : 0;
      if (shape[axis] > 0) continue;
      state.length_axis = axis;
      ++unknown;
    }
    if (unknown > 1 || !shape.has_rank()) {
      unsupported(
          "the generator can't tell the sizes of input \"{}\", {}; load the model with all but its "
          "length in `input_shapes`",
          port.name, to_string(port.info));
    }
    return state;
  }

  const Model& model_;
  const ir::Graph& graph_;
  const Names& names_;
  std::vector<std::string> keys_;
  DecoderPorts ports_;
};

}  // namespace

bool DecoderPorts::has(FedPort::Kind kind) const {
  return std::ranges::count(fed, kind, &FedPort::kind) > 0;
}

std::string usual_name(const Port& port, const Names& names) {
  std::string name = port.alias.empty() ? port.name : port.alias;
  for (const auto& [own, usual] : names) {
    if (own == port.name || (!own.empty() && own == port.alias)) name = usual;
  }
  for (char& letter : name) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return name;
}

DecoderPorts find_ports(const Model& decoder, const Names& names) {
  return PortFinder(decoder, names).find();
}

std::vector<std::string> output_keys(const Model& model, const Names& names) {
  std::vector<std::string> keys;
  for (const Port& port : model.outputs()) {
    keys.push_back(state_key(usual_name(port, names), "present"));
  }
  return keys;
}

std::vector<std::string> encoder_keys(const Model& encoder, const Names& names) {
  std::vector<std::string> keys = output_keys(encoder, names);
  const bool has_one_other = std::ranges::count(keys, "") == 1;
  for (size_t output = 0; output < keys.size(); ++output) {
    const std::string name = usual_name(encoder.outputs()[output], names);
    if (name == "last_hidden_state" || name == kEncoderStates ||
        (has_one_other && keys[output].empty())) {
      keys[output] = kEncoderStates;
    }
  }
  return keys;
}

}  // namespace dunnock::generation
