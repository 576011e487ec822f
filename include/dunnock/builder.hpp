#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "dunnock/network.hpp"
#include "dunnock/operators.hpp"
#include "dunnock/recurrent.hpp"

namespace dunnock {

struct NodeOptions {
  std::string name{};
  /// The type and quantisation of a quantised result; the shape is ignored. The default is the
  /// first input's.
  std::optional<TensorInfo> result{};
  /// For op::Custom, the type and shape of each output. For a single one, `result` serves too.
  std::vector<TensorInfo> results{};
};

/// The two ways out of a Switch.
struct Branches {
  Value if_false = Value::None;
  Value if_true = Value::None;
};

/// What a loop's body is given on each trip.
struct Trip {
  Value index = Value::None;  ///< An int64 scalar.
  std::vector<Value> carried{};
  std::vector<Value> slices{};  ///< One of each scanned input.
};

/// What a loop's body gives back.
struct TripResult {
  std::vector<Value> carried{};
  std::vector<Value> collected{};
  Value go_on = Value::None;  ///< A bool. The default is true.
};

/// A loop ends at the first of: its most trips, a false condition, and the end of what it scans.
struct LoopInputs {
  Value most_trips = Value::None;
  Value condition = Value::None;  ///< Whether to make the first trip.
  std::vector<Value> carried{};
  std::vector<Value> scanned{};
  bool reverse = false;
};

/// Builds a network by hand. Each node is checked as it is added.
class DUNNOCK_API Builder {
 public:
  Builder();
  Builder(Builder&& other) noexcept;
  Builder& operator=(Builder&& other) noexcept;
  ~Builder();

  Value input(const std::string& name, const TensorInfo& info);
  void output(const std::string& name, Value value);

  /// Holds a copy of the tensor.
  Value constant(const TensorView& tensor, const Quantization& quantization = {});
  /// A constant int64 vector, for sizes and axes.
  Value integers(const std::vector<std::int64_t>& values);

  /// Adds a node, and returns its first output.
  Value add(const Operator& op, const std::vector<Value>& inputs, const NodeOptions& options = {});
  /// Adds a node, and returns all its outputs.
  std::vector<Value> add_all(const Operator& op, const std::vector<Value>& inputs,
                             const NodeOptions& options = {});

  RecurrentOutputs add(const Lstm& layer);
  RecurrentOutputs add(const Gru& layer);
  RecurrentOutputs add(const Rnn& layer);

  /// Each function adds a branch's nodes to this builder, and returns its results. A branch may use
  /// any earlier value, but its own values end with it.
  std::vector<Value> add_if(Value condition, const std::function<std::vector<Value>()>& if_true,
                            const std::function<std::vector<Value>()>& if_false);
  /// `body` adds one trip's nodes in the same way. Returns the last carried values, and then the
  /// collected ones, each stacked along a new first axis.
  std::vector<Value> add_loop(const LoopInputs& inputs,
                              const std::function<TripResult(const Trip&)>& body);

  /// Sends `value` down one of two branches. Nodes that depend on the other don't run.
  Branches add_switch(Value value, Value predicate);
  /// Gives whichever of two values was computed. They have one type and shape, and come from
  /// opposite branches of one predicate.
  Value add_merge(Value first, Value second);

  /// Declares state that each session keeps between runs, and returns its number.
  int variable(const std::string& name, const TensorView& initial,
               const Quantization& quantization = {});
  Value read(int variable);
  void write(int variable, Value value);

  /// What is known so far of a value's type and shape.
  [[nodiscard]] TensorInfo info(Value value) const;

  [[nodiscard]] Network build() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace dunnock
