#pragma once

// The names of the operators, of their fields and of their enumerators, for code that treats them
// all alike. Compiled files hold these names, so none may change. A test fails if one is missing.

#include <array>
#include <tuple>

#include "dunnock/operators.hpp"

namespace dunnock::ops {

template <typename Owner, typename Member>
struct Field {
  using Type = Member;
  constexpr Field(const char* field_name, Member Owner::*pointer)
      : name(field_name), member(pointer) {}

  const char* name;
  Member Owner::*member;
};

template <typename... Fields>
struct Description {
  constexpr explicit Description(const char* struct_name, Fields... all)
      : name(struct_name), fields(all...) {}

  const char* name;
  std::tuple<Fields...> fields;
};

template <std::size_t Count>
struct Enumeration {
  template <typename... Names>
  constexpr explicit Enumeration(const char* enum_name, Names... all)
      : name(enum_name), enumerators{all...} {}

  const char* name;
  /// By value, from 0.
  std::array<const char*, Count> enumerators;
};
template <typename... Names>
Enumeration(const char*, Names...) -> Enumeration<sizeof...(Names)>;

/// A Description of each struct in dunnock::op.
template <typename Struct>
inline constexpr auto kDescription = nullptr;

/// An Enumeration of each enum that is the type of a field.
template <typename Enum>
inline constexpr auto kEnumeration = nullptr;

/// Calls `visit` with each Field of a struct, in the order of their declaration.
template <typename Struct, typename Visitor>
constexpr void for_each_field(const Visitor& visit) {
  std::apply([&](const auto&... field) { (visit(field), ...); }, kDescription<Struct>.fields);
}

/// Calls `visit` with a std::type_identity of each operator.
template <typename Visitor>
constexpr void for_each_operator(const Visitor& visit) {
  [&]<typename... Ops>(std::type_identity<std::variant<Ops...>>) {
    (visit(std::type_identity<Ops>()), ...);
  }(std::type_identity<Operator>());
}

// Macros, as only they can give a name its own spelling.
#define DUNNOCK_ENUM(Enum, ...) \
  template <>                   \
  inline constexpr auto kEnumeration<op::Enum> = Enumeration(#Enum, __VA_ARGS__)
#define DUNNOCK_STRUCT(Struct, ...)                     \
  template <>                                           \
  inline constexpr auto kDescription<op::Struct> = [] { \
    using Self = op::Struct;                            \
    return Description(#Struct, __VA_ARGS__);           \
  }()
#define DUNNOCK_EMPTY(Struct) \
  template <>                 \
  inline constexpr auto kDescription<op::Struct> = Description(#Struct)
#define FIELD(name) Field(#name, &Self::name)

template <>
inline constexpr auto kEnumeration<DataType> = Enumeration("DataType", "Float32", "Float16",
                                                           "BFloat16", "Float64", "Int8", "UInt8",
                                                           "Int16", "UInt16", "Int32", "UInt32",
                                                           "Int64", "UInt64", "Bool");
DUNNOCK_ENUM(UnaryKind, "Abs", "Negate", "Sign", "Floor", "Ceil", "Round", "Square", "Sqrt",
             "Rsqrt", "Reciprocal", "Exp", "Log", "Erf", "Sin", "Cos", "Tan", "Asin", "Acos",
             "Atan", "Sinh", "Cosh", "Tanh", "Asinh", "Acosh", "Atanh", "Clamp", "LeakyRelu", "Elu",
             "Sigmoid", "HardSigmoid", "HardSwish", "Silu", "Gelu", "GeluTanh", "Softplus", "Not");
DUNNOCK_ENUM(BinaryKind, "Add", "Subtract", "Multiply", "Divide", "FloorDivide", "FloorModulo",
             "Remainder", "Power", "Minimum", "Maximum", "SquaredDifference", "Prelu", "Atan2",
             "And", "Or", "Xor", "ShiftLeft", "ShiftRight");
DUNNOCK_ENUM(CompareKind, "Equal", "NotEqual", "Less", "LessEqual", "Greater", "GreaterEqual");
DUNNOCK_ENUM(Rounding, "TiesToEven", "TiesAway");
DUNNOCK_ENUM(Padding, "Explicit", "Same", "SameLower");
DUNNOCK_ENUM(DynamicQuantization, "None", "RowSymmetric", "RowAsymmetric", "TensorAsymmetric");
DUNNOCK_ENUM(PoolKind, "Max", "Average");
DUNNOCK_ENUM(Interpolation, "Nearest", "Linear", "Cubic");
DUNNOCK_ENUM(Coordinates, "HalfPixel", "HalfPixelSymmetric", "HalfPixelOrZero",
             "HalfPixelUnshifted", "AlignCorners", "Asymmetric", "Region");
DUNNOCK_ENUM(NearestRounding, "HalfDown", "HalfUp", "Floor", "Ceil");
DUNNOCK_ENUM(GridPadding, "Zeros", "Border", "Reflection");
DUNNOCK_ENUM(ReduceKind, "Sum", "Mean", "Max", "Min", "Product");
DUNNOCK_ENUM(PadMode, "Constant", "Edge", "Reflect", "Symmetric", "Wrap");
DUNNOCK_ENUM(ScatterKind, "Replace", "Add", "Multiply", "Max", "Min");
DUNNOCK_ENUM(Distribution, "Uniform", "Normal");

DUNNOCK_STRUCT(Unary, FIELD(kind), FIELD(alpha), FIELD(beta));
DUNNOCK_STRUCT(Binary, FIELD(kind));
DUNNOCK_STRUCT(Compare, FIELD(kind));
DUNNOCK_EMPTY(Select);
DUNNOCK_STRUCT(Cast, FIELD(type));
DUNNOCK_STRUCT(Bitcast, FIELD(type));
DUNNOCK_STRUCT(Quantize, FIELD(rounding));
DUNNOCK_EMPTY(Dequantize);
DUNNOCK_STRUCT(Window, FIELD(strides), FIELD(dilations), FIELD(padding), FIELD(pads_before),
               FIELD(pads_after));
DUNNOCK_STRUCT(Convolution, FIELD(window), FIELD(groups), FIELD(dynamic_quantization));
DUNNOCK_STRUCT(TransposedConvolution, FIELD(window), FIELD(groups), FIELD(output_padding));
DUNNOCK_STRUCT(FullyConnected, FIELD(dynamic_quantization));
DUNNOCK_STRUCT(MatMul, FIELD(transpose_left), FIELD(transpose_right));
DUNNOCK_STRUCT(Pool, FIELD(kind), FIELD(size), FIELD(window), FIELD(ceil_mode),
               FIELD(count_padding), FIELD(rounding), FIELD(indices), FIELD(keep_first));
DUNNOCK_STRUCT(Resize, FIELD(axes), FIELD(interpolation), FIELD(coordinates), FIELD(rounding),
               FIELD(cubic_coefficient), FIELD(exclude_outside), FIELD(antialias),
               FIELD(extrapolation));
DUNNOCK_STRUCT(GridSample, FIELD(interpolation), FIELD(padding), FIELD(align_corners));
DUNNOCK_STRUCT(RoiAlign, FIELD(kind), FIELD(height), FIELD(width), FIELD(samples), FIELD(scale),
               FIELD(half_pixel));
DUNNOCK_STRUCT(Reduce, FIELD(kind), FIELD(keep_dimensions), FIELD(empty_axes_mean_all));
DUNNOCK_STRUCT(ArgReduce, FIELD(axis), FIELD(largest), FIELD(keep_dimensions),
               FIELD(last_of_equals));
DUNNOCK_STRUCT(CumulativeSum, FIELD(exclusive), FIELD(reverse));
DUNNOCK_STRUCT(TopK, FIELD(axis), FIELD(largest));
DUNNOCK_STRUCT(Softmax, FIELD(axis), FIELD(beta), FIELD(logarithm));
DUNNOCK_STRUCT(LayerNormalization, FIELD(axis), FIELD(epsilon), FIELD(subtract_mean));
DUNNOCK_STRUCT(LocalResponseNormalization, FIELD(before), FIELD(after), FIELD(bias), FIELD(alpha),
               FIELD(beta));
DUNNOCK_STRUCT(Fourier, FIELD(axis), FIELD(inverse), FIELD(one_sided));
DUNNOCK_EMPTY(Determinant);
DUNNOCK_EMPTY(ShapeOf);
DUNNOCK_EMPTY(Range);
DUNNOCK_STRUCT(Reshape, FIELD(zero_keeps_dimension));
DUNNOCK_EMPTY(Squeeze);
DUNNOCK_EMPTY(Unsqueeze);
DUNNOCK_EMPTY(Transpose);
DUNNOCK_EMPTY(Broadcast);
DUNNOCK_EMPTY(Tile);
DUNNOCK_EMPTY(Slice);
DUNNOCK_STRUCT(StridedSlice, FIELD(begin_mask), FIELD(end_mask), FIELD(ellipsis_mask),
               FIELD(new_axis_mask), FIELD(shrink_axis_mask), FIELD(end_is_length));
DUNNOCK_STRUCT(Concatenate, FIELD(axis));
DUNNOCK_STRUCT(Split, FIELD(axis), FIELD(count));
DUNNOCK_STRUCT(Pad, FIELD(mode));
DUNNOCK_EMPTY(SpaceToBatch);
DUNNOCK_EMPTY(BatchToSpace);
DUNNOCK_STRUCT(SpaceToDepth, FIELD(block));
DUNNOCK_STRUCT(DepthToSpace, FIELD(block), FIELD(channel_outermost));
DUNNOCK_STRUCT(Gather, FIELD(axis), FIELD(batch_dimensions));
DUNNOCK_STRUCT(GatherElements, FIELD(axis));
DUNNOCK_STRUCT(GatherNd, FIELD(batch_dimensions));
DUNNOCK_STRUCT(ScatterElements, FIELD(axis), FIELD(kind));
DUNNOCK_STRUCT(ScatterNd, FIELD(kind));
DUNNOCK_EMPTY(NonZero);
DUNNOCK_STRUCT(Unique, FIELD(axis), FIELD(sorted));
DUNNOCK_STRUCT(NonMaxSuppression, FIELD(centre_and_size));
DUNNOCK_STRUCT(DetectionPostProcess, FIELD(classes), FIELD(max_detections),
               FIELD(max_classes_per_detection), FIELD(detections_per_class),
               FIELD(per_class_suppression), FIELD(score_threshold), FIELD(overlap_threshold),
               FIELD(y_scale), FIELD(x_scale), FIELD(height_scale), FIELD(width_scale));
DUNNOCK_STRUCT(Random, FIELD(distribution), FIELD(seed));
DUNNOCK_EMPTY(If);
DUNNOCK_STRUCT(Loop, FIELD(carried), FIELD(scanned), FIELD(reverse));
DUNNOCK_STRUCT(ReadVariable, FIELD(variable));
DUNNOCK_STRUCT(WriteVariable, FIELD(variable));
DUNNOCK_STRUCT(Attribute, FIELD(name), FIELD(value));
DUNNOCK_STRUCT(Custom, FIELD(name), FIELD(options), FIELD(domain), FIELD(attributes));

#undef FIELD
#undef DUNNOCK_EMPTY
#undef DUNNOCK_STRUCT
#undef DUNNOCK_ENUM

}  // namespace dunnock::ops
