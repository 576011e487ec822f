#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>

#include "armnn/BackendId.hpp"
#include "armnn/Deprecated.hpp"
#include "armnn/Exceptions.hpp"
#include "dunnock/shape.hpp"

namespace armnn {

/// Arm NN's own limit is 5.
inline constexpr unsigned int MaxNumOfTensorDimensions = dunnock::kMaxRank;

enum class Status { Success, Failure };

enum class DataType {
  Float16,
  Float32,
  QAsymmU8,
  Signed32,
  Boolean,
  QSymmS16,
  QSymmS8,
  QAsymmS8,
  BFloat16,
  Signed64,
  // The names in 20.08 and before.
  QuantisedAsymm8 = QAsymmU8,
  QuantisedSymm16 = QSymmS16,
  QuantizedSymm8PerAxis = QSymmS8,
};

enum class DataLayout { NCHW = 1, NHWC, NDHWC, NCDHW };
enum class Dimensionality { NotSpecified, Specified, Scalar };
enum class ProfilingDetailsMethod { Undefined, DetailsWithEvents, DetailsOnly };
enum class ShapeInferenceMethod { ValidateOnly, InferAndValidate };

enum class MemorySource : std::uint32_t {
  Undefined = 0,
  Malloc = 1,
  DmaBuf = 2,
  DmaBufProtected = 4,
  Gralloc = 8,
};

/// A port's position among the network's inputs, or among its outputs.
using LayerBindingId = int;
using NetworkId = int;
using ImportedInputId = unsigned int;
using ImportedOutputId = unsigned int;

}  // namespace armnn
