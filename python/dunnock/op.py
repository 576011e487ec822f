# Written by tools/mirror_operators.py from include/dunnock/operators.hpp. Don't edit it.
"""The operators that a Builder adds.

Each class holds an operator's attributes, and its docstring gives the inputs in order, where `?`
marks an optional one. Spatial operators are channels-last: [batch, spatial..., channels]. Negative
axes count from the end. Inputs that hold sizes, axes or indices are int32 or int64.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import DTypeLike

from ._kinds import (
    BinaryKind,
    CompareKind,
    Coordinates,
    Distribution,
    DynamicQuantization,
    GridPadding,
    Interpolation,
    NearestRounding,
    Padding,
    PadMode,
    PoolKind,
    ReduceKind,
    Rounding,
    ScatterKind,
    UnaryKind,
)


class Operator:
    """The base of all operators."""


# Elementwise


@dataclass(frozen=True)
class Unary(Operator):
    """(x)"""

    kind: UnaryKind = "abs"
    alpha: float = 0
    beta: float = 0


@dataclass(frozen=True)
class Binary(Operator):
    """(left, right), of one type, broadcast as in NumPy."""

    kind: BinaryKind = "add"


@dataclass(frozen=True)
class Compare(Operator):
    """(left, right), of one type, broadcast. Gives bool. Quantised operands compare by real
    value."""

    kind: CompareKind = "equal"


@dataclass(frozen=True)
class Select(Operator):
    """(condition, if_true, if_false), broadcast."""


@dataclass(frozen=True)
class Cast(Operator):
    """(x). Converts stored values, and ignores quantisation. Floats truncate and saturate to
    integers, with NaN as 0; integers wrap."""

    type: DTypeLike = "float32"


@dataclass(frozen=True)
class Bitcast(Operator):
    """(x). The same bytes as another type, with the result's quantisation if one is given. A
    narrower type adds an innermost axis, and a wider one removes it."""

    type: DTypeLike = "float32"


@dataclass(frozen=True)
class Quantize(Operator):
    """(x), float32 or quantised. Gives the result's type and quantisation."""

    rounding: Rounding = "ties_to_even"


@dataclass(frozen=True)
class Dequantize(Operator):
    """(x), quantised. Gives float32."""


# Windows and products


@dataclass(frozen=True)
class Window:
    """How a window moves over one to three spatial axes. Each list has an entry for each axis, or
    is empty, which means strides and dilations of 1 and pads of 0."""

    strides: Sequence[int] = ()
    dilations: Sequence[int] = ()
    padding: Padding = "explicit"
    pads_before: Sequence[int] = ()
    pads_after: Sequence[int] = ()


@dataclass(frozen=True)
class Convolution(Operator):
    """(x, weights [outputs, window..., channels / groups], bias?). A depthwise convolution has as
    many groups as channels. A quantised one has an int32 bias (or int64, for int16 inputs), whose
    scale is taken to be the input's times the weights'."""

    window: Window = Window()
    groups: int = 1
    dynamic_quantization: DynamicQuantization = "none"


@dataclass(frozen=True)
class TransposedConvolution(Operator):
    """(x, weights [outputs, window..., channels / groups], bias?, spatial output sizes?). Input i
    and tap k add to output i * stride + k * dilation - pad_before. "same" gives input * stride
    outputs unless the sizes are given, and crops what is over, if anything, from both ends."""

    window: Window = Window()
    groups: int = 1
    output_padding: Sequence[int] = ()  # Added at the end of each axis.


@dataclass(frozen=True)
class FullyConnected(Operator):
    """(x [..., inputs], weights [outputs, inputs], bias?), with types as for Convolution."""

    dynamic_quantization: DynamicQuantization = "none"


@dataclass(frozen=True)
class PackedFullyConnected(Operator):
    """(float32 x [..., inputs], weights, scales?, zero points?, float32 bias?, choices?). A
    FullyConnected whose weights stay as narrow as they are stored. Without scales they are
    [outputs, inputs], of float16, bfloat16 or float32. With scales [outputs, blocks] of those
    types, they are uint8 [outputs, blocks, bytes], and hold unsigned codes, the earlier in the
    lower bits. A weight is then (code - zero point) * scale, and the last block may end in codes
    that are unused. Zero points are [outputs, blocks], of uint8 or float32, and by default 2^(bits
    - 1)."""

    bits: int = 4  # In a code: 2, 4 or 8. A block has a multiple of 8 codes.
    # Whether each 32 inputs are first rounded to whole multiples of their largest magnitude over
    # 127. It needs blocks of a multiple of 32 codes.
    quantize_input: bool = False
    # The weights, scales, zero points and bias are those of so many layers, one after another. The
    # choices, of x's shape less its last axis, say which layer each row of x meets.
    experts: int = 1


