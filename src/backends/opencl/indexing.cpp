// Kernels check the indices that they read, and leave the first fault for the host.

#include "backends/opencl/fused_layer.hpp"
#include "ops/strides.hpp"

namespace dunnock::opencl {
namespace {

/// Element `i` of the second input, as a position along an axis of this size.
std::string position_of(const FusedLayer& layer, KernelSource& source, std::string_view i,
                        int64_t size) {
  const std::string index = load_index(layer, source, 1, i);
  const std::string bound = source.integer(size);
  return text("checked_index({}, {}, {})", index, bound, fault_arguments(layer, source));
}

/// The element of the first input that element `i` of GatherElements' indices names.
std::string named_element(const FusedLayer& layer, KernelSource& source, std::string_view i,
                          int given_axis) {
  const Shape& shape = layer.input(0).shape;
  const int indexed = ops::normalize_axis(given_axis, shape.rank());
  const ops::Strides strides = ops::strides_of(shape);
  std::vector<IndexAxis> axes(shape.rank());
  for (int axis = 0; axis < shape.rank(); ++axis) {
    axes[axis] = {layer.input(1).shape[axis], strides[axis], axis == indexed};
  }
  const std::string rest = strided_index(source, i, axes);
  const std::string position = position_of(layer, source, i, shape[indexed]);
  return text("{} + {} * {}", rest, position, source.integer(strides[indexed]));
}

/// The slice of the first input that row `i` of GatherNd's indices names.
std::string named_slice(const FusedLayer& layer, KernelSource& source, std::string_view i,
                        int batch_rank) {
  const Shape& shape = layer.input(0).shape;
  const Shape& listed = layer.input(1).shape;
  std::string slice =
      text("quotient({}, {})", i, source.size(product(listed, batch_rank, listed.rank() - 1)));
  for (int axis = 0; axis < listed[-1]; ++axis) {
    const int64_t size = shape[batch_rank + axis];
    slice = text("({}) * {}", slice, source.integer(size));
    slice += " + " + position_of(layer, source, text("{} * {} + {}", i, listed[-1], axis), size);
  }
  return slice;
}

/// If the input is empty, then every index is out of range, and there is no element to read.
void launch_gather(const FusedLayer& layer, KernelSource& source, const std::string& element) {
  const bool is_empty = layer.input(0).shape.element_count() == 0;
  define_finish(layer, source,
                is_empty ? text("(NUMBERS)(({}) & 0)", element)
                         : source.load(layer.array(0), source.width(), element));
  launch_finish(layer, source, "gather");
}

/// Of several updates to one slice the last counts, so each first bids for its slice with its own
/// number. `slice_of` writes where update `item` goes.
void write_scatter(const FusedLayer& layer, int64_t updates, int64_t length,
                   const std::function<std::string(KernelSource&)>& slice_of) {
  const int64_t slices = layer.result().shape.element_count() / length;
  const Array winners = layer.scratch(DeviceType::Int, slices);
  KernelSource clearing("int", 1);
  clearing.define("BODY", clearing.store(winners, "item", "-1"));
  launch_items(layer, clearing, "map", "scatter", slices);

  KernelSource bidding("int", 1);
  const std::string slice = slice_of(bidding);
  bidding.define("BODY", text("atomic_max((global int*){} + {}, item)",
                              bidding.pointer(winners, true), slice));
  launch_items(layer, bidding, "map", "scatter", updates);

  KernelSource source(layer.number(), 1);
  source.define("LENGTH", source.size(length));
  source.define("WINNER", source.load(winners, 1, "quotient(at, LENGTH)"));
  const std::string kept = source.load(layer.array(0), 1, "at");
  define_finish(layer, source,
                text("WINNER < 0 ? {} : {}", kept,
                     source.load(layer.array(2), 1, "WINNER * LENGTH.x + modulo(at, LENGTH)")));
  launch_finish(layer, source, "scatter");
}

}  // namespace

void write_operator(const FusedLayer& layer, const op::Gather& op) {
  const Shape& shape = layer.input(0).shape;
  const Shape& indices = layer.input(1).shape;
  const int axis = ops::normalize_axis(op.axis, shape.rank());
  const int batch_rank = op.batch_dimensions + (op.batch_dimensions < 0 ? indices.rank() : 0);
  KernelSource source(layer.number(), axis + 1 < shape.rank() ? layer.width() : 1);
  source.define("INNER", source.size(product(shape, axis + 1, shape.rank())));
  source.define("LISTED", source.size(product(indices, batch_rank, indices.rank())));
  source.define("OUTER", "quotient(quotient(at, INNER), LISTED)");
  const std::string listed =
      text("quotient(OUTER, {}) * LISTED.x + modulo(quotient(at, INNER), LISTED)",
           source.size(product(shape, batch_rank, axis)));
  const std::string position = position_of(layer, source, listed, shape[axis]);
  launch_gather(layer, source,
                text("(OUTER * {} + {}) * INNER.x + modulo(at, INNER)", source.integer(shape[axis]),
                     position));
}

void write_operator(const FusedLayer& layer, const op::GatherElements& op) {
  KernelSource source(layer.number(), 1);
  launch_gather(layer, source, named_element(layer, source, "at", op.axis));
}

void write_operator(const FusedLayer& layer, const op::GatherNd& op) {
  const Shape& shape = layer.input(0).shape;
  const int end = op.batch_dimensions + static_cast<int>(layer.input(1).shape[-1]);
  KernelSource source(layer.number(), end < shape.rank() ? layer.width() : 1);
  source.define("INNER", source.size(product(shape, end, shape.rank())));
  launch_gather(layer, source,
                text("({}) * INNER.x + modulo(at, INNER)",
                     named_slice(layer, source, "quotient(at, INNER)", op.batch_dimensions)));
}

void write_operator(const FusedLayer& layer, const op::ScatterElements& op) {
  write_scatter(layer, layer.input(1).shape.element_count(), 1, [&](KernelSource& source) {
    return named_element(layer, source, "item", op.axis);
  });
}

void write_operator(const FusedLayer& layer, const op::ScatterNd&) {
  const Shape& shape = layer.input(0).shape;
  const Shape& listed = layer.input(1).shape;
  write_scatter(layer, product(listed, 0, listed.rank() - 1),
                product(shape, static_cast<int>(listed[-1]), shape.rank()),
                [&](KernelSource& source) { return named_slice(layer, source, "item", 0); });
}

}  // namespace dunnock::opencl
