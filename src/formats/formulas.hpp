#pragma once

// The formulas that the TFLite and .armnn importers share. In both formats, each tensor declares
// its own type and quantisation.

#include "graph/emitter.hpp"

namespace dunnock::formats {

using ir::Term;

/// Drops the quantisation of integers wider than 16 bits. A bias's scale follows from its operator,
/// and indices sometimes carry one that means nothing.
TensorInfo without_idle_scale(TensorInfo info);
/// The same real values, as nearly as the wanted type and quantisation allow. Where only one side
/// is quantised and the types agree, the stored integers are kept.
Term convert(Term x, const TensorInfo& wanted);
/// The same stored values, with the wanted quantisation. Throws unless the types agree.
Term relabel(Term x, const TensorInfo& wanted);
/// Dequantises x if it is quantised.
Term real(Term x);

/// x, backwards along the axes of an int64 vector, which needn't be a constant.
Term reversed(Term x, Term axes);

}  // namespace dunnock::formats