@dataclass(frozen=True)
class MatMul(Operator):
    """(left, right), as NumPy's matmul. The flags swap an operand's last two axes first."""

    transpose_left: bool = False
    transpose_right: bool = False


@dataclass(frozen=True)
class Pool(Operator):
    """(x)"""

    kind: PoolKind = "max"
    size: Sequence[int] = ()
    window: Window = Window()
    # Keeps a last window that overhangs, unless it would start past the input.
    ceil_mode: bool = False
    # Whether padding, though never overhang, counts in an average's divisor.
    count_padding: bool = False
    # "ties_away" divides the sum of the stored integers, and keeps the input's quantisation.
    rounding: Rounding = "ties_to_even"
    # Adds an int64 output: where each maximum is in its image, as a row-major spatial index.
    indices: bool = False
    # Keeps a first window that overhangs by less than a stride, which is otherwise an error.
    keep_first: bool = False


@dataclass(frozen=True)
class Resize(Operator):
    """(x, sizes?, float32 scales?, float32 region?), each with an entry for each of `axes`; the
    region has all starts, then all ends, as fractions. Without sizes, they are floor(input *
    scale); without scales, those are size / input."""

    axes: Sequence[int] = ()
    interpolation: Interpolation = "nearest"
    coordinates: Coordinates = "half_pixel"
    rounding: NearestRounding = "half_down"
    cubic_coefficient: float = -0.75
    exclude_outside: bool = False
    antialias: bool = False
    extrapolation: float = 0  # The value outside the input, for "region".


@dataclass(frozen=True)
class GridSample(Operator):
    """(x, grid [batch, output spatial..., spatial axes]). The grid runs from -1 to 1, and names the
    innermost spatial axis first."""

    interpolation: Interpolation = "linear"
    padding: GridPadding = "zeros"
    align_corners: bool = False


@dataclass(frozen=True)
class RoiAlign(Operator):
    """(x, regions [count, 4] as x1 y1 x2 y2, batch indices [count]). Gives [count, height, width,
    channels]."""

    kind: PoolKind = "average"
    height: int = 1
    width: int = 1
    samples: int = 0  # Along each side of a bin; 0 follows the bin's size.
    scale: float = 1
    half_pixel: bool = True


# Attention


@dataclass(frozen=True)
class Rotary(Operator):
    """(x [batch, tokens, heads, size], cosines, sines), all float32. The tables are [batch or 1,
    tokens, rotated], for the first `rotated` elements of each head. Those are in pairs (a, b), and
    become a * cosine - b * sine and b * cosine + a * sine, each with its own entries of the
    tables."""

    # Whether a pair is two neighbours. Otherwise it has one element from each half.
    interleaved: bool = False
    kept_heads: int = 0  # So many of the last heads stay as they are.


@dataclass(frozen=True)
class Attention(Operator):
    """(queries [batch, tokens, heads, size], keys? [batch, keys, key heads, size], values? [batch,
    keys, key heads, value size], mask?, past keys?, past values?, offsets? [batch], lengths?
    [batch], total?, sinks? [heads]). Gives float32 [batch, tokens, heads, value size]: for each
    query, the values weighted by the softmax of its scores with the keys that it sees. Neighbouring
    heads share a key head. The mask broadcasts to [batch, heads, tokens, all keys]: float32 is
    added to the scores, and bool is false where a key is hidden. Keys from a sequence's length on
    are hidden. A sink is one more score, whose value is zero. Query i is at position offset + i
    among the keys, and the default offset is 0. With past keys and values, [batch, key heads, past,
    size] of float32 or float16, it attends to two more outputs of that type and layout: the past,
    padded with zeros to `total` if that is more, with the new keys or values written from the
    offset on. The defaults are then an offset of `past`, a total of past + keys, and a length of
    offset + keys."""

    scale: float = 0  # The factor of a score. 0 stands for 1 / sqrt(size).
    cap: float = 0  # If positive, a score s becomes cap * tanh(s / cap), before the mask is added.
    # A query sees keys from so many positions before its own to so many after it, where a negative
    # number is no bound. Causal attention has an `after` of 0.
    before: int = -1
    after: int = -1
    # If positive, the keys and values are left out. They are the first input's last heads: so many
    # of keys, and then so many of values.
    packed_key_heads: int = 0
    keys_by_head: bool = False  # Whether the keys and values are [batch, key heads, keys, size].
    # Whether a query whose scores are all hidden or -infinity gives zeros. Otherwise it gives NaN,
    # unless there are no keys at all.
    zero_if_blind: bool = True


