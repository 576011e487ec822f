#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "dunnock/context.hpp"
#include "dunnock/shape.hpp"

namespace dunnock {

class CustomOperator;  // In <dunnock/custom.hpp>
namespace plugin {
class Backend;  // In <dunnock/plugin.hpp>
}

/// What a model may ask for. Past a limit, the load or the run fails with ErrorKind::Limit.
struct Limits {
  std::int64_t tensor_bytes = std::int64_t{1} << 32;
  /// All the tensors that a load holds at once, and likewise all that a session holds.
  std::int64_t total_bytes = std::int64_t{1} << 34;
  std::int64_t nodes = 1'000'000;
  /// Subgraphs and functions within each other.
  int nesting = 32;
  /// All the trips of all the loops in one run.
  std::int64_t loop_trips = 10'000'000;
  /// All the arithmetic in one run, where a multiply-add is two operations.
  std::int64_t operations = std::int64_t{1} << 44;
};

/// A Linux dma_buf, such as a camera or a scaler fills, and all of it as the program has mapped it.
struct DmaBuffer {
  int descriptor = -1;
  std::span<const std::byte> mapping{};
};

/// Later releases may add fields at the end, so name those that you set.
struct Options {
  /// In order of preference, node by node. Arm NN's names are accepted too.
  std::vector<std::string> backends{"cpu", "ref"};
  /// As in ContextOptions, for a model that is given no context.
  int threads = 0;
  std::optional<Context> context{};
  /// The TFLite signature to load. The default is the file's first subgraph.
  std::string signature{};
  /// Shapes, by input name, in place of those that the file declares. They may hold kDynamic.
  /// A dimension's name with one size, as in {"batch", {8}}, sets it in every input that has it.
  std::vector<std::pair<std::string, Shape>> input_shapes{};
  /// Allows half-precision arithmetic, on back ends that have it.
  bool fp16 = false;
  /// Without this, the graph runs as it was imported.
  bool optimize = true;
  Limits limits{};
  /// The OpenCL device: its number in the list of back ends, or a part of its name. The default is
  /// the first GPU, or else the first device.
  std::string device{};
  /// Searches for each layer's fastest tiles on the device, unless the cache already has them.
  bool tune = false;
  /// Is told how many of a search's trials are done, on the thread that loads or runs the model.
  std::function<void(int done, int total)> tuning_progress{};
  /// Where device programs and tuning results are kept; if it is empty, they aren't. The default is
  /// $DUNNOCK_CACHE, or else dunnock/ in the user's cache folder.
  std::optional<std::string> cache_folder{};
  /// Operators that the model may use beside the engine's own.
  std::vector<std::shared_ptr<const CustomOperator>> custom_operators{};
  /// The program's own back ends, which `backends` may name.
  std::vector<std::shared_ptr<const plugin::Backend>> custom_backends{};
  /// Where back ends are looked for, after the install's own folder. Their code is trusted.
  std::vector<std::string> plugin_folders{};
  /// Uses a .dnk file's weights where they lie, so that processes share one copy. The file may then
  /// be replaced or removed, but must not be changed, while the model lives.
  bool map_file = false;
  /// A GPU that can import these reads an input that lies in one without a copy. They must stay
  /// open and mapped while the model lives.
  std::vector<DmaBuffer> dma_buffers{};
};

}  // namespace dunnock

// Not for programs' use. These fields of Options are a bool, a whole number or a string. From this
// list each gets its C setter, its Python keyword and its flag of the command, with this help.
// clang-format off
#define DUNNOCK_DETAIL_OPTIONS(FLAG, NUMBER, TEXT)                                       \
  NUMBER(threads, "-t,--threads", /*most=*/1024, "Default: one for each fast core")      \
  TEXT(signature, "--signature", "The TFLite signature to load")                         \
  FLAG(fp16, "--fp16", "Allow half-precision arithmetic")                                \
  TEXT(device, "--device", "The OpenCL device, by number or part of its name")           \
  FLAG(tune, "--tune", "Search for the device's fastest tiles, and keep them")           \
  FLAG(map_file, "--map", "Share a .dnk file's weights with other processes")
// clang-format on
