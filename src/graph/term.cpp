#include "graph/term.hpp"

#include <algorithm>

#include "core/elements.hpp"
#include "core/errors.hpp"
#include "core/types.hpp"
#include "graph/emitter.hpp"

namespace dunnock::ir {

using op::BinaryKind;

TensorInfo Term::info() const { return emit_->info(value_); }
DataType Term::type() const { return emit_->type(value_); }
Shape Term::shape() const { return emit_->shape(value_); }
int Term::rank() const { return emit_->rank(value_); }

int64_t Term::size(int axis) const {
  const Shape known = shape();
  return known.has_rank() ? known[ops::normalize_axis(axis, known.rank())] : kDynamic;
}

int64_t Term::fixed_size(int axis) const {
  if (size(axis) == kDynamic) {
    unsupported("axis {} of {} must have a size that is known at load", axis, to_string(info()));
  }
  return size(axis);
}

std::optional<Tensor> Term::constant() const {
  return *this ? emit_->graph()[value_].constant : std::nullopt;
}

std::optional<Integers> Term::integers() const {
  return *this ? emit_->graph().integers(value_) : std::nullopt;
}

std::optional<std::vector<double>> Term::reals() const {
  const std::optional<Tensor> tensor = constant();
  return tensor ? std::optional(read_reals(*tensor)) : std::nullopt;
}

std::optional<double> Term::number() const {
  const std::optional<Tensor> tensor = constant();
  if (!tensor || tensor->shape().element_count() != 1) return std::nullopt;
  return read_reals(*tensor).front();
}

Term Term::scalar(double value) const { return emit_->scalar(type(), value); }
Term Term::list(const Integers& values) const { return emit_->integers(values); }

Term Term::apply(const Operator& op, std::vector<Value> others, const TensorInfo* result) const {
  others.insert(others.begin(), value_);
  while (others.size() > 1 && others.back() == Value::None) others.pop_back();
  return emit_->add(op, others, result);
}

Term Term::unary(op::UnaryKind kind, float alpha, float beta) const {
  return apply(op::Unary{kind, alpha, beta});
}

Term Term::binary(BinaryKind kind, Term right) const {
  return emit_->add(op::Binary{kind}, {value_, right});
}

Term Term::binary(BinaryKind kind, double right) const { return binary(kind, scalar(right)); }

Term Term::compare(op::CompareKind kind, Term right) const {
  return emit_->add(op::Compare{kind}, {value_, right});
}

Term Term::compare(op::CompareKind kind, double right) const {
  return compare(kind, scalar(right));
}

Term Term::select(Term if_true, Term if_false) const {
  return emit_->add(op::Select{}, {value_, if_true, if_false});
}

Term Term::clamp(Term low, Term high) const {
  const Term raised = low ? binary(BinaryKind::Maximum, low) : *this;
  return high ? raised.binary(BinaryKind::Minimum, high) : raised;
}

Term Term::cast(DataType type) const {
  const TensorInfo found = info();
  return found.type == type && !is_quantized(found) ? *this : apply(op::Cast{type});
}

Term Term::widened() const {
  return is_float(type()) && type() != DataType::Float64 ? cast(DataType::Float32) : *this;
}

Term Term::encoded(const Quantization& quantization) const {
  TensorInfo wanted = info();
  if (wanted.quantization == quantization) return *this;
  if (const auto tensor = constant()) return emit_->constant(*tensor, quantization);
  wanted.quantization = quantization;
  return apply(op::Bitcast{wanted.type}, {}, &wanted);
}

Term Term::reduce(op::ReduceKind kind, const Integers& axes, bool keep) const {
  return apply(op::Reduce{kind, keep}, {list(axes)});
}

Term Term::reshape(const Integers& shape) const {
  if (this->shape().is_static() && std::ranges::equal(this->shape(), shape)) return *this;
  return apply(op::Reshape{std::ranges::count(shape, 0) > 0}, {list(shape)});
}

Term Term::reshape_to(Term shape) const { return apply(op::Reshape{}, {shape}); }
Term Term::reshape_to(const Integers& shape) const { return reshape_to(list(shape)); }
Term Term::fill(Term shape) const { return reshape({}).broadcast_to(shape); }
Term Term::broadcast_to(Term shape) const { return apply(op::Broadcast{}, {shape}); }

Term Term::flatten(int axis) const {
  const Term columns = count(axis);
  const std::optional<Integers> known = columns.integers();
  if (known && known->front() > 0 && !shape().is_static()) return reshape({-1, known->front()});
  return reshape_to(concatenate({count(0, axis), columns}));
}

Term Term::with_rank(int rank) const {
  if (!shape().has_rank()) {
    if (rank == 0) return reshape({});
    // Unlike a Reshape, this fails the run if the rank turns out to be another.
    return apply(op::Transpose{}, {list(integers_from(0, rank))});
  }
  if (shape().rank() != rank) {
    invalid("an input must have rank {}, but is {}", rank, to_string(info()));
  }
  return *this;
}

Term Term::with_sizes(const Shape& shape) const {
  if (!shape.has_rank()) return *this;
  const Term x = with_rank(shape.rank());
  Integers sizes;
  bool shows_more = false;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    sizes.push_back(std::max<int64_t>(shape[axis], 0));
    shows_more |= shape[axis] > 0 && x.size(axis) == kDynamic;
  }
  return shows_more ? x.reshape(sizes) : x;
}

