// Written by tools/mirror_operators.py from include/dunnock/operators.hpp. Don't edit it.
// Define the macros of the rows that you want, and then include it.

#ifdef DUNNOCK_OPERATOR
DUNNOCK_OPERATOR(Unary)
DUNNOCK_OPERATOR(Binary)
DUNNOCK_OPERATOR(Compare)
DUNNOCK_OPERATOR(Select)
DUNNOCK_OPERATOR(Cast)
DUNNOCK_OPERATOR(Bitcast)
DUNNOCK_OPERATOR(Quantize)
DUNNOCK_OPERATOR(Dequantize)
DUNNOCK_OPERATOR(Convolution)
DUNNOCK_OPERATOR(TransposedConvolution)
DUNNOCK_OPERATOR(FullyConnected)
DUNNOCK_OPERATOR(MatMul)
DUNNOCK_OPERATOR(Pool)
DUNNOCK_OPERATOR(Resize)
DUNNOCK_OPERATOR(GridSample)
DUNNOCK_OPERATOR(RoiAlign)
DUNNOCK_OPERATOR(Reduce)
DUNNOCK_OPERATOR(ArgReduce)
DUNNOCK_OPERATOR(CumulativeSum)
DUNNOCK_OPERATOR(TopK)
DUNNOCK_OPERATOR(Softmax)
DUNNOCK_OPERATOR(LayerNormalization)
DUNNOCK_OPERATOR(LocalResponseNormalization)
DUNNOCK_OPERATOR(Fourier)
DUNNOCK_OPERATOR(Determinant)
DUNNOCK_OPERATOR(ShapeOf)
DUNNOCK_OPERATOR(Range)
DUNNOCK_OPERATOR(Reshape)
DUNNOCK_OPERATOR(Squeeze)
DUNNOCK_OPERATOR(Unsqueeze)
DUNNOCK_OPERATOR(Transpose)
DUNNOCK_OPERATOR(Broadcast)
DUNNOCK_OPERATOR(Tile)
DUNNOCK_OPERATOR(Slice)
DUNNOCK_OPERATOR(StridedSlice)
DUNNOCK_OPERATOR(Concatenate)
DUNNOCK_OPERATOR(Split)
DUNNOCK_OPERATOR(Pad)
DUNNOCK_OPERATOR(SpaceToBatch)
DUNNOCK_OPERATOR(BatchToSpace)
DUNNOCK_OPERATOR(SpaceToDepth)
DUNNOCK_OPERATOR(DepthToSpace)
DUNNOCK_OPERATOR(Gather)
DUNNOCK_OPERATOR(GatherElements)
DUNNOCK_OPERATOR(GatherNd)
DUNNOCK_OPERATOR(ScatterElements)
DUNNOCK_OPERATOR(ScatterNd)
DUNNOCK_OPERATOR(NonZero)
DUNNOCK_OPERATOR(Unique)
DUNNOCK_OPERATOR(NonMaxSuppression)
DUNNOCK_OPERATOR(DetectionPostProcess)
DUNNOCK_OPERATOR(Random)
DUNNOCK_OPERATOR(If)
DUNNOCK_OPERATOR(Loop)
DUNNOCK_OPERATOR(ReadVariable)
DUNNOCK_OPERATOR(WriteVariable)
DUNNOCK_OPERATOR(Custom)
DUNNOCK_OPERATOR(PackedFullyConnected)
DUNNOCK_OPERATOR(Rotary)
DUNNOCK_OPERATOR(Attention)
#undef DUNNOCK_OPERATOR
#endif

#ifdef DUNNOCK_ENUM
DUNNOCK_ENUM(DataType, "DataType", "Float32", "Float16", "BFloat16", "Float64", "Int8", "UInt8",
             "Int16", "UInt16", "Int32", "UInt32", "Int64", "UInt64", "Bool")
DUNNOCK_ENUM(op::UnaryKind, "UnaryKind", "Abs", "Negate", "Sign", "Floor", "Ceil", "Round",
             "Square", "Sqrt", "Rsqrt", "Reciprocal", "Exp", "Log", "Erf", "Sin", "Cos", "Tan",
             "Asin", "Acos", "Atan", "Sinh", "Cosh", "Tanh", "Asinh", "Acosh", "Atanh", "Clamp",
             "LeakyRelu", "Elu", "Sigmoid", "HardSigmoid", "HardSwish", "Silu", "Gelu", "GeluTanh",
             "Softplus", "Not")
