#pragma once

#include <utility>

namespace dunnock {

/// The library's way into the public handles, of which it is a friend.
struct Internals {
  template <typename Handle, typename State>
  static Handle wrap(State state) {
    return Handle(std::move(state));
  }
  template <typename Network>
  static const auto& module(const Network& network) {
    return *network.module_;
  }
  template <typename Model>
  static const auto& compiled(const Model& model) {
    return model.compiled_;
  }
  /// Of a Context or a Session.
  template <typename Handle>
  static auto& state(const Handle& handle) {
    return *handle.state_;
  }
};

}  // namespace dunnock
