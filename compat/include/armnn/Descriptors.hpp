#pragma once

// Each layer's settings. Their fields and defaults are Arm NN's.

#include "armnn/descriptors/arithmetic.hpp"
#include "armnn/descriptors/movement.hpp"
#include "armnn/descriptors/windows.hpp"
