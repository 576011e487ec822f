#include "dunnock/generator.hpp"

#include "c/boundary.hpp"

using namespace dunnock;
using namespace dunnock::c;

struct dunnock_generator {
  Generator generator;
};

namespace {

template <typename Handle>
auto& generator_of(Handle* generator) {
  return required(generator, "generator")->generator;
}

GeneratorOptions generator_options(const dunnock_generator_options* pointer) {
  GeneratorOptions options;
  if (pointer == nullptr) return options;
  const auto& given = sized(*pointer, "the options'");
  if (given.encoder != nullptr) options.encoder = model_of(given.encoder);
  if (given.first_decoder != nullptr) options.first_decoder = model_of(given.first_decoder);
  if (given.chunk != 0) options.chunk = given.chunk;
  options.context_length = given.context_length;
  const auto own = span_of(given.own_names, given.name_count, "own_names");
  const auto usual = span_of(given.usual_names, given.name_count, "usual_names");
  for (size_t index = 0; index < given.name_count; ++index) {
    options.names.emplace_back(required(own[index], "a name"), required(usual[index], "a name"));
  }
  return options;
}

GenerationOptions generation_options(const dunnock_generation_options* pointer) {
  GenerationOptions options;
  if (pointer == nullptr) return options;
  const auto& given = sized(*pointer, "the options'");
  const auto list = [](const int64_t* first, size_t count, const char* name) {
    const std::span<const int64_t> ids = span_of(first, count, name);
    return std::vector<int64_t>(ids.begin(), ids.end());
  };
  if (given.max_new_tokens != 0) options.max_new_tokens = given.max_new_tokens;
  if (given.temperature != 0) options.temperature = given.temperature;
  if (given.top_k != 0) options.top_k = given.top_k;
  if (given.top_p != 0) options.top_p = given.top_p;
  options.seed = given.seed;
  options.stop = list(given.stop, given.stop_count, "stop");
  options.suppress = list(given.suppress, given.suppress_count, "suppress");
  options.suppress_first = list(given.suppress_first, given.suppress_first_count, "suppress_first");
  return options;
}

}  // namespace

dunnock_status dunnock_generator_create(const dunnock_model* decoder,
                                        const dunnock_generator_options* options,
                                        dunnock_generator** generator) {
  return give(generator, [&] {
    return new dunnock_generator{Generator(model_of(decoder), generator_options(options))};
  });
}

void dunnock_generator_destroy(dunnock_generator* generator) { delete generator; }

dunnock_status dunnock_generator_encode(dunnock_generator* generator, const dunnock_tensor* inputs,
                                        size_t input_count, const dunnock_run_options* options) {
  return attempt([&] {
    std::vector<Input> bindings;
    bind_tensors(span_of(inputs, input_count, "inputs"), bindings);
    generator_of(generator).encode(bindings, run_options(options));
  });
}

dunnock_status dunnock_generator_start(dunnock_generator* generator, const int64_t* ids,
                                       size_t count, const dunnock_generation_options* options) {
  return attempt([&] {
    generator_of(generator).start(span_of(ids, count, "ids"), generation_options(options));
  });
}

dunnock_status dunnock_generator_next(dunnock_generator* generator,
                                      const dunnock_run_options* options, int64_t* id) {
  return attempt([&] {
    *required(id, "the pointer for the result") = DUNNOCK_NO_ID;
    *id = generator_of(generator).next(run_options(options)).value_or(DUNNOCK_NO_ID);
  });
}

dunnock_status dunnock_generator_logits(const dunnock_generator* generator, const float** logits,
                                        size_t* count) {
  return give(count, [&] {
    *required(logits, "the pointer for the logits") = nullptr;
    const std::span<const float> values = generator_of(generator).logits();
    *logits = values.data();
    return values.size();
  });
}

dunnock_status dunnock_generator_cached(const dunnock_generator* generator, int64_t* count) {
  return give(count, [&] { return generator_of(generator).cached(); });
}

dunnock_status dunnock_generator_context_length(const dunnock_generator* generator,
                                                int64_t* length) {
  return give(length, [&] { return generator_of(generator).context_length(); });
}

dunnock_status dunnock_generator_reset(dunnock_generator* generator) {
  return attempt([&] { generator_of(generator).reset(); });
}
