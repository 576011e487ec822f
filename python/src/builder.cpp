// Operators, the builder, and operators that are written in Python.

#include "dunnock/builder.hpp"

#include <algorithm>

#include "bindings.hpp"
#include "core/errors.hpp"
#include "core/memory.hpp"
#include "dunnock/custom.hpp"
#include "ops/fields.hpp"

namespace dunnock::python {
namespace {

using Values = std::vector<Value>;

template <typename Struct>
Struct read_struct(nb::handle source, const char* what);

template <typename Member>
void read_member(const Fields& fields, const char* name, Member& member) {
  const nb::handle found = fields.find(name);
  if (!found) return;
  if constexpr (std::is_enum_v<Member> && !std::is_same_v<Member, DataType>) {
    member = static_cast<Member>(read_choice(found, name, ops::kEnumeration<Member>.enumerators));
  } else if constexpr (std::is_same_v<Member, op::Window> || std::is_same_v<Member, op::Unary>) {
    member = read_struct<Member>(found, name);
  } else {
    read(found, name, member);
  }
}

/// An attribute has the first of these types that its value fits.
template <typename... Types>
bool read_attribute_as(nb::handle source, op::Attribute& attribute) {
  const auto attempt = [&]<typename T>(std::type_identity<T>) {
    try {
      attribute.value = read_as<T>(source, attribute.name.c_str());
      return true;
    } catch (const nb::builtin_exception&) {
      return false;
    }
  };
  return (attempt(std::type_identity<Types>()) || ...);
}

void read_member(const Fields& fields, const char* name, std::vector<op::Attribute>& attributes) {
  const nb::handle found = fields.find(name);
  if (!found) return;
  if (!nb::hasattr(found, "items")) refuse(found, name, "a mapping");
  for (const nb::handle pair : found.attr("items")()) {
    const nb::object value = pair[1];
    op::Attribute& attribute = attributes.emplace_back();
    read(pair[0], name, attribute.name);
    if (nb::isinstance(value, nb::module_::import_("numpy").attr("ndarray"))) {
      const nb::object dense = call(array_function("dense"), value);
      attribute.value = Tensor(read_as<TensorView>(dense, attribute.name.c_str()));
    } else if (!read_attribute_as<int64_t, float, std::string, std::vector<int64_t>,
                                  std::vector<float>, std::vector<std::string>>(value, attribute)) {
      refuse(value, attribute.name.c_str(), "a number, a str, a sequence of those, or an array");
    }
  }
}

template <typename Struct>
Struct read_struct(nb::handle source, const char* what) {
  const char* name = ops::kDescription<Struct>.name;
  if (!nb::isinstance(source, package_attribute("op").attr(name))) refuse(source, what, name);
  const Fields fields(source, what);
  Struct result{};
  ops::for_each_field<Struct>(
      [&](const auto& field) { read_member(fields, field.name, result.*field.member); });
  return result;
}

void read_gate(const Fields& layer, const char* name, Gate& gate) {
  const nb::handle found = layer.find(name);
  if (!found) return;
  const Fields fields(found, name);
  fields("input_weights", gate.input_weights)("recurrent_weights", gate.recurrent_weights);
  fields("bias", gate.bias)("peephole", gate.peephole)("normalization", gate.normalization);
  fields("sum_scale", gate.sum_scale);
}

Sequence read_sequence(const Fields& fields) {
  Sequence sequence;
  fields("input", sequence.input)("hidden", sequence.hidden)("lengths", sequence.lengths);
  fields("reverse", sequence.reverse)("clip", sequence.clip);
  read_member(fields, "dynamic_quantization", sequence.dynamic_quantization);
  return sequence;
}

nb::object add_lstm(Builder& builder, nb::handle source) {
  const Fields fields(source, "layer");
  Lstm layer{read_sequence(fields)};
  read_gate(fields, "input_gate", layer.input_gate);
  read_gate(fields, "forget_gate", layer.forget_gate);
  read_gate(fields, "cell_gate", layer.cell_gate);
  read_gate(fields, "output_gate", layer.output_gate);
  read_member(fields, "gate_activation", layer.gate_activation);
  read_member(fields, "cell_activation", layer.cell_activation);
  read_member(fields, "output_activation", layer.output_activation);
  fields("cell", layer.cell)("cell_clip", layer.cell_clip)("unprojected", layer.unprojected);
  fields("projection_weights", layer.projection_weights)("projection_bias", layer.projection_bias);
  fields("projection_clip", layer.projection_clip);
  const RecurrentOutputs made = builder.add(layer);
  return to_python(Values{made.outputs, made.hidden, made.cell});
}

nb::object add_gru(Builder& builder, nb::handle source) {
  const Fields fields(source, "layer");
  Gru layer{read_sequence(fields)};
  read_gate(fields, "update_gate", layer.update_gate);
  read_gate(fields, "reset_gate", layer.reset_gate);
  read_gate(fields, "candidate_gate", layer.candidate_gate);
  read_member(fields, "gate_activation", layer.gate_activation);
  read_member(fields, "candidate_activation", layer.candidate_activation);
  fields("candidate_recurrent_bias", layer.candidate_recurrent_bias);
  fields("reset_after_product", layer.reset_after_product);
  const RecurrentOutputs made = builder.add(layer);
  return to_python(Values{made.outputs, made.hidden});
}

nb::object add_rnn(Builder& builder, nb::handle source) {
  const Fields fields(source, "layer");
  Rnn layer{read_sequence(fields)};
  read_gate(fields, "gate", layer.gate);
  read_member(fields, "activation", layer.activation);
  const RecurrentOutputs made = builder.add(layer);
  return to_python(Values{made.outputs, made.hidden});
}

nb::object add_node(Builder& builder, nb::handle op, nb::handle inputs, nb::handle settings) {
  NodeOptions options;
  Fields(settings, "settings")("name", options.name)("result", options.result)("results",
                                                                               options.results);
  return to_python(builder.add_all(read_operator(op), read_as<Values>(inputs, "inputs"), options));
}

nb::object add_if(Builder& builder, Value condition, nb::handle if_true, nb::handle if_false) {
  const auto branch = [](nb::handle function) {
    return [function] { return read_as<Values>(call(function), "results"); };
  };
  return to_python(builder.add_if(condition, branch(if_true), branch(if_false)));
}

nb::object add_loop(Builder& builder, nb::handle settings, nb::handle body) {
  LoopInputs inputs;
  const Fields fields(settings, "settings");
  fields("most_trips", inputs.most_trips)("condition", inputs.condition)("reverse", inputs.reverse);
  fields("carried", inputs.carried)("scanned", inputs.scanned);
  return to_python(builder.add_loop(inputs, [&](const Trip& trip) {
    TripResult result;
    const Fields given(
        call(body, to_python(trip.index), to_python(trip.carried), to_python(trip.slices)),
        "result");
    given("carried", result.carried)("collected", result.collected)("go_on", result.go_on);
    return result;
  }));
}

nb::object node_to_python(const CustomNode& node) {
  nb::dict attributes;
  for (const op::Attribute& attribute : node.op.attributes) {
    attributes[to_python(attribute.name)] = std::visit(
        []<typename T>(const T& value) {
          if constexpr (std::is_same_v<T, Tensor>) {
            return to_python(Tensor(TensorView(value)));
          } else {
            return to_python(value);
          }
        },
        attribute.value);
  }
  const auto infos = [](std::span<const TensorInfo> all) {
    return tuple_of(all, [](const TensorInfo& info) { return to_python(info); });
  };
  return make("CustomNode", std::span(node.op.options), nb::object(attributes), infos(node.inputs),
              infos(node.outputs));
}

/// Python is given copies, as it may keep an array for longer than the engine's memory lasts.
class PythonOperator final : public CustomOperator {
 public:
  explicit PythonOperator(nb::handle source)
      : CustomOperator(read_as<std::string>(source.attr("name"), "name"),
                       read_as<std::string>(source.attr("domain"), "domain")),
        source_(source) {}

