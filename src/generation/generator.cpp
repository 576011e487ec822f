#include "dunnock/generator.hpp"

#include <algorithm>

#include "core/types.hpp"
#include "generation/context_length.hpp"
#include "generation/encoder.hpp"
#include "generation/sampler.hpp"

namespace dunnock {
namespace generation {
namespace {

void require_least(int64_t value, int64_t least, std::string_view name) {
  if (value >= least) return;
  fail(ErrorKind::InvalidArgument, "{} must be {} or more, but is {}", name, least, value);
}

void require_named_ports(const Model& decoder, const GeneratorOptions& options) {
  for (const auto& pair : options.names) {
    const auto is_named = [&](const Port& port) {
      return !pair.first.empty() && (port.name == pair.first || port.alias == pair.first);
    };
    const auto has_it = [&](const std::optional<Model>& model) {
      return model && (std::ranges::any_of(model->inputs(), is_named) ||
                       std::ranges::any_of(model->outputs(), is_named));
    };
    if (has_it(decoder) || has_it(options.encoder) || has_it(options.first_decoder)) continue;
    fail(ErrorKind::InvalidArgument, "`names` has \"{}\", which is no port of the models",
         pair.first);
  }
}

}  // namespace

/// What is behind a Generator, whose functions these are.
class GeneratorState {
 public:
  GeneratorState(const Model& decoder, const GeneratorOptions& options)
      : decoder_(decoder, options.names), chunk_(options.chunk) {
    require_least(options.chunk, 1, "chunk");
    require_least(options.context_length, 0, "context_length");
    require_named_ports(decoder, options);
    if (options.encoder) encoder_.emplace(*options.encoder, options.names);
    if (options.first_decoder) first_decoder_.emplace(*options.first_decoder, options.names);
    require_sources(decoder_);
    if (first_decoder_) require_sources(*first_decoder_);
    if (encoder_ && first().ports().encoded.empty() && decoder_.ports().encoded.empty()) {
      fail(ErrorKind::InvalidArgument, "an encoder is given, but the decoder takes nothing of one");
    }
    if (decoder_.ports().states.empty() && (first_decoder_ || decoder_.takes_one_id())) {
      unsupported("the decoder has no cache, so it must take all the ids, and be the only decoder");
    }
    context_length_ = std::min(rows_of_position_tables(decoder, decoder_.ports()),
                               options.context_length > 0 ? options.context_length : kNoBound);
  }

  void encode(std::span<const Input> inputs, const RunOptions& options) {
    if (!encoder_) fail(ErrorKind::InvalidArgument, "the generator was made with no encoder");
    runtime::require_no_chosen_outputs(options, "a generator");
    Keyed encoded = encoder_->run(inputs, options);
    end();
    encoded_ = std::move(encoded);
  }

  void start(std::span<const int64_t> ids, const GenerationOptions& options) {
    if (ids.empty()) fail(ErrorKind::InvalidInput, "a generation needs at least one id to follow");
    if (encoder_ && encoded_.empty()) {
      fail(ErrorKind::InvalidArgument, "the decoder attends to an encoder, so call encode first");
    }
    const DataType type = decoder_.model().inputs()[decoder_.ports().ids].info.type;
    for (const int64_t id : ids) {
      if (id >= 0 && id <= range_of(type).high) continue;
      fail(ErrorKind::InvalidInput, "{} isn't an id", id);
    }
    require_least(options.max_new_tokens, 0, "max_new_tokens");
    require_context(std::ssize(ids));
    Generation generation{Sampler(options), options.stop, options.max_new_tokens};
    std::vector<int64_t> conversation(ids.begin(), ids.end());

    const int64_t shared = std::ranges::mismatch(ids, ids_).in1 - ids.begin();
    cached_ = std::min(cached_, shared);
    ids_ = std::move(conversation);
    generation_ = std::move(generation);
    logits_ = {};
    decoder_.expect(
        std::min(std::ssize(ids) + std::max<int64_t>(std::ssize(ids) / 4, 256), context_length_));
  }

  std::optional<int64_t> next(const RunOptions& options) {
    runtime::require_no_chosen_outputs(options, "a generator");
    if (!generation_ || generation_->left == 0) return std::nullopt;
    require_context(std::ssize(ids_));
    logits_ = {};
    const std::span<float> logits = read_ids(options);
    const int64_t id = generation_->sampler.choose(logits, generation_->is_first);
    ids_.push_back(id);
    logits_ = logits;
    generation_->is_first = false;
    --generation_->left;
    if (std::ranges::count(generation_->stop, id) > 0) generation_->left = 0;
    return id;
  }

  void reset() {
    end();
    held_ = kUnknown;
    decoder_.reset();
    held_ = 0;
  }

  [[nodiscard]] std::span<const float> logits() const { return logits_; }
  [[nodiscard]] int64_t cached() const { return cached_; }
  [[nodiscard]] int64_t context_length() const {
    return context_length_ == kNoBound ? 0 : context_length_;
  }

 private:
  static constexpr int64_t kUnknown = -1;

  struct Generation {
    Sampler sampler;
    std::vector<int64_t> stop;
    int64_t left = 0;
    bool is_first = true;
  };

  Decoder& first() { return first_decoder_ ? *first_decoder_ : decoder_; }

  void end() {
    generation_.reset();
    logits_ = {};
    cached_ = 0;
  }

