# Written by tools/mirror_operators.py from include/dunnock/operators.hpp. Don't edit it.
"""The choices among the attributes in dunnock.op, which offers these names too."""

from typing import Literal

UnaryKind = Literal[
    "abs",
    "negate",
    "sign",
    "floor",
    "ceil",
    "round",  # Ties to even.
    "square",
    "sqrt",
    "rsqrt",
    "reciprocal",
    "exp",
    "log",
    "erf",
    "sin",
    "cos",
    "tan",
    "asin",
    "acos",
    "atan",
    "sinh",
    "cosh",
    "tanh",
    "asinh",
    "acosh",
    "atanh",
    "clamp",  # min(max(x, alpha), beta). ReLU is 0 to infinity.
    "leaky_relu",  # x < 0 ? alpha * x : x
    "elu",  # x < 0 ? alpha * (exp(x) - 1) : x
    "sigmoid",
    "hard_sigmoid",  # clamp(alpha * x + beta, 0, 1)
    "hard_swish",  # x * clamp(x / 6 + 0.5, 0, 1)
    "silu",  # x * sigmoid(x)
    "gelu",
    "gelu_tanh",
    "softplus",
    "not",  # Logical for bool, bitwise for integers.
]

BinaryKind = Literal[
    "add",
    "subtract",
    "multiply",
    "divide",  # Integers truncate.
    "floor_divide",
    "floor_modulo",  # Has the divisor's sign.
    "remainder",  # Has the dividend's sign.
    "power",
    "minimum",
    "maximum",
    "squared_difference",
    "prelu",  # left < 0 ? left * right : left
    "atan2",
    "and",  # And, Or and Xor are logical for bool, bitwise for integers.
    "or",
    "xor",
    "shift_left",
    "shift_right",
]

CompareKind = Literal[
    "equal",
    "not_equal",
    "less",
    "less_equal",
    "greater",
    "greater_equal",
]

Rounding = Literal[
    "ties_to_even",
    "ties_away",
]

Padding = Literal[
    "explicit",
    "same",  # Gives ceil(input / stride) outputs, with any odd padding at the end.
    "same_lower",  # The same, with any odd padding at the start.
]

# How a product of float32 inputs and quantised 8-bit weights quantises those inputs as it runs. A
# row is one vector of a FullyConnected, or one image of a Convolution.
DynamicQuantization = Literal[
    "none",
    "row_symmetric",
    "row_asymmetric",
    "tensor_asymmetric",
]

PoolKind = Literal[
    "max",
    "average",
]

Interpolation = Literal[
    "nearest",
    "linear",
    "cubic",
]

# Where output index i lies in the input.
Coordinates = Literal[
    "half_pixel",  # (i + 0.5) / scale - 0.5
    "half_pixel_symmetric",  # The same, centred where input * scale isn't whole.
    "half_pixel_or_zero",  # The same as HalfPixel, but 0 if there is one output.
    "half_pixel_unshifted",  # (i + 0.5) / scale
    "align_corners",  # i * (input - 1) / (output - 1)
    "asymmetric",  # i / scale
    "region",  # As AlignCorners, within the given region.
]

NearestRounding = Literal[
    "half_down",
    "half_up",
    "floor",
    "ceil",
]

GridPadding = Literal[
    "zeros",
    "border",
    "reflection",
]

# For bool, Max is "any" and Min is "all".
ReduceKind = Literal[
    "sum",
    "mean",
    "max",
    "min",
    "product",
]

PadMode = Literal[
    "constant",
    "edge",
    "reflect",
    "symmetric",
    "wrap",
]

ScatterKind = Literal[
    "replace",
    "add",
    "multiply",
    "max",
    "min",
]

Distribution = Literal[
    "uniform",
    "normal",
]
