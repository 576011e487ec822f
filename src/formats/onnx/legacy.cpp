// Experimental operators that ONNX has dropped, and that older exporters wrote.

#include <algorithm>

#include "formats/onnx/families.hpp"

namespace dunnock::onnx {
namespace {

void image_scaler(SourceLayer& layer) {
  const Term x = layer.input(0).with_rank(4);
  const std::vector<float> bias = layer.reals("bias");
  const Term y = x * layer.real("scale", 1);
  if (bias.empty()) return layer.output(y);
  layer.output(y + per_channel(layer.constant(Tensor::of({std::ssize(bias)}, bias)), x));
}

/// The border is left, top, right and bottom. A "scale" is the result's height and width.
void crop(SourceLayer& layer) {
  const Term x = layer.moved_input().with_rank(4);
  const Integers border = layer.integers("border");
  const Integers size = layer.integers("scale");
  if (border.size() != 4 || std::ranges::min(border) < 0 || (!size.empty() && size.size() != 2)) {
    invalid("it needs a border of 4 sizes, and a scale of 2 or none");
  }
  const Term start = layer.list({border[1], border[0]});
  const Term end = size.empty() ? x.dimensions(2) - layer.list({border[3], border[2]})
                                : start + layer.list(size);
  const Term fits = concatenate({start, end})
                        .compare(op::CompareKind::LessEqual, concatenate({end, x.dimensions(2)}));
  layer.output(x.apply(
      op::Slice{},
      {start, layer.checked(end, fits, "the crop must lie within the image"), layer.list({2, 3})}));
}

void constant_fill(SourceLayer& layer) {
  const bool holds_shape = layer.flag("input_as_shape");
  Term shape = layer.list(layer.integers("shape"));
  if (layer.has_input(0)) {
    if (layer.has("shape")) invalid("it can't have both an input and a shape");
    shape = holds_shape ? layer.input(0).cast(DataType::Int64) : layer.input(0).dimensions();
  }
  layer.output(layer.scalar(layer.data_type("dtype", DataType::Float32), layer.real("value", 0))
                   .broadcast_to(concatenate({shape, layer.list(layer.integers("extra_shape"))})));
}

constexpr Lowering kLegacyLowerings[] = {
    {"ConstantFill", constant_fill, "Broadcast"},
    {"Crop", crop, "Slice"},
    {"ImageScaler", image_scaler, "Multiply, Add"},
    {"Scale", [](SourceLayer& layer) { layer.output(layer.input(0) * layer.real("scale", 1)); },
     "Multiply"},
};

}  // namespace

Family legacy_family() { return kLegacyLowerings; }

}  // namespace dunnock::onnx
