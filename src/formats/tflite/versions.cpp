#include <algorithm>
#include <utility>

#include "formats/tflite/view.hpp"

namespace dunnock::tflite {
namespace {

// As in LiteRT 2.4. The versions of operators without options differ only in the types that they
// take, and the mapping checks those.
constexpr std::pair<std::string_view, int> kNewest[] = {
    {"ADD", 6},
    {"AVERAGE_POOL_2D", 3},
    {"BATCH_MATMUL", 5},
    {"BIDIRECTIONAL_SEQUENCE_LSTM", 3},
    {"BIDIRECTIONAL_SEQUENCE_RNN", 3},
    {"BUCKETIZE", 1},
    {"CONCATENATION", 7},
    {"CONV_2D", 8},
    {"CONV_3D", 1},
    {"CONV_3D_TRANSPOSE", 1},
    {"CUMSUM", 1},
    {"DEPTHWISE_CONV_2D", 7},
    {"DEPTH_TO_SPACE", 2},
    {"DIV", 2},
    {"EMBEDDING_LOOKUP_SPARSE", 1},
    {"FAKE_QUANT", 2},
    {"FULLY_CONNECTED", 17},
    {"GATHER", 8},
    {"GELU", 3},
    {"L2_NORMALIZATION", 2},
    {"L2_POOL_2D", 1},
    {"LEAKY_RELU", 2},
    {"LOCAL_RESPONSE_NORMALIZATION", 1},
    {"LSH_PROJECTION", 1},
    {"LSTM", 4},
    {"MAX_POOL_2D", 3},
    {"MEAN", 3},
    {"MIRROR_PAD", 3},
    {"MUL", 8},
    {"ONE_HOT", 1},
    {"PACK", 5},
    {"REDUCE_ALL", 1},
    {"REDUCE_ANY", 1},
    {"REDUCE_MAX", 3},
    {"REDUCE_MIN", 3},
    {"REDUCE_PROD", 2},
    {"REDUCE_WINDOW", 1},
    {"RESHAPE", 1},
    {"RESIZE_BILINEAR", 4},
    {"RESIZE_NEAREST_NEIGHBOR", 4},
    {"REVERSE_SEQUENCE", 1},
    {"RNN", 3},
    {"SOFTMAX", 4},
    {"SPACE_TO_DEPTH", 2},
    {"SPLIT", 5},
    {"SPLIT_V", 3},
    {"SQUEEZE", 2},
    {"STABLEHLO_CASE", 1},
    {"STABLEHLO_GATHER", 1},
    {"STABLEHLO_PAD", 1},
    {"STABLEHLO_REDUCE_WINDOW", 1},
    {"STABLEHLO_RNG_BIT_GENERATOR", 1},
    {"STABLEHLO_SCATTER", 1},
    {"STRIDED_SLICE", 8},
    {"SUB", 5},
    {"SUM", 2},
    {"SVDF", 4},
    {"TRANSPOSE_CONV", 5},
    {"UNIDIRECTIONAL_SEQUENCE_LSTM", 4},
    {"UNIDIRECTIONAL_SEQUENCE_RNN", 3},
    {"UNPACK", 6},
};

}  // namespace

void require_known_version(std::string_view builtin, int version) {
  const auto* found = std::ranges::find(kNewest, builtin, &std::pair<std::string_view, int>::first);
  if (found != std::end(kNewest) && version > found->second) {
    unsupported("its version is {}, which may have options that {}, the newest known, hasn't",
                version, found->second);
  }
}

}  // namespace dunnock::tflite