  void require_sources(const Decoder& decoder) {
    const auto first_gives = [&](const std::string& key) {
      return first_decoder_ && &decoder == &decoder_ &&
             std::ranges::count(first_decoder_->keys(), key) > 0;
    };
    const auto name = [&](size_t input) { return decoder.model().inputs()[input].name; };
    for (const EncodedPort& port : decoder.ports().encoded) {
      if (port.first_shape || first_gives(port.key) || (encoder_ && encoder_->gives(port.key))) {
        continue;
      }
      const bool is_cache = port.key != kEncoderStates && port.key != kEncoderMask;
      unsupported("nothing gives the decoder's input \"{}\"; the generator needs {} that does",
                  name(port.input),
                  is_cache ? "a merged decoder, or a `first_decoder`" : "an `encoder`");
    }
    for (const StatePort& state : decoder.ports().states) {
      if (!first_decoder_ || first_gives(state.key)) continue;
      unsupported(
          "the first decoder must take no cache, and give all that the decoder takes, but "
          "that isn't so of \"{}\"",
          name(state.input));
    }
  }

  void require_context(int64_t length) const {
    if (length <= context_length_) return;
    fail(ErrorKind::Limit,
         "the conversation has {} ids, which is past the model's context length of {}; generate "
         "from a shorter one",
         length, context_length_);
  }

  /// Brings the cache up to all the ids, and gives the last one's logits.
  std::span<float> read_ids(const RunOptions& options) {
    const auto length = std::ssize(ids_);
    // These are exported from a run on one id, and may have no causal mask among several.
    const bool continues_singly =
        first_decoder_ || encoder_ || decoder_.ports().has(FedPort::HasPast);
    // A run on one id takes about as long as so many ids of a prompt.
    constexpr int64_t kCostOfOne = 8;
    const int64_t missing = length - cached_;
    const bool restarts = decoder_.ports().states.empty() ||
                          (continues_singly && missing > std::max(kCostOfOne, length / kCostOfOne));
    keep_only(restarts ? 0 : std::min(cached_, length - 1));

    while (true) {
      int64_t most = continues_singly ? 1 : chunk_;
      if (cached_ == 0 && (continues_singly || restarts)) most = length;
      Decoder& decoder = cached_ == 0 ? first() : decoder_;
      if (decoder.takes_one_id()) most = 1;
      const auto ids = std::span(ids_).subspan(cached_, std::min(most, length - cached_));
      const bool is_last = cached_ + std::ssize(ids) == length;
      if (cached_ == 0) {
        run_first(ids, is_last, options);
      } else {
        decoder.run(ids, cached_, is_last ? 1 : 0, options);
      }
      held_ = cached_ += std::ssize(ids);
      if (is_last) return decoder.last_logits();
    }
  }

  /// Leaves the decoder's state as that of the first `length` ids, or else of none.
  void keep_only(int64_t length) {
    if (held_ != length && (held_ == kUnknown || !decoder_.roll_back(held_, length))) {
      cached_ = 0;
      held_ = kUnknown;
      decoder_.reset();
      length = 0;
    }
    held_ = cached_ = length;
  }

  /// The run that makes any caches of the encoder's outputs, which the later runs read in place.
  void run_first(std::span<const int64_t> ids, bool wants_logits, const RunOptions& options) {
    Keyed made;
    for (const EncodedPort& port : decoder_.ports().encoded) {
      if (!encoded_.contains(port.key)) made.emplace(port.key, Tensor());
    }
    for (const StatePort& state : decoder_.ports().states) {
      if (first_decoder_) made.emplace(state.key, Tensor());
    }
    decoder_.attend_to(encoded_);
    if (first_decoder_) first_decoder_->attend_to(encoded_);
    first().run(ids, 0, wants_logits ? 1 : 0, options, &made);
    held_ = kUnknown;
    if (first_decoder_) decoder_.take_states(made);
    made.insert(encoded_.begin(), encoded_.end());
    decoder_.attend_to(made);
  }

  Decoder decoder_;
  std::optional<Decoder> first_decoder_;
  std::optional<Encoder> encoder_;
  int64_t chunk_;
  int64_t context_length_ = kNoBound;

  Keyed encoded_;
  /// The conversation, with the ids that have been chosen.
  std::vector<int64_t> ids_;
  /// The decoder's state is that of `held_` ids, of which the first `cached_` are those above.
  int64_t held_ = 0;
  int64_t cached_ = 0;
  std::optional<Generation> generation_;
  std::span<const float> logits_;
};

}  // namespace generation

using runtime::guarded;

Generator::Generator(const Model& decoder, const GeneratorOptions& options)
    : state_(
          guarded([&] { return std::make_unique<generation::GeneratorState>(decoder, options); })) {
}
Generator::Generator(Generator&& other) noexcept = default;
Generator& Generator::operator=(Generator&& other) noexcept = default;
Generator::~Generator() = default;

void Generator::encode(std::span<const Input> inputs, const RunOptions& options) {
  guarded([&] { state_->encode(inputs, options); });
}

void Generator::start(std::span<const std::int64_t> ids, const GenerationOptions& options) {
  guarded([&] { state_->start(ids, options); });
}

std::optional<std::int64_t> Generator::next(const RunOptions& options) {
  return guarded([&] { return state_->next(options); });
}

std::span<const float> Generator::logits() const { return state_->logits(); }

std::int64_t Generator::cached() const { return state_->cached(); }

std::int64_t Generator::context_length() const { return state_->context_length(); }

void Generator::reset() {
  guarded([&] { state_->reset(); });
}

}  // namespace dunnock
