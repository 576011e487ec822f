#pragma once

#include <vector>

#include "armnn/Tensor.hpp"

// A recurrent layer's tensors, in the order in which an IStrategy is given those that it has.
// clang-format off
#define DUNNOCK_ARMNN_LSTM_TENSORS(X) \
  X(InputToForgetWeights) X(InputToCellWeights) X(InputToOutputWeights)                          \
  X(RecurrentToForgetWeights) X(RecurrentToCellWeights) X(RecurrentToOutputWeights)              \
  X(ForgetGateBias) X(CellBias) X(OutputGateBias) X(InputToInputWeights)                         \
  X(RecurrentToInputWeights) X(InputGateBias) X(CellToInputWeights) X(CellToForgetWeights)       \
  X(CellToOutputWeights) X(ProjectionWeights) X(ProjectionBias) X(InputLayerNormWeights)         \
  X(ForgetLayerNormWeights) X(CellLayerNormWeights) X(OutputLayerNormWeights)
#define DUNNOCK_ARMNN_QUANTIZED_LSTM_TENSORS(X) \
  X(InputToInputWeights) X(InputToForgetWeights) X(InputToCellWeights) X(InputToOutputWeights)   \
  X(RecurrentToInputWeights) X(RecurrentToForgetWeights) X(RecurrentToCellWeights)               \
  X(RecurrentToOutputWeights) X(InputGateBias) X(ForgetGateBias) X(CellBias) X(OutputGateBias)
// clang-format on

#define DUNNOCK_ARMNN_MEMBER(Name)                                             \
  const Held* m_##Name = nullptr;                                              \
  const Held& Get##Name() const {                                              \
    if (m_##Name == nullptr) throw InvalidArgumentException(#Name " is null"); \
    return *m_##Name;                                                          \
  }
#define DUNNOCK_ARMNN_POINTER(Name) m_##Name,

namespace armnn {
namespace detail {

/// For each name above, such as CellBias, these have the pointer m_CellBias and GetCellBias().
template <typename Held>
struct LstmTensors {
  DUNNOCK_ARMNN_LSTM_TENSORS(DUNNOCK_ARMNN_MEMBER)
  std::vector<const Held*> all() const {
    return {DUNNOCK_ARMNN_LSTM_TENSORS(DUNNOCK_ARMNN_POINTER)};
  }
};

template <typename Held>
struct QuantizedLstmTensors {
  DUNNOCK_ARMNN_QUANTIZED_LSTM_TENSORS(DUNNOCK_ARMNN_MEMBER)
  std::vector<const Held*> all() const {
    return {DUNNOCK_ARMNN_QUANTIZED_LSTM_TENSORS(DUNNOCK_ARMNN_POINTER)};
  }
};

}  // namespace detail

struct LstmInputParams : detail::LstmTensors<ConstTensor> {};
struct LstmInputParamsInfo : detail::LstmTensors<TensorInfo> {};
struct QuantizedLstmInputParams : detail::QuantizedLstmTensors<ConstTensor> {};
struct QuantizedLstmInputParamsInfo : detail::QuantizedLstmTensors<TensorInfo> {};

}  // namespace armnn

#undef DUNNOCK_ARMNN_MEMBER
#undef DUNNOCK_ARMNN_POINTER
