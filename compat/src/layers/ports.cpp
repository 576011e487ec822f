#include "layers/ports.hpp"

#include <algorithm>
#include <array>
#include <limits>
#include <string>

#include "dunnock/error.hpp"
#include "dunnock/model.hpp"

namespace armnn::detail {
namespace {

static_assert(MaxNumOfTensorDimensions == dunnock::kMaxRank);

/// In the order of DataType.
constexpr std::array kNativeTypes{dunnock::DataType::Float16,  dunnock::DataType::Float32,
                                  dunnock::DataType::UInt8,    dunnock::DataType::Int32,
                                  dunnock::DataType::Bool,     dunnock::DataType::Int16,
                                  dunnock::DataType::Int8,     dunnock::DataType::Int8,
                                  dunnock::DataType::BFloat16, dunnock::DataType::Int64};

DataType type_of(const dunnock::Port& port) {
  const dunnock::TensorInfo& info = port.info;
  if (info.type == dunnock::DataType::Int8) {
    return info.quantization.per_axis() ? DataType::QSymmS8 : DataType::QAsymmS8;
  }
  for (std::size_t index = 0; index < kNativeTypes.size(); ++index) {
    if (kNativeTypes[index] == info.type) return static_cast<DataType>(index);
  }
  throw ParseException("\"" + port.name + "\" is " + dunnock::to_string(info) +
                       ", and Arm NN has no such type; use dunnock::Model");
}

}  // namespace

dunnock::DataType native_type(DataType type) {
  return kNativeTypes.at(static_cast<std::size_t>(type));
}

dunnock::Shape native_shape(const TensorShape& shape) {
  if (shape.GetDimensionality() == Dimensionality::NotSpecified) return dunnock::Shape::unranked();
  dunnock::Shape native;
  if (shape.GetDimensionality() == Dimensionality::Scalar) return native;
  for (unsigned int axis = 0; axis < shape.GetNumDimensions(); ++axis) {
    native.push_back(shape.GetDimensionSpecificity(axis) ? shape[axis] : dunnock::kDynamic);
  }
  return native;
}

TensorShape shape_of(const dunnock::Shape& native) {
  if (!native.has_rank()) return TensorShape(Dimensionality::NotSpecified);
  if (native.rank() == 0) return {1};
  TensorShape shape(static_cast<unsigned int>(native.rank()), false);
  for (int axis = 0; axis < native.rank(); ++axis) {
    if (native[axis] == dunnock::kDynamic) continue;
    shape.SetDimensionSize(static_cast<unsigned int>(axis),
                           static_cast<unsigned int>(native[axis]));
  }
  return shape;
}

TensorInfo info_of(const dunnock::Port& port, bool is_input) {
  const DataType type = type_of(port);
  if (port.info.shape.element_count() >
      std::numeric_limits<unsigned int>::max() / GetDataTypeSize(type)) {
    throw ParseException("\"" + port.name + "\" is " + dunnock::to_string(port.info) +
                         ", whose bytes a TensorInfo can't count");
  }
  TensorInfo info(shape_of(port.info.shape), type, 1, 0, is_input);
  const dunnock::Quantization& quantization = port.info.quantization;
  if (!quantization.empty()) {
    info.SetQuantizationScales(quantization.scales);
    info.SetQuantizationOffset(quantization.zero_points[0]);
  }
  if (quantization.per_axis())
    info.SetQuantizationDim(static_cast<unsigned int>(quantization.axis));
  return info;
}

std::vector<dunnock::Port> sized_outputs(const dunnock::Network& network) {
  std::vector<dunnock::Port> outputs = network.outputs();
  const auto is_static = [](const dunnock::Port& port) { return port.info.shape.is_static(); };
  const auto is_sized_by_data = [](const dunnock::NodeInfo& node) {
    return node.op == "NonZero" || node.op == "Unique" || node.op == "NonMaxSuppression";
  };
  if (std::ranges::all_of(outputs, is_static) ||
      !std::ranges::all_of(network.inputs(), is_static)) {
    return outputs;
  }
  try {
    const dunnock::Model model(network, {.threads = 1});
    if (std::ranges::any_of(model.nodes(), is_sized_by_data)) return outputs;
    std::vector<dunnock::Tensor> zeros;
    zeros.reserve(model.inputs().size());
    for (const dunnock::Port& port : model.inputs())
      zeros.emplace_back(port.info.type, port.info.shape);
    const std::vector<dunnock::Input> inputs(zeros.begin(), zeros.end());
    const dunnock::Tensors results = model.session().run(inputs);
    for (std::size_t index = 0; index < outputs.size(); ++index) {
      outputs[index].info.shape = results[index].shape();
    }
  } catch (const dunnock::Error&) {
    // Zeros needn't suit the model. Its sizes then stay unspecified.
  }
  return outputs;
}

}  // namespace armnn::detail