DUNNOCK_ENUM(op::BinaryKind, "BinaryKind", "Add", "Subtract", "Multiply", "Divide", "FloorDivide",
             "FloorModulo", "Remainder", "Power", "Minimum", "Maximum", "SquaredDifference",
             "Prelu", "Atan2", "And", "Or", "Xor", "ShiftLeft", "ShiftRight")
DUNNOCK_ENUM(op::CompareKind, "CompareKind", "Equal", "NotEqual", "Less", "LessEqual", "Greater",
             "GreaterEqual")
DUNNOCK_ENUM(op::Rounding, "Rounding", "TiesToEven", "TiesAway")
DUNNOCK_ENUM(op::Padding, "Padding", "Explicit", "Same", "SameLower")
DUNNOCK_ENUM(op::DynamicQuantization, "DynamicQuantization", "None", "RowSymmetric",
             "RowAsymmetric", "TensorAsymmetric")
DUNNOCK_ENUM(op::PoolKind, "PoolKind", "Max", "Average")
DUNNOCK_ENUM(op::Interpolation, "Interpolation", "Nearest", "Linear", "Cubic")
DUNNOCK_ENUM(op::Coordinates, "Coordinates", "HalfPixel", "HalfPixelSymmetric", "HalfPixelOrZero",
             "HalfPixelUnshifted", "AlignCorners", "Asymmetric", "Region")
DUNNOCK_ENUM(op::NearestRounding, "NearestRounding", "HalfDown", "HalfUp", "Floor", "Ceil")
DUNNOCK_ENUM(op::GridPadding, "GridPadding", "Zeros", "Border", "Reflection")
DUNNOCK_ENUM(op::ReduceKind, "ReduceKind", "Sum", "Mean", "Max", "Min", "Product")
DUNNOCK_ENUM(op::PadMode, "PadMode", "Constant", "Edge", "Reflect", "Symmetric", "Wrap")
DUNNOCK_ENUM(op::ScatterKind, "ScatterKind", "Replace", "Add", "Multiply", "Max", "Min")
DUNNOCK_ENUM(op::Distribution, "Distribution", "Uniform", "Normal")
#undef DUNNOCK_ENUM
#endif

#ifdef DUNNOCK_STRUCT
DUNNOCK_STRUCT(Unary, "Unary", DUNNOCK_FIELD(kind), DUNNOCK_FIELD(alpha), DUNNOCK_FIELD(beta))
DUNNOCK_STRUCT(Binary, "Binary", DUNNOCK_FIELD(kind))
DUNNOCK_STRUCT(Compare, "Compare", DUNNOCK_FIELD(kind))
DUNNOCK_STRUCT(Select, "Select")
DUNNOCK_STRUCT(Cast, "Cast", DUNNOCK_FIELD(type))
DUNNOCK_STRUCT(Bitcast, "Bitcast", DUNNOCK_FIELD(type))
DUNNOCK_STRUCT(Quantize, "Quantize", DUNNOCK_FIELD(rounding))
DUNNOCK_STRUCT(Dequantize, "Dequantize")
DUNNOCK_STRUCT(Window, "Window", DUNNOCK_FIELD(strides), DUNNOCK_FIELD(dilations),
               DUNNOCK_FIELD(padding), DUNNOCK_FIELD(pads_before), DUNNOCK_FIELD(pads_after))
DUNNOCK_STRUCT(Convolution, "Convolution", DUNNOCK_FIELD(window), DUNNOCK_FIELD(groups),
               DUNNOCK_FIELD(dynamic_quantization))
DUNNOCK_STRUCT(TransposedConvolution, "TransposedConvolution", DUNNOCK_FIELD(window),
               DUNNOCK_FIELD(groups), DUNNOCK_FIELD(output_padding))
DUNNOCK_STRUCT(FullyConnected, "FullyConnected", DUNNOCK_FIELD(dynamic_quantization))
DUNNOCK_STRUCT(PackedFullyConnected, "PackedFullyConnected", DUNNOCK_FIELD(bits),
               DUNNOCK_FIELD(quantize_input), DUNNOCK_FIELD(experts))
