// Einsum, as one batched matrix product for each operand after the first.

#include <algorithm>
#include <cctype>

#include "formats/onnx/families.hpp"

namespace dunnock::onnx {
namespace {

/// A tensor, with a letter for each axis. The axes of an ellipsis get digits, counted from its end.
struct Labelled {
  Term value;
  std::string labels;
};

bool has(std::string_view labels, char label) { return labels.find(label) != labels.npos; }

std::string ellipsis_labels(int64_t count) {
  std::string labels;
  while (count > 0) labels += static_cast<char>('0' + --count);
  return labels;
}

/// The subscripts, with any ellipsis standing for `count` axes.
std::string expanded(std::string subscripts, int64_t count) {
  const size_t dots = subscripts.find("...");
  if (dots != subscripts.npos) subscripts.erase(dots, 3);
  for (const char label : subscripts) {
    if ((label < 'a' || label > 'z') && (label < 'A' || label > 'Z')) {
      invalid("the equation has '{}' where a letter is needed", label);
    }
  }
  return dots == subscripts.npos ? subscripts : subscripts.insert(dots, ellipsis_labels(count));
}

Term ordered(const Labelled& x, std::string_view labels) {
  Integers order;
  for (const char label : labels) order.push_back(static_cast<int64_t>(x.labels.find(label)));
  return x.value.transpose(order);
}

/// Takes the diagonal wherever a label is repeated.
Labelled without_repeats(Labelled x) {
  for (size_t first = 0; first < x.labels.size(); ++first) {
    const size_t second = x.labels.find(x.labels[first], first + 1);
    if (second == x.labels.npos) continue;
    const Term moved =
        x.value.move_axis(static_cast<int>(second), -1).move_axis(static_cast<int>(first), -1);
    const Term size = moved.dimension(-1);
    const Term flat = moved.reshape_to(concatenate({moved.dimensions(0, -2), size * size}));
    const char label = x.labels[first];
    x.labels.erase(second, 1).erase(first, 1);
    return without_repeats({flat.gather(size.iota() * (size + 1), -1), x.labels + label});
  }
  return x;
}

/// Sums over every axis whose label isn't needed.
Labelled summed(const Labelled& x, std::string_view needed) {
  Integers axes;
  std::string kept;
  for (int64_t axis = 0; axis < std::ssize(x.labels); ++axis) {
    if (has(needed, x.labels[axis])) {
      kept += x.labels[axis];
    } else {
      axes.push_back(axis);
    }
  }
  return {axes.empty() ? x.value : x.value.reduce(op::ReduceKind::Sum, axes, false), kept};
}

/// Broadcasts the last `count` axes of `first` with those of `second` from `start`. One axis of an
/// unknown size is left, to save a copy: the product refuses it if the sizes differ.
void broadcast_inner(Term& first, Term& second, int start, int count) {
  bool may_differ = false;
  for (int axis = 0; axis < count; ++axis) {
    const int64_t one = first.size(first.rank() - count + axis);
    const int64_t other = second.size(start + axis);
    may_differ |= (one == 1) != (other == 1) || (count > 1 && std::min(one, other) == kDynamic);
  }
  if (!may_differ) return;
  const Term ones = second.list(Integers(second.rank() - start - count, 1));
  first = first.broadcast_to(second.dimensions(start, start + count));
  second = second.broadcast_to(concatenate({first.dimensions(-count), ones}));
}

Labelled contracted(Labelled left, Labelled right, const std::string& needed) {
  left = summed(left, needed + right.labels);
  right = summed(right, needed + left.labels);
  std::string batch;
  std::string rows;
  std::string inner;
  std::string columns;
  for (const char label : left.labels) {
    (!has(right.labels, label) ? rows : has(needed, label) ? batch : inner) += label;
  }
  for (const char label : right.labels) {
    if (!has(left.labels, label)) columns += label;
  }
  const int64_t outer = std::ssize(batch);
  const auto matrices = [&](Term x, int64_t row_axes) {
    if (row_axes == 1 && x.rank() == outer + 2) return x;
    return x.reshape_to(concatenate(
        {x.dimensions(0, outer), x.count(outer, outer + row_axes), x.count(outer + row_axes)}));
  };
  Term first = ordered(left, batch + rows + inner);
  Term second = ordered(right, batch + inner + columns);
  broadcast_inner(first, second, static_cast<int>(outer), static_cast<int>(inner.size()));
  Term product =
      matrices(first, std::ssize(rows)).apply(op::MatMul{}, {matrices(second, std::ssize(inner))});
  if (rows.size() != 1 || columns.size() != 1) {
    product = product.reshape_to(concatenate({product.dimensions(0, outer),
                                              first.dimensions(outer, outer + std::ssize(rows)),
                                              second.dimensions(outer + std::ssize(inner))}));
  }
  return {product, batch + rows + columns};
}

std::vector<Labelled> read_operands(SourceLayer& layer, std::string_view terms) {
  std::vector<Labelled> operands;
  for (size_t start = 0; start <= terms.size();) {
    const size_t end = std::min(terms.find(',', start), terms.size());
    const std::string subscripts(terms.substr(start, end - start));
    const bool has_ellipsis = has(subscripts, '.');
    const Term x =
        has_ellipsis ? layer.ranked_input(operands.size()) : layer.input(operands.size());
    const std::string labels = expanded(subscripts, x.shape().rank() - std::ssize(subscripts) + 3);
    if (labels.size() > kMaxRank) unsupported("an operand has over {} axes", kMaxRank);
    operands.push_back({x.with_rank(static_cast<int>(labels.size())), labels});
    start = end + 1;
  }
  return operands;
}

void einsum(SourceLayer& layer) {
  std::string equation(layer.string("equation"));
  std::erase(equation, ' ');
  const size_t arrow = equation.find("->");
  const std::vector<Labelled> operands = read_operands(layer, equation.substr(0, arrow));
  std::map<char, size_t> uses;
  for (const Labelled& operand : operands) {
    for (const char label : operand.labels) ++uses[label];
  }
  // Without an arrow, the result has the letters that occur once, in order.
  std::string result = "...";
  int64_t ellipsis = 0;
  for (const auto& [label, count] : uses) {
    if (std::isdigit(label) != 0) {
      ++ellipsis;
    } else if (count == 1) {
      result += label;
    }
  }
  result = expanded(arrow == equation.npos ? result : equation.substr(arrow + 2), ellipsis);
  for (const char label : result) {
    if (!uses.contains(label) || result.find(label) != result.rfind(label)) {
      invalid("the result's '{}' must be in an operand, and be there only once", label);
    }
  }

  std::optional<Labelled> total;
  for (const Labelled& operand : operands) {
    for (const char label : operand.labels) --uses[label];
    std::string needed = result;
    for (const auto& [label, count] : uses) {
      if (count > 0) needed += label;
    }
    const Labelled next = without_repeats(operand);
    total = total ? contracted(*total, next, needed) : summed(next, needed);
  }
  if (total) layer.output(ordered(*total, result));
}

constexpr Lowering kEinsumLowerings[] = {{"Einsum", einsum, "Transpose, Reduce, MatMul"}};

}  // namespace

Family einsum_family() { return kEinsumLowerings; }

}  // namespace dunnock::onnx
