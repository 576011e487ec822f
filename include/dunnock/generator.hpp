#pragma once

// Generates ids with a language model, or with the decoder of a speech or translation model.

#include <cstdint>
#include <iterator>
#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "dunnock/model.hpp"

namespace dunnock {

namespace generation {
class GeneratorState;
}

/// Later releases may add fields at the end, so name those that you set.
struct GeneratorOptions {
  /// For a decoder that attends to an encoder's outputs.
  std::optional<Model> encoder{};
  /// For a decoder that can't start from an empty cache: the one that takes the first ids.
  std::optional<Model> first_decoder{};
  /// The most ids in one run, which bounds a prompt's working memory.
  std::int64_t chunk = 256;
  /// The most ids that the model may read. With 0, only its tables of positions bound them.
  std::int64_t context_length = 0;
  /// For ports that are named in another way: the model's name, and the usual one that it stands
  /// for, such as "input_ids", "logits", "past.h" or "present.h".
  std::vector<std::pair<std::string, std::string>> names{};
};

/// How ids are chosen, and when they end. Later releases may add fields at the end.
struct GenerationOptions {
  std::int64_t max_new_tokens = std::numeric_limits<std::int64_t>::max();
  /// One of these is the last id that is given.
  std::vector<std::int64_t> stop{};
  /// Divides the logits, and 0 takes the likeliest id. The default is 1 if `top_k` or `top_p` is
  /// set, and otherwise 0.
  std::optional<float> temperature{};
  /// Samples among so many of the likeliest ids.
  std::optional<std::int64_t> top_k{};
  /// And among the fewest of those that have this share of their probability.
  std::optional<float> top_p{};
  /// The same seed and logits give the same ids on every platform. The default is a random one.
  std::optional<std::uint64_t> seed{};
  /// Ids that are never chosen, and those that aren't chosen first.
  std::vector<std::int64_t> suppress{};
  std::vector<std::int64_t> suppress_first{};
};

/// A decoder and its cache. One thread may use it at a time. It keeps its models alive. A call that
/// fails or is cancelled leaves it usable, and may be made again.
class DUNNOCK_API Generator {
 public:
  /// The ids of one generation, each computed when the loop comes to it.
  class Tokens {
   public:
    class Iterator {
     public:
      using value_type = std::int64_t;
      using difference_type = std::ptrdiff_t;

      explicit Iterator(Tokens& tokens) : tokens_(&tokens) { ++*this; }
      std::int64_t operator*() const { return id_; }
      Iterator& operator++() {
        id_ = tokens_->generator_->next(tokens_->options_).value_or(-1);
        return *this;
      }
      void operator++(int) { ++*this; }
      bool operator==(std::default_sentinel_t /*end*/) const { return id_ < 0; }

     private:
      Tokens* tokens_;
      std::int64_t id_ = -1;
    };

    Iterator begin() { return Iterator(*this); }
    static std::default_sentinel_t end() { return {}; }

   private:
    friend class Generator;
    Tokens(Generator& generator, RunOptions options)
        : generator_(&generator), options_(std::move(options)) {}

    Generator* generator_;
    RunOptions options_;
  };

  /// Throws ErrorKind::Unsupported, naming the port, if it can't tell what one is for.
  explicit Generator(const Model& decoder, const GeneratorOptions& options = {});
  Generator(Generator&& other) noexcept;
  Generator& operator=(Generator&& other) noexcept;
  ~Generator();

  /// Runs the encoder, whose outputs the later generations attend to, and empties the cache. Its
  /// attention mask may be left out, if nothing is hidden.
  void encode(std::span<const Input> inputs, const RunOptions& options = {});
  void encode(std::initializer_list<Input> inputs, const RunOptions& options = {}) {
    encode(std::span(inputs), options);
  }

  /// Begins a generation, in place of any other, and computes nothing yet. `ids` is the whole
  /// conversation. The longest start of it that is in the cache isn't computed again.
  void start(std::span<const std::int64_t> ids, const GenerationOptions& options = {});
  /// The next id, or nothing once the generation has ended. Throws ErrorKind::Limit if that would
  /// need the model to read more than its context length.
  std::optional<std::int64_t> next(const RunOptions& options = {});
  /// `start`, and then a range that calls `next`. The generator must outlive it.
  Tokens generate(std::span<const std::int64_t> ids, const GenerationOptions& options = {},
                  RunOptions run_options = {}) & {
    start(ids, options);
    return {*this, std::move(run_options)};
  }

  /// The model's logits that the last id was chosen from, or none. They are valid until the next
  /// call that isn't const.
  [[nodiscard]] std::span<const float> logits() const;
  /// How many of the conversation's first ids are in the cache.
  [[nodiscard]] std::int64_t cached() const;
  /// The less of the option and what the model's tables allow, or 0 if neither bounds it.
  [[nodiscard]] std::int64_t context_length() const;
  /// Ends any generation, empties the cache and frees its memory.
  void reset();

 private:
  std::unique_ptr<generation::GeneratorState> state_;
};

}  // namespace dunnock
