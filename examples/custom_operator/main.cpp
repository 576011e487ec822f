// Adds an operator, com.example.PreEmphasis, which speech front ends use to boost high frequencies:
// y[t] = x[t] - coefficient * x[t - 1], along the last axis.
//
//   custom_operator [MODEL.onnx]
//
// It runs five samples through a model that uses the operator, or else through a graph of its own.

#include <dunnock/builder.hpp>
#include <dunnock/custom.hpp>
#include <dunnock/dunnock.hpp>
#include <iostream>

namespace {

using namespace dunnock;

class PreEmphasis final : public CustomOperator {
 public:
  PreEmphasis() : CustomOperator("PreEmphasis", "com.example") {}

  std::vector<TensorInfo> infer(const CustomNode& node) const override {
    if (node.inputs.size() != 1 || node.inputs[0].type != DataType::Float32) {
      throw std::invalid_argument("it takes one float32 tensor");
    }
    if (node.inputs[0].shape == Shape{}) throw std::invalid_argument("it can't take a scalar");
    return {node.inputs[0]};
  }

  void run(const CustomNode& node, std::span<const TensorView> inputs,
           std::span<const MutableTensorView> outputs) const override {
    const float coefficient = node.attribute("coefficient", 0.97F);
    const auto length = static_cast<std::size_t>(inputs[0].shape()[-1]);
    const std::span<const float> x = inputs[0].values<float>();
    const std::span<float> y = outputs[0].mutable_values<float>();
    for (std::size_t t = 0; t < x.size(); ++t) {
      y[t] = t % length == 0 ? x[t] : x[t] - coefficient * x[t - 1];
    }
  }
};

Network own_network() {
  Builder builder;
  const TensorInfo signal{DataType::Float32, {kDynamic}};
  const op::Custom emphasis{
      .name = "PreEmphasis", .domain = "com.example", .attributes = {{"coefficient", 0.5F}}};
  builder.output("y", builder.add(emphasis, {builder.input("x", signal)}, {.result = signal}));
  return builder.build();
}

}  // namespace

int main(int count, char** arguments) try {
  const Options options{.custom_operators = {std::make_shared<PreEmphasis>()}};
  const Model model =
      count > 1 ? Model::load(arguments[1], options) : Model(own_network(), options);
  const Tensors outputs = model.session().run({Tensor::of<float>({5}, {2, 4, 6, 4, 2})});
  for (const float sample : outputs[0].values<float>()) std::cout << sample << '\n';
} catch (const Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
