#pragma once

#include <map>

#include "generation/ports.hpp"
#include "runtime/session_state.hpp"

namespace dunnock::generation {

/// Tensors, by the keys of the inputs that they are for.
using Keyed = std::map<std::string, Tensor, std::less<>>;

/// A session of a decoder, which makes each run's inputs from its ids.
class Decoder final : private runtime::Destinations {
 public:
  Decoder(const Model& model, const Names& names);

  [[nodiscard]] const Model& model() const { return model_; }
  [[nodiscard]] const DecoderPorts& ports() const { return ports_; }
  [[nodiscard]] const std::vector<std::string>& keys() const { return keys_; }
  /// Whether the model's ids have a static length of 1.
  [[nodiscard]] bool takes_one_id() const;

  /// Gives the later runs what they take of these. They must have all but the caches that a first
  /// run makes.
  void attend_to(const Keyed& encoded);
  /// Runs on the ids that follow the `past` in its state. Outputs that have keys in `kept` are put
  /// there. At least the last `rows` of the logits are made.
  void run(std::span<const int64_t> ids, int64_t past, int64_t rows, const RunOptions& options,
           Keyed* kept = nullptr);
  /// As the last run has left them. They are valid until the next.
  [[nodiscard]] MutableTensorView logits() const;
  /// Those of the last id of a run that wanted them. They are valid until the next run.
  std::span<float> last_logits();

  /// Sets its states, and takes those out of `tensors`.
  void take_states(Keyed& tensors);
  /// Returns its state from that of `past` ids to that of the first `length`, if it can.
  [[nodiscard]] bool roll_back(int64_t past, int64_t length);
  void reset();
  /// Has the cache grow at once to take so many ids, when it next has to grow.
  void expect(int64_t length);

 private:
  /// An input that is written for each run.
  struct Feed {
    FedPort::Kind kind = FedPort::Ids;
    /// Its last size is set for each run, if it depends on that.
    TensorInfo info;
    Buffer buffer{};
    TensorView view{};
  };

  void* find(size_t output, const Shape& shape) override;
  void write(Feed& feed, std::span<const int64_t> ids, int64_t past);

  Model model_;
  DecoderPorts ports_;
  std::vector<std::string> keys_;
  runtime::SessionState session_;
  std::vector<Feed> feeds_;
  std::vector<Tensor> encoded_;
  std::vector<const TensorView*> inputs_;
  std::vector<int64_t> numbers_;
  Keyed* kept_ = nullptr;
  runtime::StoredTensor logits_;
  Tensor widened_;
};

}  // namespace dunnock::generation
