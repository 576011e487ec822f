#pragma once

// Reads and changes a subgraph of a LiteRT interpreter, in the engine's terms.

#include <cstdlib>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "formats/tflite/view.hpp"
#include "litert.hpp"

namespace dunnock::delegate {

/// The nodes that a subgraph runs, in order. It refers to the model's names and constants, and to
/// nothing else of the interpreter's.
struct Subgraph {
  /// Its tensors have LiteRT's indices. Its inputs are all that are read, but neither computed nor
  /// constant nor variable.
  tflite::SubgraphView view{};
  /// LiteRT's index for each node of the view.
  std::vector<int> node_indices{};
};

/// Only while a delegate is applied. Throws if the interpreter's structs aren't laid out as ours.
Subgraph describe_subgraph(litert::Context& context);
/// The indices of the nodes that run, in order.
std::vector<int> planned_nodes(litert::Context& context);
std::pair<litert::Node*, const litert::Registration*> node_at(litert::Context& context, int index);

struct Free {
  void operator()(void* memory) const { std::free(memory); }
};
using OwnedIntegers = std::unique_ptr<litert::Integers, Free>;
OwnedIntegers make_integers(std::span<const int> values);

/// Throws unless a call to LiteRT has succeeded.
void require_success(litert::Status status, std::string_view action);

/// These have an innermost axis of 2 for complex numbers.
Shape shape_of(const litert::Tensor& tensor);
void resize(litert::Context& context, litert::Tensor& tensor, const Shape& shape);
/// Throws if the tensor has no memory that the host can reach.
MutableTensorView memory_of(const litert::Tensor& tensor);

}  // namespace dunnock::delegate
