// Loop, SequenceMap and Scan.

#include <algorithm>

#include "formats/onnx/families.hpp"

namespace dunnock::onnx {
namespace {

/// An input with no quantisation, as a body takes it.
Symbol argument(SourceLayer& layer, size_t index) {
  const Symbol given = layer.symbol(index);
  return given.items ? given
                     : Symbol{.value = layer.input(index), .narrow_type = given.narrow_type};
}

std::vector<Value> inputs_from(SourceLayer& layer, size_t first) {
  std::vector<Value> values;
  for (size_t i = first; i < layer.input_count(); ++i) values.push_back(layer.input(i));
  return values;
}

void require_outputs(const proto::Graph& body, size_t count) {
  if (body.outputs.size() < count) {
    invalid("its body must give at least {} outputs, but gives {}", count, body.outputs.size());
  }
}

/// What a loop's body does to a sequence that starts empty.
enum class Growth {
  Any,
  Appends,      ///< It appends one item, and never reads the sequence.
  AppendsAlike  ///< The same, and a valid model's items have one shape.
};

/// What each trip takes from the last.
struct Carried {
  Symbol first;
  Growth growth = Growth::Any;
};

/// Takes the trip's index and what is carried. Gives whether to go on, what is carried, and then
/// what is collected.
using Body = std::function<std::vector<Symbol>(Term, const std::vector<Symbol>&)>;

/// The values of a loop's body, whose nodes the graph has, that may change shape from trip to trip.
std::set<Value> with_changing_shapes(const ir::Graph& body, const Trip& trip) {
  std::set<Value> changing{trip.index};
  std::set<Value> reshaped;
  const auto note = [&](const std::vector<Value>& values, bool changes, bool reshapes) {
    for (const Value value : values) {
      if (changes || reshapes) changing.insert(value);
      if (reshapes && !body[value].info.shape.is_static()) reshaped.insert(value);
    }
  };
  note(trip.carried, true, true);
  for (const ir::Node& node : body.nodes) {
    const bool is_opaque = ops::is_control(node.op) || node.as<op::Custom>() != nullptr;
    bool changes = false;
    bool reshapes = is_opaque;
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (!changing.contains(node.inputs[i])) continue;
      changes |= node.as<op::ShapeOf>() == nullptr;
      reshapes |= reshaped.contains(node.inputs[i]) || ops::sizes_output(node.op, i) ||
                  ops::is_sized_by_data(node.op);
    }
    note(node.outputs, changes, reshapes);
  }
  return reshaped;
}

/// A loop that carries sequences as well as tensors. The graph's loop collects a sequence that only
/// grows by items of one shape, and carries any other packed. The body is lowered again until what
/// is known of the items holds for every trip.
class Repetition {
 public:
  Repetition(SourceLayer& layer, std::vector<Carried> carried)
      : layer_(layer), carried_(std::move(carried)), is_collected_(carried_.size()) {
    for (const Carried& one : carried_) {
      found_.push_back(one.first.items ? item_info(layer, *one.first.items) : std::nullopt);
    }
  }

  /// Outputs what is carried, and then what is collected.
  void lower(LoopInputs inputs, const Body& body) {
    ir::Emitter& emit = layer_.emitter();
    const size_t node_count = emit.graph().nodes.size();
    std::vector<Value> values;
    do {
      emit.graph().nodes.resize(node_count);
      assumed_ = found_;
      inputs.carried.clear();
      for (size_t i = 0; i < carried_.size(); ++i) carry(i, carried_[i].first, inputs.carried);
      values = emit.add_loop(inputs, [&](const Trip& trip) {
        return result_of(trip, body(layer_.term(trip.index), symbols_of(trip.carried)));
      });
    } while (found_ != assumed_);

    std::vector<Symbol> outputs = symbols_of(values);
    auto collected = values.begin() + std::ssize(inputs.carried);
    for (size_t i = 0; i < carried_.size(); ++i) {
      if (is_collected_[i]) outputs[i].items = Stacked{*collected++};
    }
    for (const proto::ElementType narrow_type : collected_types_) {
      outputs.push_back({.value = *collected++, .narrow_type = narrow_type});
    }
    layer_.output_symbols(outputs);
  }

 private:
  /// A sequence that is taken to be empty on every trip needs no values.
  void carry(size_t index, const Symbol& symbol, std::vector<Value>& values) const {
    const std::optional<TensorInfo>& item = assumed_[index];
    if (!symbol.items) {
      values.push_back(symbol.value);
    } else if (item) {
      const bool is_empty = !item_info(layer_, *symbol.items);
      const Packed packed = pack(layer_, is_empty ? Listed{item->type} : *symbol.items);
      values.insert(values.end(), {packed.elements, packed.table});
    }
  }