Term Term::shaped_like(Term other) const {
  return reshape_to(other.dimensions()).with_sizes(other.shape());
}

Term Term::along(Term x, int axis) const {
  return unsqueeze(integers_from(1, axis < 0 ? -axis : x.rank() - axis));
}

Term Term::on_axis(int axis, int rank) const {
  Integers others = integers_from(0, rank);
  std::erase(others, axis);
  return unsqueeze(others);
}

Term Term::transpose(const Integers& permutation) const {
  const Shape known = shape();
  if (known.has_rank() && permutation == integers_from(0, known.rank())) return *this;
  return apply(op::Transpose{}, {list(permutation)});
}

Term Term::move_axis(int from, int to) const {
  if (from == to) return *this;
  Integers order = integers_from(0, rank());
  from = ops::normalize_axis(from, rank());
  order.erase(order.begin() + from);
  order.insert(order.begin() + ops::normalize_axis(to, rank()), from);
  return transpose(order);
}

Term Term::squeeze(const Integers& axes) const { return apply(op::Squeeze{}, {list(axes)}); }

Term Term::unsqueeze(const Integers& axes) const {
  return axes.empty() ? *this : apply(op::Unsqueeze{}, {list(axes)});
}

Term Term::slice(int axis, int64_t start, int64_t end, int64_t step) const {
  return apply(op::Slice{}, {list({start}), list({end}), list({axis}), list({step})});
}

Term Term::slice(int axis, Term start, Term end) const {
  return apply(op::Slice{}, {start, end, list({axis})});
}

Term Term::gather(Term indices, int axis) const { return apply(op::Gather{axis}, {indices}); }

Term Term::at(int64_t index, int axis) const {
  const Term part = size(axis) == 1 && index == 0 ? *this : slice(axis, index, index + 1);
  return part.squeeze({axis});
}

Term Term::dimensions(int64_t first, int64_t last) const {
  const Shape known = shape();
  if (known.has_rank()) {
    const auto place = [&](int64_t axis) {
      return known.begin() +
             std::clamp<int64_t>(axis < 0 ? axis + known.rank() : axis, 0, known.rank());
    };
    const Integers sizes(place(first), std::max(place(first), place(last)));
    if (std::ranges::count(sizes, kDynamic) == 0) return list(sizes);
  }
  const Term all = apply(op::ShapeOf{});
  return first == 0 && last == kEnd ? all : all.slice(0, first, last);
}

