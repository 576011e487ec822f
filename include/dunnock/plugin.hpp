#pragma once

// Back ends of your own: objects in Options::custom_backends, or shared libraries in
// Options::plugin_folders. A Backend prepares Workloads once for a model, a Workload is specialised
// into a Kernel once for a session's set of shapes, and a Kernel runs.
//
// What the engine passes to a function is valid during that call, so copy what you keep. What a
// function throws becomes an Error that names the back end. Later releases may add fields at the
// end of these structs, and operators.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "dunnock/error.hpp"
#include "dunnock/operators.hpp"
#include "dunnock/options.hpp"
#include "dunnock/tensor.hpp"
#include "dunnock/version.hpp"

namespace dunnock::plugin {

/// An input or an output of a node.
struct Operand {
  /// The same wherever a partition has this tensor. Value::None for an input that is left out.
  Value id = Value::None;
  std::string name{};
  TensorInfo info{};
  /// The elements, if they are the same in every run.
  std::optional<TensorView> constant{};
};

/// A node of the optimised graph, which has passed its operator's checks.
struct Node {
  std::string name{};
  Operator op{};
  std::vector<Operand> inputs{};
  std::vector<Operand> outputs{};
};

/// The threads of a run, the caller's among them.
class DUNNOCK_API Threads {
 public:
  virtual ~Threads() = default;

  /// Calls function(task, thread) for each task from 0 up to `tasks`, and waits for them all.
  /// `thread` is below Specialization::threads, and no two calls have the same one at once. A task
  /// must not call this again.
  virtual void run(std::int64_t tasks,
                   const std::function<void(std::int64_t task, int thread)>& function) const = 0;
};

/// What one run of a kernel is given. Tensors are in host memory, and no output overlaps anything.
struct Arguments {
  /// In the order of the workload's lists. An input that is left out is empty.
  std::span<const TensorView> inputs;
  std::span<const MutableTensorView> outputs;
  /// The kernel's `scratch_bytes`, aligned to 64, holding anything.
  std::span<std::byte> scratch;
  const Threads& threads;
};

/// A workload, for one set of shapes. It belongs to one session, so its runs never overlap.
struct Kernel {
  /// The algorithm, for profiles.
  std::string name{};
  std::function<void(const Arguments&)> run{};
  std::int64_t scratch_bytes = 0;
};

struct Specialization {
  /// The workload's nodes, with static shapes. Inputs that decide shapes, such as Reshape's second,
  /// have their `constant`. Large constants have it only if the workload lists them as inputs.
  std::vector<Node> nodes{};
  /// The most that a run may have.
  int threads = 1;
};

/// One or more nodes, prepared. It runs in the place of its last node, so nothing that runs before
/// that may read its outputs. All of a model's sessions share it.
struct Workload {
  /// Indices into the partition's nodes, ascending.
  std::vector<int> nodes{};
  /// What its kernels read. Leave out the constants that it has copied, and they are freed.
  std::vector<Value> inputs{};
  /// What its kernels write: at least all that is read outside it.
  std::vector<Value> outputs{};
  /// Called from any threads at once, and never when all the outputs are empty.
  std::function<Kernel(const Specialization&)> specialize{};
};

/// A run of nodes that one back end has accepted, with no other work between them.
struct Partition {
  /// In an order in which they can run. Any dimension or rank may be unknown.
  std::vector<Node> nodes{};
  /// Those of their outputs that are read after the partition.
  std::vector<Value> outputs{};

  /// A workload of one node, with all its inputs and outputs in their order.
  [[nodiscard]] Workload workload(int index,
                                  std::function<Kernel(const Specialization&)> specialize) const {
    Workload made{{index}, {}, {}, std::move(specialize)};
    const Node& node = nodes.at(static_cast<std::size_t>(index));
    for (const Operand& input : node.inputs) made.inputs.push_back(input.id);
    for (const Operand& output : node.outputs) made.outputs.push_back(output.id);
    return made;
  }
};

/// Any threads may call it at once, and it outlives its workloads and kernels. It isn't offered
/// control flow, variables, custom operators, or operators whose data sizes their outputs.
class DUNNOCK_API Backend {
 public:
  virtual ~Backend() = default;

  /// What Options::backends calls it: letters, digits, '-' and '_'.
  [[nodiscard]] virtual std::string name() const = 0;
  /// What it runs on.
  [[nodiscard]] virtual std::string description() const { return {}; }

  /// Why it can't run this node, or nothing if it can, whatever unknown dimensions and ranks turn
  /// out to be.
  [[nodiscard]] virtual std::optional<std::string> refusal(const Node& node) const = 0;

  /// Workloads that cover each node once. Reshape, Squeeze, Unsqueeze and Bitcast may be left out,
  /// and then cost nothing. If it fails, the model warns and does without this back end, unless it
  /// throws an Error of another kind than ErrorKind::Backend.
  [[nodiscard]] virtual std::vector<Workload> prepare(const Partition& partition) const = 0;
};

namespace detail {

template <typename Made>
Backend* make_backend(const Options& options) {
  if constexpr (std::is_constructible_v<Made, const Options&>) {
    return new Made(options);
  } else {
    return new Made();
  }
}

}  // namespace detail
}  // namespace dunnock::plugin

#if defined(_LIBCPP_VERSION)
#define DUNNOCK_DETAIL_LIBRARY "libc++"
#elif defined(_GLIBCXX_DEBUG)
#define DUNNOCK_DETAIL_LIBRARY "libstdc++ in debug mode"
#elif _GLIBCXX_USE_CXX11_ABI
#define DUNNOCK_DETAIL_LIBRARY "libstdc++"
#else
#define DUNNOCK_DETAIL_LIBRARY "the old ABI of libstdc++"
#endif
#define DUNNOCK_DETAIL_QUOTE(major, minor) #major "." #minor
#define DUNNOCK_DETAIL_RELEASE(major, minor) DUNNOCK_DETAIL_QUOTE(major, minor)

/// What a shared library must have in common with the engine that loads it.
#define DUNNOCK_PLUGIN_VERSION                                         \
  DUNNOCK_DETAIL_RELEASE(DUNNOCK_VERSION_MAJOR, DUNNOCK_VERSION_MINOR) \
  " with " DUNNOCK_DETAIL_LIBRARY

/// Makes a shared library, NAME.so or libNAME.so, offer this class as the back end NAME. Write it
/// once, outside any namespace. Each load constructs one, from the `const Options&` if it takes
/// them; if that throws, the back end is unavailable.
#define DUNNOCK_EXPORT_BACKEND(Class)                                                            \
  extern "C" DUNNOCK_API const char* dunnock_plugin_version() { return DUNNOCK_PLUGIN_VERSION; } \
  extern "C" DUNNOCK_API ::dunnock::plugin::Backend* dunnock_plugin_backend(                     \
      const ::dunnock::Options* options) {                                                       \
    return ::dunnock::plugin::detail::make_backend<Class>(*options);                             \
  }