  /// Undoes `carry`.
  [[nodiscard]] std::vector<Symbol> symbols_of(const std::vector<Value>& values) const {
    std::vector<Symbol> symbols;
    auto next = values.begin();
    for (size_t i = 0; i < carried_.size(); ++i) {
      Symbol& symbol = symbols.emplace_back(carried_[i].first);
      if (!symbol.items) {
        symbol.value = *next++;
      } else if (const std::optional<TensorInfo>& item = assumed_[i]) {
        symbol.items = Packed{next[0], next[1], item->shape};
        next += 2;
      }
    }
    return symbols;
  }

  TripResult result_of(const Trip& trip, const std::vector<Symbol>& made) {
    const std::set<Value> reshaped = with_changing_shapes(layer_.emitter().graph(), trip);
    TripResult result{.go_on = layer_.scope().plain(made[0])};
    for (size_t i = 0; i < carried_.size(); ++i) {
      const Symbol& symbol = made[1 + i];
      if (symbol.items.has_value() != carried_[i].first.items.has_value()) {
        invalid("carried value {} must be a sequence on every trip or on none", i);
      }
      if (const std::optional<Items>& items = symbol.items) {
        const std::optional<TensorInfo> item = item_info(layer_, *items);
        const Growth growth = assumed_[i] || !item ? Growth::Any : carried_[i].growth;
        const Term added =
            growth == Growth::Any ? layer_.none() : item_at(layer_, *items, layer_.list({0}));
        is_collected_[i] = added && (growth == Growth::AppendsAlike || !reshaped.contains(added));
        if (is_collected_[i]) result.collected.push_back(added);
        found_[i] = is_collected_[i] ? std::nullopt : either_item(assumed_[i], item);
      }
      carry(i, symbol, result.carried);
    }
    collected_types_.clear();
    for (const Symbol& symbol : std::span(made).subspan(1 + carried_.size())) {
      collected_types_.push_back(symbol.narrow_type);
      result.collected.push_back(layer_.scope().plain(symbol));
    }
    return result;
  }

