#include "generation/decoder.hpp"

#include <algorithm>

#include "core/elements.hpp"
#include "core/halves.hpp"
#include "core/internals.hpp"
#include "core/types.hpp"

namespace dunnock::generation {
namespace {

/// Its shape for one sequence of one id.
Shape least_shape(const Port& port, FedPort::Kind kind) {
  Shape shape = port.info.shape;
  if (!shape.has_rank()) return kind <= FedPort::Positions ? Shape{1, 1} : Shape{1};
  for (int axis = 0; axis < shape.rank(); ++axis) shape[axis] = std::abs(shape[axis]);
  return shape;
}

}  // namespace

Decoder::Decoder(const Model& model, const Names& names)
    : model_(model),
      ports_(find_ports(model, names)),
      keys_(output_keys(model, names)),
      session_(Internals::compiled(model)),
      encoded_(ports_.encoded.size()),
      inputs_(model.inputs().size()) {
  feeds_.reserve(ports_.fed.size());  // So that none moves.
  for (const auto& [input, kind] : ports_.fed) {
    const Port& port = model.inputs()[input];
    feeds_.push_back({kind, {port.info.type, least_shape(port, kind)}});
    inputs_[input] = &feeds_.back().view;
  }
  for (size_t index = 0; index < encoded_.size(); ++index) {
    inputs_[ports_.encoded[index].input] = &encoded_[index];
  }
  session_.call([&] {
    for (const StatePort& state : ports_.states) {
      const TensorInfo& info = model.inputs()[state.input].info;
      const Tensor first = zero_tensor({info.type, state.first_shape, info.quantization});
      session_.tie(state.output, state.input, &first);
    }
  });
}

bool Decoder::takes_one_id() const {
  const Shape& shape = model_.inputs()[ports_.ids].info.shape;
  return shape.has_rank() && (shape.rank() == 0 || shape[-1] == 1);
}

void Decoder::attend_to(const Keyed& encoded) {
  for (size_t index = 0; index < encoded_.size(); ++index) {
    const EncodedPort& port = ports_.encoded[index];
    const DataType type = model_.inputs()[port.input].info.type;
    if (const auto found = encoded.find(port.key); found == encoded.end()) {
      encoded_[index] = Tensor(type, port.first_shape.value_or(Shape{0}));
    } else {
      encoded_[index] =
          found->second.type() == type ? found->second : quantize(found->second, type);
    }
  }
}

void Decoder::write(Feed& feed, std::span<const int64_t> ids, int64_t past) {
  const DataType type = feed.info.type;
  Shape& shape = feed.info.shape;
  const auto fill = [&](std::span<const int64_t> values) {
    feed.buffer.reserve(byte_count(type, {std::ssize(values)}));
    write_integers(values, mutable_view_of(type, {std::ssize(values)}, feed.buffer.data()));
  };
  if (feed.kind <= FedPort::Positions && shape.rank() > 0) {
    shape[-1] = std::ssize(ids) + (feed.kind == FedPort::Mask ? past : 0);
  }
  if (feed.kind == FedPort::Ids) {
    fill(ids);
  } else if (feed.kind == FedPort::Positions) {
    numbers_.resize(shape.element_count());
    for (size_t index = 0; index < numbers_.size(); ++index) {
      numbers_[index] = past + static_cast<int64_t>(index % ids.size());
    }
    fill(numbers_);
  } else if (feed.kind == FedPort::Mask) {
    if (feed.buffer.data() == nullptr || feed.buffer.size() < byte_count(feed.info)) {
      fill(std::vector<int64_t>(2 * shape[-1], 1));
    }
  } else {
    const int64_t value = feed.kind == FedPort::HasPast && past == 0 ? 0 : 1;
    fill({&value, 1});
  }
  feed.view = view_of(type, shape, feed.buffer.data());
}

void Decoder::run(std::span<const int64_t> ids, int64_t past, int64_t rows,
                  const RunOptions& options, Keyed* kept) {
  session_.call([&] {
    for (Feed& feed : feeds_) write(feed, ids, past);
    kept_ = kept;
    session_.execute(inputs_, *this, options, {static_cast<int>(ports_.logits), rows});
  });
}

void* Decoder::find(size_t output, const Shape& shape) {
  if (output != ports_.logits && kept_ == nullptr) return nullptr;
  const DataType type = model_.outputs()[output].info.type;
  if (output == ports_.logits) {
    runtime::reserve_to_grow(logits_.buffer, byte_count(type, shape));
    logits_.shape = shape;
    return logits_.buffer.data();
  }
  const auto found = kept_->find(keys_[output]);
  if (found == kept_->end()) return nullptr;
  Tensor& tensor = found->second;
  if (tensor.type() != type || tensor.shape() != shape) tensor = uninitialized_tensor(type, shape);
  return tensor.mutable_bytes().data();
}

MutableTensorView Decoder::logits() const {
  return mutable_view_of(model_.outputs()[ports_.logits].info.type, logits_.shape,
                         logits_.buffer.data());
}

std::span<float> Decoder::last_logits() {
  const TensorInfo& info = model_.outputs()[ports_.logits].info;
  const Shape& shape = logits_.shape;
  const int64_t count = shape.element_count();
  if (shape.rank() == 0 || count == 0) {
    fail(ErrorKind::InvalidInput, "the model gives no logits: they have the shape {}",
         to_string(shape));
  }
  const auto size = static_cast<size_t>(shape[-1]);
  if (info.type == DataType::Float32)
    return std::span(logits_.buffer.as<float>(), count).last(size);
  if (info.type == DataType::Float16) {
    if (widened_.shape() != Shape{shape[-1]}) widened_ = Tensor(DataType::Float32, {shape[-1]});
    widen_float16(std::span(logits_.buffer.as<uint16_t>(), count).last(size),
                  widened_.mutable_values<float>().data());
  } else {
    widened_ = dequantize(view_of(info.type, shape, logits_.buffer.data()), info.quantization);
  }
  return widened_.mutable_values<float>().last(size);
}

void Decoder::take_states(Keyed& tensors) {
  session_.call([&] {
    for (const StatePort& state : ports_.states) {
      const Tensor tensor = std::move(tensors.extract(state.key).mapped());
      session_.restore(Tensors({{model_.inputs()[state.input].name, tensor}}));
    }
  });
}

bool Decoder::roll_back(int64_t past, int64_t length) {
  const auto has_each_id = [&](const StatePort& state) {
    const Shape& shape = session_.tied(state.input).shape();
    return state.length_axis >= 0 && state.length_axis < shape.rank() &&
           shape[state.length_axis] == past;
  };
  if (!Internals::compiled(model_)->module.variables.empty() ||
      !std::ranges::all_of(ports_.states, has_each_id)) {
    return false;
  }
  for (const StatePort& state : ports_.states) {
    session_.tied(state.input).truncate(state.length_axis, length);
  }
  return true;
}

void Decoder::reset() {
  session_.call([&] { session_.reset(); });
}

void Decoder::expect(int64_t length) {
  for (const StatePort& state : ports_.states) session_.tied(state.input).expect_rows(length);
}

}  // namespace dunnock::generation
