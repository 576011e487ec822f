#include "quantizing/samples.hpp"

#include <algorithm>

#include "core/elements.hpp"
#include "core/errors.hpp"
#include "core/internals.hpp"
#include "core/made_up.hpp"
#include "core/types.hpp"
#include "runtime/compiled_model.hpp"

namespace dunnock::quantizing {
namespace {

int64_t within_context(int64_t length, const Generator& generator) {
  return generator.context_length() > 0 ? std::min(length, generator.context_length()) : length;
}

}  // namespace

SplitSamples hold_out(const Samples& samples) {
  constexpr size_t kMostHeldOut = 16;
  if (samples.count < 2) {
    fail(ErrorKind::InvalidInput,
         "calibration needs at least 2 samples, as some are held out to measure the result on, but "
         "there is {}; 32 to 200 serve well",
         samples.count);
  }
  const size_t held = std::clamp<size_t>(samples.count / 5, 1, kMostHeldOut);
  // The last of each stretch is held out.
  const size_t stretch = samples.count / held;
  return {part_of(samples, samples.count - held,
                  [=](size_t index) { return index + std::min(index / (stretch - 1), held); }),
          part_of(samples, held, [=](size_t index) { return (index + 1) * stretch - 1; })};
}

Samples noise_for(const std::vector<Port>& ports) {
  return {1, [ports](size_t, const Samples::Run& run) {
            // It is a multiple of most networks' strides.
            constexpr int64_t kSize = 64;
            std::mt19937 generator;
            std::vector<Tensor> tensors;
            std::vector<Input> inputs;
            try {
              for (const Port& port : ports) {
                Shape shape = made_up_shape(port, false);
                for (int axis = 0; axis < shape.rank(); ++axis) {
                  if (shape[axis] == kDynamic) shape[axis] = kSize;
                }
                if (!shape.has_rank()) shape = {1, kSize};
                tensors.push_back(made_up_input(port, shape, generator));
                if (port.name.ends_with("mask") && !is_float(port.info.type)) {
                  write_integers(std::vector<int64_t>(shape.element_count(), 1), tensors.back());
                }
                inputs.emplace_back(port.name, tensors.back());
              }
              run(inputs);
            } catch (const Error& error) {
              fail(error.kind(),
                   "the result can't be measured, as the model doesn't run on made-up inputs ({}); "
                   "give it samples to calibrate or to test on",
                   error.what());
            }
          }};
}

std::optional<size_t> ids_input(const ir::Module& module) {
  // Finding the ports takes only the graph of a model.
  const std::shared_ptr<const runtime::CompiledModel> bare(
      new runtime::CompiledModel{.context = Context({.threads = 1}), .module = module});
  try {
    const generation::DecoderPorts ports = generation::find_ports(Internals::wrap<Model>(bare), {});
    const Shape& ids = module.inputs[ports.ids].info.shape;
    const bool takes_many = !ids.has_rank() || (ids.rank() > 0 && ids[-1] == kDynamic);
    if (takes_many && !ports.states.empty() && ports.encoded.empty()) return ports.ids;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::Unsupported) throw;
  }
  return std::nullopt;
}

Samples in_sequences(const Samples& samples, const Model& decoder) {
  // Each token has a whole row of logits.
  const int64_t longest = within_context(512, Generator(decoder));
  return {samples.count, [read = samples.read, longest](size_t index, const Samples::Run& run) {
            read(index, [&](std::span<const Input> inputs) {
              if (inputs.size() != 1 || !is_integer(inputs[0].tensor.type()) ||
                  inputs[0].tensor.bytes().empty()) {
                fail(ErrorKind::InvalidInput,
                     "a language model's sample is one tensor of ids, with a sequence in each row");
              }
              const Shape& shape = inputs[0].tensor.shape();
              const int64_t length = shape.rank() > 0 ? shape[-1] : 1;
              const std::vector<int64_t> ids = read_integers(inputs[0].tensor);
              for (int64_t first = 0; first < std::ssize(ids);) {
                const int64_t count = std::min(longest, length - first % length);
                const Input piece(TensorView({count}, std::span(ids).subspan(first, count)));
                run({&piece, 1});
                first += count;
              }
            });
          }};
}

Samples generated_by(const Job& job, const Model& decoder, size_t count) {
  Generator generator(decoder);
  const int64_t length = within_context(128, generator);
  generator.start(std::array<int64_t, 1>{});
  generator.next();
  const size_t vocabulary = generator.logits().size();
  std::mt19937 random;
  auto texts = std::make_shared<std::vector<std::vector<int64_t>>>();
  for (size_t index = 0; index < count; ++index) {
    job.tell("Writing samples", index, count);
    std::vector<int64_t>& ids = texts->emplace_back(1, random() % vocabulary);
    generator.start(ids, {.max_new_tokens = length - 1, .temperature = 1, .seed = index});
    while (const std::optional<int64_t> id = generator.next()) ids.push_back(*id);
  }
  job.tell("Writing samples", count, count);
  return {count, [texts](size_t index, const Samples::Run& run) {
            const std::vector<int64_t>& ids = (*texts)[index];
            const Input input(TensorView({std::ssize(ids)}, ids));
            run({&input, 1});
          }};
}

}  // namespace dunnock::quantizing
