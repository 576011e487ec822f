#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include "dunnock/model.hpp"
#include "formats/tflite/view.hpp"
#include "litert.hpp"
#include "settings.hpp"

namespace dunnock::delegate {

/// Some of a subgraph's nodes, as a model of one subgraph.
struct Piece {
  tflite::ModelView model{};
  /// LiteRT's tensors for the model's inputs, its first outputs, and the rest of its outputs, which
  /// are the new values of those inputs that are variables.
  std::vector<int> inputs{};
  std::vector<int> outputs{};
  std::vector<int> states{};
};

/// What runs in place of a piece's nodes. It keeps nothing from run to run that affects results.
class Partition {
 public:
  Partition(Piece piece, std::shared_ptr<const Settings> settings)
      : piece_(std::move(piece)), settings_(std::move(settings)) {}

  /// Sizes the outputs for the inputs' shapes, or marks those that the data sizes as dynamic.
  void prepare(litert::Context& context);
  void invoke(litert::Context& context);

 private:
  struct KnownShapes {
    std::vector<Shape> inputs;
    std::vector<Shape> outputs;
  };

  [[nodiscard]] bool can_run(const std::vector<Shape>& shapes, const Options& options) const;
  [[nodiscard]] bool has_new_shapes(const litert::Context& context) const;
  void follow_shapes(const litert::Context& context);
  Network map(const std::vector<Shape>& shapes, const Options& options);
  void compile(const Network& exact, const std::vector<Shape>& shapes, Options options);
  void run_in_place(litert::Context& context);
  void run_and_copy(litert::Context& context);

  Piece piece_;
  std::shared_ptr<const Settings> settings_;
  /// What the session's model takes: dimensions that have been seen to change are dynamic.
  std::vector<Shape> allowed_shapes_;
  int threads_ = 0;
  std::optional<Session> session_;
  /// The latest that have been worked out, which takes a mapping of all the nodes.
  std::deque<KnownShapes> known_shapes_;

  // For the present shapes.
  std::optional<std::vector<Shape>> input_shapes_;
  std::vector<Shape> output_shapes_;
  /// A run's outputs may overlap none of its inputs, so new states wait here until it is over.
  std::vector<Tensor> new_states_;

  // Members, so that a run allocates nothing.
  std::vector<Input> inputs_;
  std::vector<Output> outputs_;
};

}  // namespace dunnock::delegate