DUNNOCK_STRUCT(MatMul, "MatMul", DUNNOCK_FIELD(transpose_left), DUNNOCK_FIELD(transpose_right))
DUNNOCK_STRUCT(Pool, "Pool", DUNNOCK_FIELD(kind), DUNNOCK_FIELD(size), DUNNOCK_FIELD(window),
               DUNNOCK_FIELD(ceil_mode), DUNNOCK_FIELD(count_padding), DUNNOCK_FIELD(rounding),
               DUNNOCK_FIELD(indices), DUNNOCK_FIELD(keep_first))
DUNNOCK_STRUCT(Resize, "Resize", DUNNOCK_FIELD(axes), DUNNOCK_FIELD(interpolation),
               DUNNOCK_FIELD(coordinates), DUNNOCK_FIELD(rounding),
               DUNNOCK_FIELD(cubic_coefficient), DUNNOCK_FIELD(exclude_outside),
               DUNNOCK_FIELD(antialias), DUNNOCK_FIELD(extrapolation))
DUNNOCK_STRUCT(GridSample, "GridSample", DUNNOCK_FIELD(interpolation), DUNNOCK_FIELD(padding),
               DUNNOCK_FIELD(align_corners))
DUNNOCK_STRUCT(RoiAlign, "RoiAlign", DUNNOCK_FIELD(kind), DUNNOCK_FIELD(height),
               DUNNOCK_FIELD(width), DUNNOCK_FIELD(samples), DUNNOCK_FIELD(scale),
               DUNNOCK_FIELD(half_pixel))
DUNNOCK_STRUCT(Rotary, "Rotary", DUNNOCK_FIELD(interleaved), DUNNOCK_FIELD(kept_heads))
DUNNOCK_STRUCT(Attention, "Attention", DUNNOCK_FIELD(scale), DUNNOCK_FIELD(cap),
               DUNNOCK_FIELD(before), DUNNOCK_FIELD(after), DUNNOCK_FIELD(packed_key_heads),
               DUNNOCK_FIELD(keys_by_head), DUNNOCK_FIELD(zero_if_blind))
DUNNOCK_STRUCT(Reduce, "Reduce", DUNNOCK_FIELD(kind), DUNNOCK_FIELD(keep_dimensions),
               DUNNOCK_FIELD(empty_axes_mean_all))
DUNNOCK_STRUCT(ArgReduce, "ArgReduce", DUNNOCK_FIELD(axis), DUNNOCK_FIELD(largest),
               DUNNOCK_FIELD(keep_dimensions), DUNNOCK_FIELD(last_of_equals))
DUNNOCK_STRUCT(CumulativeSum, "CumulativeSum", DUNNOCK_FIELD(exclusive), DUNNOCK_FIELD(reverse))
DUNNOCK_STRUCT(TopK, "TopK", DUNNOCK_FIELD(axis), DUNNOCK_FIELD(largest))
DUNNOCK_STRUCT(Softmax, "Softmax", DUNNOCK_FIELD(axis), DUNNOCK_FIELD(beta),
               DUNNOCK_FIELD(logarithm))
DUNNOCK_STRUCT(LayerNormalization, "LayerNormalization", DUNNOCK_FIELD(axis),
               DUNNOCK_FIELD(epsilon), DUNNOCK_FIELD(subtract_mean))
DUNNOCK_STRUCT(LocalResponseNormalization, "LocalResponseNormalization", DUNNOCK_FIELD(before),
               DUNNOCK_FIELD(after), DUNNOCK_FIELD(bias), DUNNOCK_FIELD(alpha), DUNNOCK_FIELD(beta))
DUNNOCK_STRUCT(Fourier, "Fourier", DUNNOCK_FIELD(axis), DUNNOCK_FIELD(inverse),
               DUNNOCK_FIELD(one_sided))
