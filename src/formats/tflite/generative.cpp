// The custom operators of LiteRT's generative models. Where a file has them as composites instead,
// it has their decompositions too, in which the passes find the same.

#include <algorithm>

#include "formats/tflite/settings.hpp"
#include "graph/composites.hpp"

namespace dunnock::tflite {
namespace {

constexpr int64_t kDefaultCacheRows = 2048;

Values dot_product_attention(const SourceLayer& layer) {
  op::Attention op{.zero_if_blind = false};
  if (!layer.node.custom_options.empty()) {
    const Settings settings(layer);
    op.scale = std::max(settings.optional("scale").AsFloat(), 0.0F);
    op.cap = std::max(settings.optional("logit_cap").AsFloat(), 0.0F);
  }
  return layer.emit.add_all(op, layer.exactly(layer.inputs.size() == 3 ? 3 : 4));
}

Values root_mean_square_norm(const SourceLayer& layer) {
  const op::LayerNormalization op{-1, Settings(layer)["epsilon"].AsFloat(), false};
  return {layer.emit.add(op, layer.exactly(2))};
}

/// `cache` and `rows` are [1, positions, heads, size]. A place outside the cache fails the run.
Term with_rows(Term cache, Term places, Term rows) {
  const Term indices = ir::from_start_only(places).unsqueeze({1});
  return cache.with_rank(4)
      .squeeze({0})
      .apply(op::ScatterNd{}, {indices, rows.with_rank(4).squeeze({0})})
      .unsqueeze({0});
}

/// The positions end at the first that falls, where a prompt's padding starts.
Values update_external_cache(const SourceLayer& layer) {
  const Terms inputs = layer.emit.terms(layer.exactly(5));
  const Term positions = inputs[2].with_rank(1).cast(DataType::Int64);
  const Term earlier = concatenate({positions.list({-1}), positions}).slice(0, 0, -1);
  const Term falls = positions.compare(CompareKind::Less, earlier).cast(DataType::Int64);
  // The padding writes the last real row again.
  const Term is_real = running_sums(falls).compare(CompareKind::Equal, 0).cast(DataType::Int64);
  const Term rows = running_sums(is_real) - 1;
  const auto updated = [&](size_t cache) {
    return with_rows(inputs[cache], positions.gather(rows), inputs[3 + cache].gather(rows, 1));
  };
  return {updated(0), updated(1)};
}

/// The variable of this name, which starts as zeros.
int shared_variable(const SourceLayer& layer, const std::string& name, const TensorInfo& info) {
  const std::vector<ir::Variable>& all = layer.mapper.variables();
  const auto found = std::ranges::find(all, name, &ir::Variable::name);
  if (found != all.end()) {
    if (found->info.type != info.type || found->info.shape != info.shape) {
      invalid("\"{}\" is both {} and {}", name, to_string(found->info), to_string(info));
    }
    return static_cast<int>(found - all.begin());
  }
  if (byte_count(info) > layer.emit.limits().tensor_bytes) {
    fail(ErrorKind::Limit, "a cache of {} is over the limit of {} bytes for a tensor",
         to_string(info), layer.emit.limits().tensor_bytes);
  }
  return layer.mapper.add_variable(name, info, Tensor(info.type, info.shape));
}

/// The cache is the layer's own state. Once it is full, its oldest rows make way.
Values update_own_cache(const SourceLayer& layer) {
  const Settings settings(layer);
  const int64_t stated = settings.optional("kv_cache_max").AsInt32();
  const int64_t most = stated > 0 ? stated : kDefaultCacheRows;
  const std::string name =
      text("odml.update_kv_cache/{}", std::max(settings.optional("layer_index").AsInt32(), 0));
  ir::Emitter& emit = layer.emit;

  const Term positions = layer.first_of(3).with_rank(1).cast(DataType::Int64);
  const Term wanted = positions.gather(positions.scalar(0)) + positions.dimension(0).iota();
  const int start = shared_variable(layer, layer.name + "/first position", {DataType::Int64, {}});
  const Term first = emit.term(layer.mapper.read(start));
  const Term shift = (wanted.gather(wanted.scalar(-1)) - first - static_cast<double>(most - 1))
                         .clamp(first.scalar(0), first.scalar(static_cast<double>(most)));
  layer.mapper.write(start, first + shift);
  const Term own = emit.integers({most}).iota();
  const Term moved =
      (own + shift).compare(CompareKind::Less, static_cast<double>(most)).select(own + shift, own);

  Values caches;
  for (const size_t input : {1, 2}) {
    const Shape shape{1, most, layer.fixed_dimension(input, 2), layer.fixed_dimension(input, 3)};
    const int cache = shared_variable(layer, name + (input == 1 ? "/keys" : "/values"),
                                      {DataType::Float32, shape});
    caches.push_back(with_rows(emit.term(layer.mapper.read(cache)).gather(moved, 1),
                               wanted - first - shift, layer.input(input)));
    layer.mapper.write(cache, caches.back());
  }
  return caches;
}

constexpr Mapping kGenerativeMappings[] = {
    custom("odml.scaled_dot_product_attention", "Attention", dot_product_attention),
    custom("odml.rms_norm", "LayerNormalization", root_mean_square_norm),
    custom("odml.update_external_kv_cache", "ScatterNd", update_external_cache),
    custom("odml.update_kv_cache", "variables, Gather, ScatterNd", update_own_cache),
};

}  // namespace

std::span<const Mapping> generative_mappings() { return kGenerativeMappings; }

}  // namespace dunnock::tflite
