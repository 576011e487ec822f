#pragma once

// Programs that only parse models often include this. The descriptors themselves are for building
// networks, where Dunnock has <dunnock/operators.hpp>.

#include "armnn/Tensor.hpp"