  SourceLayer& layer_;
  std::vector<Carried> carried_;
  std::vector<bool> is_collected_;
  /// The narrow types of the tensors that the body collects.
  std::vector<proto::ElementType> collected_types_;
  /// What is known of each sequence's items before a trip, and after it.
  std::vector<std::optional<TensorInfo>> assumed_;
  std::vector<std::optional<TensorInfo>> found_;
};

/// The growth of a sequence that the body only appends to. Items that are only ever stacked must
/// be alike.
Growth appending_to(SourceLayer& layer, size_t output) {
  const auto stacks = [&](const proto::Node* reader) {
    if (reader == nullptr || reader->op != "ConcatFromSequence") return false;
    const Attributes attributes = layer.scope().attributes_of(*reader);
    const auto found = attributes.find("new_axis");
    return found != attributes.end() && found->second->integers == Integers{1};
  };
  const bool alike =
      layer.wants(output) &&
      std::ranges::all_of(layer.scope().graph().readers.at(layer.output_name(output)), stacks);
  return alike ? Growth::AppendsAlike : Growth::Appends;
}

/// Whether each trip appends an item to one of a Loop's inputs, and does no more with it.
bool only_appends(const proto::Graph& body, size_t input) {
  const auto readers = body.readers.find(body.inputs[input].name);
  if (readers == body.readers.end() || readers->second.size() != 1) return false;
  const proto::Node* append = readers->second[0];
  const std::string_view grown = body.outputs[input - 1].name;
  return append != nullptr && append->op == "SequenceInsert" && append->input(2).empty() &&
         append->output(0) == grown && body.readers.at(grown).size() == 1;
}

void loop(SourceLayer& layer) {
  const proto::Graph& body = layer.graph("body");
  const size_t count = std::max<size_t>(layer.input_count(), 2);
  if (body.inputs.size() < count) invalid("its body must take {} inputs", count);
  require_outputs(body, count - 1);
  std::vector<Carried> carried;
  for (size_t i = 2; i < count; ++i) {
    carried.push_back(
        {argument(layer, i), only_appends(body, i) ? appending_to(layer, i - 2) : Growth::Any});
  }
  // Exporters write a `break` even where the loop has no first condition, so the body's counts.
  const auto trip = [&](Term index, const std::vector<Symbol>& values) {
    std::vector<Symbol> arguments;
    for (const Term value : {index, layer.scalar(DataType::Bool, 1)}) {
      arguments.push_back(
          {body.inputs[arguments.size()].shape.rank() == 1 ? value.reshape({1}) : value});
    }
    arguments.insert(arguments.end(), values.begin(), values.end());
    return layer.scope().lower_body(body, arguments);
  };
  Repetition(layer, carried).lower({layer.optional_input(0), layer.optional_input(1)}, trip);
}

void sequence_map(SourceLayer& layer) {
  const proto::Graph& body = layer.graph("body");
  const std::optional<Items> first = layer.symbol(0).items;
  if (!first) invalid("its first input must be a sequence");
  std::vector<Symbol> inputs;
  Term count = length_of(layer, *first);
  for (size_t i = 0; i < layer.input_count(); ++i) {
    if (const std::optional<Items>& items = inputs.emplace_back(layer.symbol(i)).items;
        items && i > 0) {
      count = layer.checked(count, length_of(layer, *items).compare(op::CompareKind::Equal, count),
                            "its sequences must have one length");
    }
  }
  // Appends what the body makes of the items at one position.
  const auto map = [&](Term position, std::vector<Symbol> results) {
    std::vector<Symbol> arguments = inputs;
    for (Symbol& given : arguments) {
      if (given.items) given = {item_at(layer, *given.items, position)};
    }
    const std::vector<Symbol> made = layer.scope().lower_body(body, arguments);
    for (size_t i = 0; i < made.size(); ++i) {
      results[i].items = inserted(layer, results[i].items.value_or(Listed{}),
                                  layer.scope().plain(made[i]), layer.none());
    }
    return results;
  };
  const Symbol empty{.items = Listed{}};
  if (const auto listed = static_cast<int64_t>(listed_count(*first));
      count.constant() && listed > 0 && listed <= kMostListed) {
    std::vector<Symbol> results(body.outputs.size(), empty);
    for (int64_t i = 0; i < listed; ++i) {
      results = map(layer.list({i}), std::move(results));
    }
    return layer.output_symbols(results);
  }
  std::vector<Carried> carried;
  for (size_t i = 0; i < body.outputs.size(); ++i)
    carried.push_back({empty, appending_to(layer, i)});
  Repetition(layer, carried).lower({count}, [&](Term index, const std::vector<Symbol>& so_far) {
    std::vector<Symbol> results = map(index, so_far);
    results.insert(results.begin(), Symbol{});
    return results;
  });
}

/// Entry `index` of a list attribute that is all zeros if it is left out.
int entry_of(SourceLayer& layer, std::string_view name, size_t index) {
  const std::span<const int64_t> values = layer.integer_view(name);
  if (values.empty()) return 0;
  if (index >= values.size() || values[index] < -kMaxRank || values[index] >= kMaxRank) {
    invalid("{} has no valid entry {}", name, index);
  }
  return static_cast<int>(values[index]);
}

Term reversed(Term x) { return x.slice(0, -1, -kEnd, -1); }

/// Scans `inputs`, which stand for the layer's last: the first states and then the sequences.
std::vector<Symbol> scan_sequences(SourceLayer& layer, const std::vector<Value>& inputs) {
  const proto::Graph& body = layer.graph("body");
  const int count = static_cast<int>(inputs.size());
  const int states = count - layer.bounded("num_scan_inputs", std::nullopt, 1, count);
  require_outputs(body, states);
  LoopInputs loop{.carried = {inputs.begin(), inputs.begin() + states}};
  const char* directions = layer.opset() < 9 ? "directions" : "scan_input_directions";
  for (int i = 0; states + i < count; ++i) {
    const Term x =
        layer.term(inputs[states + i]).move_axis(entry_of(layer, "scan_input_axes", i), 0);
    loop.scanned.push_back(entry_of(layer, directions, i) != 0 ? reversed(x) : x);
  }
  std::vector<Symbol> outputs;
  const std::vector<Value> values = layer.emitter().add_loop(loop, [&](const Trip& trip) {
    std::vector<Symbol> arguments;
    arguments.reserve(count);
    for (int i = 0; i < count; ++i) {
      arguments.push_back(
          {.value = i < states ? trip.carried[i] : trip.slices[i - states],
           .narrow_type = layer.symbol(layer.input_count() - count + i).narrow_type});
    }
    outputs = layer.scope().lower_body(body, arguments);
    TripResult result;
    for (int i = 0; i < std::ssize(outputs); ++i) {
      (i < states ? result.carried : result.collected).push_back(layer.scope().plain(outputs[i]));
    }
    return result;
  });
  for (int i = 0; i < states; ++i) outputs[i].value = values[i];
  for (size_t i = 0; states + i < outputs.size(); ++i) {
    Term y = layer.term(values[states + i]);
    if (entry_of(layer, "scan_output_directions", i) != 0) y = reversed(y);
    outputs[states + i].value = y.move_axis(0, entry_of(layer, "scan_output_axes", i));
  }
  return outputs;
}

void scan(SourceLayer& layer) {
  if (layer.opset() >= 9) return layer.output_symbols(scan_sequences(layer, inputs_from(layer, 0)));
  // In opset 8, everything has a batch axis first.
  if (layer.has_input(0)) unsupported("sequence_lens isn't implemented");
  layer.outputs(layer.emitter().add_loop({.scanned = inputs_from(layer, 1)}, [&](const Trip& trip) {
    TripResult result;
    for (const Symbol& made : scan_sequences(layer, trip.slices))
      result.collected.push_back(made.value);
    return result;
  }));
}

constexpr Lowering kLoopLowerings[] = {
    {"Loop", loop, "Loop"},
    {"Scan", scan, "Loop"},
    {"SequenceMap", sequence_map, "its body for each item, or Loop"},
};

}  // namespace

Family loop_family() { return kLoopLowerings; }

}  // namespace dunnock::onnx