# Along axes


@dataclass(frozen=True)
class Reduce(Operator):
    """(x, axes?). Axes may repeat. Without that input, every axis is reduced."""

    kind: ReduceKind = "sum"
    keep_dimensions: bool = False
    empty_axes_mean_all: bool = False  # Otherwise an empty list reduces nothing.


@dataclass(frozen=True)
class ArgReduce(Operator):
    """(x). Gives the int64 index of the largest or smallest element."""

    axis: int = -1
    largest: bool = True
    keep_dimensions: bool = False
    last_of_equals: bool = False


@dataclass(frozen=True)
class CumulativeSum(Operator):
    """(x, axis)"""

    exclusive: bool = False
    reverse: bool = False


@dataclass(frozen=True)
class TopK(Operator):
    """(x, count). Gives sorted values and their int64 indices. Of equals, the earlier comes
    first."""

    axis: int = -1
    largest: bool = True


@dataclass(frozen=True)
class Softmax(Operator):
    """(x). The softmax of beta * x, or its logarithm."""

    axis: int = -1
    beta: float = 1
    logarithm: bool = False


@dataclass(frozen=True)
class LayerNormalization(Operator):
    """(x, scale?, bias?). Normalises over the axes from `axis` on; scale and bias broadcast to x.
    Without `subtract_mean` it is RMS normalisation."""

    axis: int = -1
    epsilon: float = 1e-5
    subtract_mean: bool = True


@dataclass(frozen=True)
class LocalResponseNormalization(Operator):
    """(x). x / (bias + alpha * sum of squares over channels c - before to c + after) ^ beta."""

    before: int = 0
    after: int = 0
    bias: float = 1
    alpha: float = 1
    beta: float = 0.5


@dataclass(frozen=True)
class Fourier(Operator):
    """(x [..., 1 or 2], length?). The discrete Fourier transform along `axis`, which is cut or
    padded with zeros to the length. The last axis holds real and imaginary parts, and is 2 in the
    result."""

    axis: int = -2
    inverse: bool = False
    one_sided: bool = False  # Keeps the first length / 2 + 1 frequencies.


@dataclass(frozen=True)
class Determinant(Operator):
    """(x [..., n, n])"""


# Shapes and movement. These keep their input's type and quantisation.


@dataclass(frozen=True)
class ShapeOf(Operator):
    """(x). Gives its dimensions, as int64."""


@dataclass(frozen=True)
class Range(Operator):
    """(start, limit, step), scalars of one type."""


@dataclass(frozen=True)
class Reshape(Operator):
    """(x, shape). One dimension may be -1, for whatever is left."""

    zero_keeps_dimension: bool = False  # Whether 0 stands for the input's dimension.


@dataclass(frozen=True)
class Squeeze(Operator):
    """(x, axes?). Removes these axes, or else all, of size 1."""


@dataclass(frozen=True)
class Unsqueeze(Operator):
    """(x, axes). Inserts axes of size 1, numbered as in the result."""


@dataclass(frozen=True)
class Transpose(Operator):
    """(x, permutation?). Result axis i is the input's axis permutation[i]. The default reverses
    them."""


@dataclass(frozen=True)
class Broadcast(Operator):
    """(x, shape). Broadcasts x and the shape against each other."""


@dataclass(frozen=True)
class Tile(Operator):
    """(x, repeats)"""


@dataclass(frozen=True)
class Slice(Operator):
    """(x, starts, ends, axes?, steps?). Negative positions count from the end, and all are
    clamped."""


@dataclass(frozen=True)
class StridedSlice(Operator):
    """(x, begin, end, strides), as NumPy's indexing. Bit i of each mask speaks of entry i."""

    begin_mask: int = 0
    end_mask: int = 0
    ellipsis_mask: int = 0
    new_axis_mask: int = 0
    shrink_axis_mask: int = 0
    end_is_length: bool = False