DUNNOCK_STRUCT(Determinant, "Determinant")
DUNNOCK_STRUCT(ShapeOf, "ShapeOf")
DUNNOCK_STRUCT(Range, "Range")
DUNNOCK_STRUCT(Reshape, "Reshape", DUNNOCK_FIELD(zero_keeps_dimension))
DUNNOCK_STRUCT(Squeeze, "Squeeze")
DUNNOCK_STRUCT(Unsqueeze, "Unsqueeze")
DUNNOCK_STRUCT(Transpose, "Transpose")
DUNNOCK_STRUCT(Broadcast, "Broadcast")
DUNNOCK_STRUCT(Tile, "Tile")
DUNNOCK_STRUCT(Slice, "Slice")
DUNNOCK_STRUCT(StridedSlice, "StridedSlice", DUNNOCK_FIELD(begin_mask), DUNNOCK_FIELD(end_mask),
               DUNNOCK_FIELD(ellipsis_mask), DUNNOCK_FIELD(new_axis_mask),
               DUNNOCK_FIELD(shrink_axis_mask), DUNNOCK_FIELD(end_is_length))
DUNNOCK_STRUCT(Concatenate, "Concatenate", DUNNOCK_FIELD(axis))
DUNNOCK_STRUCT(Split, "Split", DUNNOCK_FIELD(axis), DUNNOCK_FIELD(count))
DUNNOCK_STRUCT(Pad, "Pad", DUNNOCK_FIELD(mode))
DUNNOCK_STRUCT(SpaceToBatch, "SpaceToBatch")
DUNNOCK_STRUCT(BatchToSpace, "BatchToSpace")
DUNNOCK_STRUCT(SpaceToDepth, "SpaceToDepth", DUNNOCK_FIELD(block))
DUNNOCK_STRUCT(DepthToSpace, "DepthToSpace", DUNNOCK_FIELD(block), DUNNOCK_FIELD(channel_outermost))
DUNNOCK_STRUCT(Gather, "Gather", DUNNOCK_FIELD(axis), DUNNOCK_FIELD(batch_dimensions))
DUNNOCK_STRUCT(GatherElements, "GatherElements", DUNNOCK_FIELD(axis))
DUNNOCK_STRUCT(GatherNd, "GatherNd", DUNNOCK_FIELD(batch_dimensions))
DUNNOCK_STRUCT(ScatterElements, "ScatterElements", DUNNOCK_FIELD(axis), DUNNOCK_FIELD(kind))
DUNNOCK_STRUCT(ScatterNd, "ScatterNd", DUNNOCK_FIELD(kind))
DUNNOCK_STRUCT(NonZero, "NonZero")
DUNNOCK_STRUCT(Unique, "Unique", DUNNOCK_FIELD(axis), DUNNOCK_FIELD(sorted))
DUNNOCK_STRUCT(NonMaxSuppression, "NonMaxSuppression", DUNNOCK_FIELD(centre_and_size))
DUNNOCK_STRUCT(DetectionPostProcess, "DetectionPostProcess", DUNNOCK_FIELD(classes),
               DUNNOCK_FIELD(max_detections), DUNNOCK_FIELD(max_classes_per_detection),
               DUNNOCK_FIELD(detections_per_class), DUNNOCK_FIELD(per_class_suppression),
               DUNNOCK_FIELD(score_threshold), DUNNOCK_FIELD(overlap_threshold),
               DUNNOCK_FIELD(y_scale), DUNNOCK_FIELD(x_scale), DUNNOCK_FIELD(height_scale),
               DUNNOCK_FIELD(width_scale))
DUNNOCK_STRUCT(Random, "Random", DUNNOCK_FIELD(distribution), DUNNOCK_FIELD(seed))
DUNNOCK_STRUCT(If, "If")
DUNNOCK_STRUCT(Loop, "Loop", DUNNOCK_FIELD(carried), DUNNOCK_FIELD(scanned), DUNNOCK_FIELD(reverse))
DUNNOCK_STRUCT(ReadVariable, "ReadVariable", DUNNOCK_FIELD(variable))
DUNNOCK_STRUCT(WriteVariable, "WriteVariable", DUNNOCK_FIELD(variable))
DUNNOCK_STRUCT(Attribute, "Attribute", DUNNOCK_FIELD(name), DUNNOCK_FIELD(value))
DUNNOCK_STRUCT(Custom, "Custom", DUNNOCK_FIELD(name), DUNNOCK_FIELD(options), DUNNOCK_FIELD(domain),
               DUNNOCK_FIELD(attributes))
#undef DUNNOCK_STRUCT
#endif
