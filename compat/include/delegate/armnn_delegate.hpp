#pragma once

// Where Yocto's packages of Arm NN put this header.
#include <armnn_delegate.hpp>