@dataclass(frozen=True)
class Concatenate(Operator):
    """(x...), all of one type and quantisation."""

    axis: int = 0


@dataclass(frozen=True)
class Split(Operator):
    """(x, sizes?). Gives `count` outputs. One size may be -1, for whatever is left. Without sizes,
    each has ceil(dimension / count), and the last what is left."""

    axis: int = 0
    count: int = 1


@dataclass(frozen=True)
class Pad(Operator):
    """(x, pads [rank, 2] as before and after, value?). A negative pad crops. The default value is a
    real zero."""

    mode: PadMode = "constant"


@dataclass(frozen=True)
class SpaceToBatch(Operator):
    """(x, block [spatial axes], pads [spatial axes, 2])"""


@dataclass(frozen=True)
class BatchToSpace(Operator):
    """(x, block [spatial axes], crops [spatial axes, 2])"""


@dataclass(frozen=True)
class SpaceToDepth(Operator):
    """(x) of rank 4. The result's channels are ordered by block row, block column, then channel."""

    block: int = 1


@dataclass(frozen=True)
class DepthToSpace(Operator):
    """(x) of rank 4. Undoes SpaceToDepth."""

    block: int = 1
    channel_outermost: bool = False  # For input ordered by channel, block row, then block column.


# Indexing. A negative index counts from the end, and one out of range fails the run.


@dataclass(frozen=True)
class Gather(Operator):
    """(x, indices)"""

    axis: int = 0
    batch_dimensions: int = 0


@dataclass(frozen=True)
class GatherElements(Operator):
    """(x, indices), of one rank."""

    axis: int = 0


@dataclass(frozen=True)
class GatherNd(Operator):
    """(x, indices [..., coordinates])"""

    batch_dimensions: int = 0


@dataclass(frozen=True)
class ScatterElements(Operator):
    """(x, indices, updates), of one rank."""

    axis: int = 0
    kind: ScatterKind = "replace"


@dataclass(frozen=True)
class ScatterNd(Operator):
    """(x, indices [..., coordinates], updates)"""

    kind: ScatterKind = "replace"


# Outputs sized by the data


@dataclass(frozen=True)
class NonZero(Operator):
    """(x). Gives the int64 coordinates of its non-zero elements, as [count, rank]."""


@dataclass(frozen=True)
class Unique(Operator):
    """(x). Gives the distinct slices along `axis`, then as int64: where each first is, which of
    them each input slice is, and how often each occurs."""

    axis: int = 0
    sorted: bool = False  # Otherwise they are in order of first appearance.


@dataclass(frozen=True)
class NonMaxSuppression(Operator):
    """(boxes [batch, boxes, 4], scores [batch, classes, boxes], most to a class?, overlap
    threshold?, score threshold?, soft suppression sigma?). Gives int64 [count, 3] as batch, class
    and box, then float32 [count], their scores."""

    centre_and_size: bool = False  # Otherwise a box is two opposite corners.


@dataclass(frozen=True)
class DetectionPostProcess(Operator):
    """(box encodings [batch, anchors, 4+], scores [batch, anchors, classes (+ 1 for background)],
    anchors [anchors, 4]), all float32. SSD's last step. Gives boxes as top, left, bottom and right,
    classes, scores and a count."""

    classes: int = 1
    max_detections: int = 10
    max_classes_per_detection: int = 1
    detections_per_class: int = 100
    per_class_suppression: bool = False
    score_threshold: float = 0
    overlap_threshold: float = 0.5
    y_scale: float = 10
    x_scale: float = 10
    height_scale: float = 5
    width_scale: float = 5


@dataclass(frozen=True)
class Random(Operator):
    """(shape, int64 counter). Gives float32 noise, uniform over [0, 1) or standard normal, that is
    a function of the seed, the counter and the position."""

    distribution: Distribution = "uniform"
    seed: int = 0


@dataclass(frozen=True)
class Custom(Operator):
    """An operator that the engine doesn't define. See dunnock.CustomOperator."""

    name: str = ""
    options: bytes = b""  # TFLite's custom options, as the file has them.
    domain: str = ""  # ONNX's domain.
    # ONNX's attributes: each an integer, a float, a string, a list of one of those, or a tensor.
    attributes: Mapping[str, Any] = field(default_factory=dict)
