#pragma once

// Where Yocto's packages of Arm NN put this header.
#include <DelegateOptions.hpp>
