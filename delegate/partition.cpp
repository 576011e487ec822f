#include "partition.hpp"

#include <algorithm>

#include "core/errors.hpp"
#include "core/internals.hpp"
#include "core/memory.hpp"
#include "core/types.hpp"
#include "formats/tflite/mapper.hpp"
#include "subgraph.hpp"

namespace dunnock::delegate {
namespace {

using litert::Allocation;

// Enough for the batch sizes or the lengths that a program goes back and forth among.
constexpr size_t kShapesRemembered = 64;

/// Makes LiteRT put off preparing the nodes that read this tensor until it has been written.
void make_dynamic(litert::Tensor& tensor) {
  if (tensor.allocation != Allocation::Heap && tensor.allocation != Allocation::HeapConstant) {
    tensor.data = nullptr;
  }
  tensor.allocation = Allocation::Heap;
}

/// A dynamic tensor gets its memory during the run.
MutableTensorView output_memory(litert::Context& context, int index, const Shape& shape) {
  litert::Tensor& tensor = context.tensors[index];
  if (tensor.allocation == Allocation::Heap &&
      (tensor.data == nullptr || shape_of(tensor) != shape)) {
    resize(context, tensor, shape);
  }
  return memory_of(tensor);
}

void copy_result(const TensorView& result, const MutableTensorView& to) {
  if (result.type() != to.type() || result.shape() != to.shape()) {
    fail(ErrorKind::InvalidInput, "a result is {}{}, but its tensor is {}{}",
         to_string(result.type()), to_string(result.shape()), to_string(to.type()),
         to_string(to.shape()));
  }
  copy_bytes(to.mutable_bytes().data(), result.bytes().data(), result.bytes().size());
}

}  // namespace

Network Partition::map(const std::vector<Shape>& shapes, const Options& options) {
  tflite::SubgraphView& graph = piece_.model.subgraphs[0];
  for (size_t i = 0; i < shapes.size(); ++i) graph.tensors[graph.inputs[i]].info.shape = shapes[i];
  auto module = std::make_shared<const ir::Module>(tflite::map_model(piece_.model, {}, options));
  ir::verify(module->graph);
  return Internals::wrap<Network>(std::move(module));
}

bool Partition::can_run(const std::vector<Shape>& shapes, const Options& options) const {
  const auto allows = [](const Shape& allowed, const Shape& shape) {
    return either(allowed, shape) == allowed;
  };
  return session_ && options.threads == threads_ &&
         std::ranges::equal(allowed_shapes_, shapes, allows);
}

/// The first model is for exactly the shapes given, which is the fastest. A dimension that then
/// changes becomes dynamic, so weights are packed a few times at most, however often it does.
void Partition::compile(const Network& exact, const std::vector<Shape>& shapes, Options options) {
  std::vector<Shape> widened = shapes;
  if (session_) std::ranges::transform(allowed_shapes_, shapes, widened.begin(), either);
  session_.reset();
  threads_ = options.threads;
  // The nodes were chosen for other shapes, and LiteRT can't take any back now.
  if (std::ranges::find(options.backends, "ref") == options.backends.end()) {
    options.backends.emplace_back("ref");
  }
  const auto is_ranked = [](const Shape& shape) { return shape.has_rank(); };
  if (widened != shapes && std::ranges::all_of(widened, is_ranked)) {
    try {
      session_ = Model(map(widened, options), options).session();
      allowed_shapes_ = widened;
      return;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::Unsupported && error.kind() != ErrorKind::InvalidModel) throw;
    }
  }
  session_ = Model(exact, options).session();
  allowed_shapes_ = shapes;
}

bool Partition::has_new_shapes(const litert::Context& context) const {
  return !input_shapes_ || !std::ranges::equal(piece_.inputs, *input_shapes_, {}, [&](int index) {
    return shape_of(context.tensors[index]);
  });
}

void Partition::follow_shapes(const litert::Context& context) {
  input_shapes_.reset();
  tflite::SubgraphView& graph = piece_.model.subgraphs[0];
  std::vector<Shape> shapes;
  for (const int index : piece_.inputs) {
    const Shape shape = shape_of(context.tensors[index]);
    graph.tensors[graph.inputs[shapes.size()]].default_shape = shape;
    shapes.push_back(shape);
  }
  new_states_.clear();
  for (const int index : piece_.states) {
    tflite::TensorEntry& state =
        graph.tensors[graph.outputs[piece_.outputs.size() + new_states_.size()]];
    const Shape shape = shape_of(context.tensors[index]);
    if (shape != state.default_shape) session_.reset();  // A variable's shape is fixed in a model.
    state.info.shape = state.default_shape = shape;
    new_states_.emplace_back(state.info.type, state.info.shape);
  }
  const Options options = settings_->options_for(context);
  const bool is_ready = can_run(shapes, options);
  const auto known = std::ranges::find(known_shapes_, shapes, &KnownShapes::inputs);
  if (is_ready && known != known_shapes_.end()) {
    output_shapes_ = known->outputs;
  } else {
    const Network exact = map(shapes, options);
    if (!is_ready) compile(exact, shapes, options);
    output_shapes_.clear();
    for (const Port& port : exact.outputs()) output_shapes_.push_back(port.info.shape);
    if (known_shapes_.size() == kShapesRemembered) known_shapes_.pop_front();
    known_shapes_.push_back({shapes, output_shapes_});
  }
  input_shapes_ = std::move(shapes);
}

void Partition::prepare(litert::Context& context) {
  if (has_new_shapes(context) || settings_->options_for(context).threads != threads_) {
    follow_shapes(context);
  }
  for (size_t i = 0; i < piece_.outputs.size(); ++i) {
    litert::Tensor& tensor = context.tensors[piece_.outputs[i]];
    // LiteRT's own kernel may have made it a constant, which later nodes would read too early.
    if (!output_shapes_[i].is_static() || tensor.allocation == Allocation::HeapConstant) {
      make_dynamic(tensor);
    }
    if (output_shapes_[i].is_static()) resize(context, tensor, output_shapes_[i]);
  }
}

void Partition::invoke(litert::Context& context) {
  if (has_new_shapes(context)) follow_shapes(context);
  inputs_.clear();
  for (const int index : piece_.inputs) inputs_.emplace_back(memory_of(context.tensors[index]));
  if (std::ranges::all_of(output_shapes_, &Shape::is_static)) {
    run_in_place(context);
  } else {
    run_and_copy(context);
  }
  for (size_t i = 0; i < new_states_.size(); ++i) {
    copy_result(new_states_[i], memory_of(context.tensors[piece_.states[i]]));
  }
}

void Partition::run_in_place(litert::Context& context) {
  outputs_.clear();
  for (const int index : piece_.outputs) {
    outputs_.emplace_back(output_memory(context, index, output_shapes_[outputs_.size()]));
  }
  for (const Tensor& state : new_states_) outputs_.emplace_back(state);
  session_->run_into(inputs_, outputs_);
}

void Partition::run_and_copy(litert::Context& context) {
  const Tensors results = session_->run(inputs_);
  size_t next = 0;
  for (const int index : piece_.outputs) {
    const Tensor& result = results[next++];
    copy_result(result, output_memory(context, index, result.shape()));
  }
  for (Tensor& state : new_states_) state = results[next++];
}

}  // namespace dunnock::delegate