  [[nodiscard]] std::vector<TensorInfo> infer(const CustomNode& node) const override {
    return with_lock([&] {
      const nb::object infos = call(checker("infer_outputs"), source_, node_to_python(node));
      return read_as<std::vector<TensorInfo>>(infos, "infer");
    });
  }

  void run(const CustomNode& node, std::span<const TensorView> inputs,
           std::span<const MutableTensorView> outputs) const override {
    with_lock([&] {
      const nb::object results = call(checker("compute_outputs"), source_, node_to_python(node),
                                      tuple_of(inputs, copy_of));
      for (size_t index = 0; index < outputs.size(); ++index) {
        const std::span<const std::byte> made = read_as<TensorView>(results[index], "run").bytes();
        const std::span<std::byte> room = outputs[index].mutable_bytes();
        copy_bytes(room.data(), made.data(), std::min(room.size(), made.size()));
      }
    });
  }

 private:
  static nb::object copy_of(const TensorView& view) { return to_python(Tensor(view)); }

  /// One of the functions that call the user's method, and check what it returns.
  static nb::object checker(const char* name) {
    return nb::module_::import_("dunnock._custom").attr(name);
  }

  nb::handle source_;
};

}  // namespace

Operator read_operator(nb::handle source) {
  const nb::object classes = package_attribute("op");
  std::optional<Operator> found;
  ops::for_each_operator([&]<typename Op>(std::type_identity<Op>) {
    const nb::object type = nb::getattr(classes, ops::kDescription<Op>.name, nb::none());
    if (!type.is_none() && nb::isinstance(source, type)) found = read_struct<Op>(source, "op");
  });
  if (!found) refuse(source, "op", "an instance of a class in dunnock.op");
  return *found;
}

std::shared_ptr<const CustomOperator> read_custom_operator(nb::handle source) {
  if (!nb::isinstance(source, package_attribute("CustomOperator"))) {
    refuse(source, "custom_operators", "instances of CustomOperator");
  }
  return std::make_shared<PythonOperator>(source);
}

void bind_builder(nb::module_& module) {
  using Handle = nb::handle;
  nb::class_<Builder>(module, "Builder")
      .def(nb::init<>())
      .def("input",
           [](Builder& self, Handle name, Handle info) {
             return to_python(
                 self.input(read_as<std::string>(name, "name"), read_as<TensorInfo>(info, "info")));
           })
      .def("output",
           [](Builder& self, Handle name, int value) {
             self.output(read_as<std::string>(name, "name"), Value{value});
           })
      .def(
          "constant",
          [](Builder& self, Handle array, Handle quantization) {
            return to_python(self.constant(read_as<TensorView>(array, "array"),
                                           read_as<Quantization>(quantization, "quantization")));
          },
          nb::arg(), nb::arg().none())
      .def("add", add_node)
      .def("add_lstm", add_lstm)
      .def("add_gru", add_gru)
      .def("add_rnn", add_rnn)
      .def("add_if",
           [](Builder& self, int condition, Handle if_true, Handle if_false) {
             return add_if(self, Value{condition}, if_true, if_false);
           })
      .def("add_loop", add_loop)
      .def("add_switch",
           [](Builder& self, int value, int predicate) {
             const Branches branches = self.add_switch(Value{value}, Value{predicate});
             return to_python(Values{branches.if_false, branches.if_true});
           })
      .def("add_merge",
           [](Builder& self, int first, int second) {
             return to_python(self.add_merge(Value{first}, Value{second}));
           })
      .def(
          "variable",
          [](Builder& self, Handle name, Handle initial, Handle quantization) {
            return self.variable(read_as<std::string>(name, "name"),
                                 read_as<TensorView>(initial, "initial"),
                                 read_as<Quantization>(quantization, "quantization"));
          },
          nb::arg(), nb::arg(), nb::arg().none())
      .def("read", [](Builder& self, int variable) { return to_python(self.read(variable)); })
      .def("write",
           [](Builder& self, int variable, int value) { self.write(variable, Value{value}); })
      .def("info",
           [](const Builder& self, int value) { return to_python(self.info(Value{value})); })
      .def("build", &Builder::build);
}

}  // namespace dunnock::python
