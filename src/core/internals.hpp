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
  template <typename Context>
  static auto& state(const Context& context) {
    return *context.state_;
  }
};

}  // namespace dunnock
