#pragma once

// ExecuteNetwork's tensor files, and the form in which it prints.

#include <string>
#include <vector>

#include "dunnock/network.hpp"

namespace dunnock::cli {

/// Zero bytes, in the shapes that the model has or suggests. An unknown batch is 1.
std::vector<Tensor> zeros_for(const std::vector<Port>& ports);

/// Reads a .npy file, or else the numbers in a text file, which may start as a written one does.
/// Those are the stored values of a quantised input, or with `quantizes` its real ones.
Tensor read_tensor_file(const std::string& path, const Port& port, bool quantizes);

/// Writes a .npy file, or else "NAME, TYPE : " and the values, with enough digits to read them
/// back. The type is the port's, as in Arm NN.
void write_tensor_file(const std::string& path, const Port& port, const Tensor& tensor);

/// A line with "NAME: " and the values. Floats have six decimals.
std::string tensor_line(const std::string& name, const Tensor& tensor);

}  // namespace dunnock::cli
