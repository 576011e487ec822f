#pragma once

#include "formats/onnx/proto.hpp"

namespace dunnock::onnx {

/// Readies a graph and its subgraphs for lowering. It joins each dynamically quantised product into
/// one node, drops the nodes that no output needs, and puts the rest in an order in which they can
/// run, with Constants first. Throws on a cycle, or a name that is defined twice.
void arrange(proto::Graph& graph);

/// What a ConvInteger and its dynamic quantisation are joined into. It has Conv's attributes, and
/// takes (x, weights, their scale, their zero point?, an integer bias?, the scale of that bias?).
inline constexpr std::string_view kDynamicConvolution = "dunnock.DynamicQuantizeConv";
/// The same for a QAttention, whose mask and past follow those inputs.
inline constexpr std::string_view kDynamicAttention = "dunnock.DynamicQuantizeAttention";

}  // namespace dunnock::onnx