Term Term::dimension(int axis) const {
  if (const int64_t known = size(axis); known != kDynamic) return list({known});
  const Term all = apply(op::ShapeOf{});
  return all.gather(list({axis}));
}

Term Term::axes() const { return dimensions().dimension(0).iota(); }

Term Term::swap_with_first(Term axis) const {
  if (const auto known = axis.reshape({}).integers(); known && shape().has_rank()) {
    std::ignore = ops::normalize_axis(known->front(), rank());
  }
  const Term all = axes();
  const Term other = all.gather(axis.reshape({}));
  return all.compare(op::CompareKind::Equal, 0)
      .select(other, all.compare(op::CompareKind::Equal, other).select(all.scalar(0), all));
}

Term Term::count(int64_t first, int64_t last) const {
  return dimensions(first, last).reduce(op::ReduceKind::Product, {0});
}

Term Term::iota() const { return scalar(0).apply(op::Range{}, {reshape({}), scalar(1)}); }

Term operator+(Term left, Term right) { return left.binary(BinaryKind::Add, right); }
Term operator-(Term left, Term right) { return left.binary(BinaryKind::Subtract, right); }
Term operator*(Term left, Term right) { return left.binary(BinaryKind::Multiply, right); }
Term operator/(Term left, Term right) { return left.binary(BinaryKind::Divide, right); }
Term operator+(Term left, double right) { return right == 0 ? left : left + left.scalar(right); }
Term operator-(Term left, double right) { return right == 0 ? left : left - left.scalar(right); }
Term operator*(Term left, double right) { return right == 1 ? left : left * left.scalar(right); }
Term operator/(Term left, double right) { return right == 1 ? left : left / left.scalar(right); }

Term operator%(Term left, Term right) { return left.binary(BinaryKind::Remainder, right); }
Term operator&(Term left, Term right) { return left.binary(BinaryKind::And, right); }
Term operator|(Term left, Term right) { return left.binary(BinaryKind::Or, right); }
Term operator^(Term left, Term right) { return left.binary(BinaryKind::Xor, right); }
Term operator<<(Term left, Term right) { return left.binary(BinaryKind::ShiftLeft, right); }
Term operator>>(Term left, Term right) { return left.binary(BinaryKind::ShiftRight, right); }
Term operator%(Term left, double right) { return left.binary(BinaryKind::Remainder, right); }
Term operator&(Term left, double right) { return left.binary(BinaryKind::And, right); }
Term operator|(Term left, double right) { return left.binary(BinaryKind::Or, right); }
Term operator^(Term left, double right) { return left.binary(BinaryKind::Xor, right); }
Term operator<<(Term left, double right) { return left.binary(BinaryKind::ShiftLeft, right); }
Term operator>>(Term left, double right) { return left.binary(BinaryKind::ShiftRight, right); }

Term concatenate(const std::vector<Term>& parts, int axis) {
  if (parts.empty()) invalid("there is nothing to join");
  if (parts.size() == 1) return parts[0];
  return parts[0].emitter().add(op::Concatenate{axis}, {parts.begin(), parts.end()});
}

Term stack(std::vector<Term> parts, int axis) {
  for (Term& part : parts) part = part.unsqueeze({axis});
  return concatenate(parts, axis);
}

Term running_sums(Term values) {
  return values.apply(op::CumulativeSum{}, {values.emitter().scalar(DataType::Int64, 0)});
}

Term runs_of(Term starts, Term count) {
  const Term marks = starts.scalar(0).broadcast_to(count + 1).apply(
      op::ScatterElements{0, op::ScatterKind::Add},
      {starts, starts.scalar(1).broadcast_to(starts.dimensions())});
  return running_sums(marks).slice(0, 0, -1) - 1;
}

Integers integers_from(int64_t first, int64_t last) {
  Integers values;
  for (int64_t value = first; value < last; ++value) values.push_back(value);
  return values;
}

}  // namespace dunnock::ir
