#include "formats/tflite/tflite.hpp"

#include <gtest/gtest.h>

#include <set>

#include "dunnock/error.hpp"
#include "formats/tflite/mapper.hpp"

namespace dunnock::tflite {
namespace {

TEST(Tflite, OnlyOperatorsThatAreNotNumericAreLeftOut) {
  std::set<std::string> supported;
  for (const auto& [name, lowered_to] : supported_operators()) {
    EXPECT_TRUE(supported.insert(name).second) << name;
    EXPECT_FALSE(lowered_to.empty()) << name;
  }
  std::set<std::string> left_out;
  for (int code = 0; !builtin_name(code).starts_with("BUILTIN_"); ++code) {
    const std::string name = builtin_name(code);
    if (supported.erase(name) == 0 && !name.starts_with("STABLEHLO") &&
        !name.starts_with("HASHTABLE")) {
      left_out.insert(name);
    }
  }
  EXPECT_EQ(left_out, (std::set<std::string>{"CALL", "CONCAT_EMBEDDINGS", "CUSTOM", "DELEGATE",
                                             "PLACEHOLDER_FOR_GREATER_OP_CODES", "SKIP_GRAM"}));
  EXPECT_EQ(supported,
            (std::set<std::string>{
                "AveragePool3D", "Convolution2DTransposeBias", "MaxPool3D", "odml.rms_norm",
                "odml.scaled_dot_product_attention", "odml.update_external_kv_cache",
                "odml.update_kv_cache", "AudioSpectrogram", "Mfcc", "Landmarks2TransformMatrix",
                "MaxPoolingWithArgmax2D", "MaxUnpooling2D", "Resampler", "TransformLandmarks",
                "TransformTensor", "TransformTensorBilinear", "TFLite_Detection_PostProcess"}));
}

TEST(Tflite, AViewIsMappedWithoutAFile) {
  const TensorInfo bytes{DataType::Int8, {kDynamic}, {{0.5F}, {3}}};
  const SubgraphView subgraph{
      .tensors = {{.name = "x", .info = bytes, .default_shape = {4}}, {.name = "y", .info = bytes}},
      .nodes = {{.name = builtin_name(0),
                 .inputs = {0, 0},
                 .outputs = {1},
                 .attributes = {.activation = Activation::Relu6}}},
      .inputs = {0},
      .outputs = {1}};
  const ir::Module module = map_model({.subgraphs = {subgraph}}, {}, {});
  ASSERT_EQ(module.graph.nodes.size(), 2);
  EXPECT_EQ(ir::describe(module.graph.nodes[0]), "Add \"y\"");
  EXPECT_EQ(ir::describe(module.graph.nodes[1]), "Clamp \"y\"");
  EXPECT_EQ(module.graph[module.graph.outputs[0]].name, "y");
  EXPECT_EQ(module.inputs[0].default_shape, Shape{4});
  EXPECT_EQ(module.outputs[0].info, bytes);
}

TEST(Tflite, VariablesCountTowardsOneLimit) {
  const TensorEntry state{
      .info = {DataType::Float32, {100}}, .default_shape = {100}, .is_variable = true};
  const ModelView model{.subgraphs = {{.tensors = {state, state}, .outputs = {0, 1}}}};
  EXPECT_EQ(map_model(model, {}, {.limits = {.total_bytes = 800}}).variables.size(), 2);
  EXPECT_THROW(map_model(model, {}, {.limits = {.total_bytes = 799}}), Error);
}

}  // namespace
}  // namespace dunnock::tflite
