#pragma once

#include <iterator>
#include <type_traits>
#include <utility>

namespace armnn {

/// Walks as `Iterator` does, and gives what a function makes of each element.
template <typename Function, typename Iterator>
class TransformIterator {
  using Traits = std::iterator_traits<Iterator>;

 public:
  using iterator_category = typename Traits::iterator_category;
  using difference_type = typename Traits::difference_type;
  using reference = decltype(std::declval<const Function&>()(*std::declval<const Iterator&>()));
  using value_type = std::decay_t<reference>;
  using pointer = void;

  TransformIterator() = default;
  TransformIterator(Iterator at, Function function) : at_(at), function_(std::move(function)) {}

  reference operator*() const { return function_(*at_); }
  reference operator[](difference_type steps) const { return function_(at_[steps]); }

  TransformIterator& operator+=(difference_type steps) {
    std::advance(at_, steps);
    return *this;
  }
  TransformIterator& operator-=(difference_type steps) { return *this += -steps; }
  TransformIterator& operator++() { return *this += 1; }
  TransformIterator& operator--() { return *this -= 1; }
  TransformIterator operator++(int) { return {at_++, function_}; }
  TransformIterator operator--(int) { return {at_--, function_}; }
  TransformIterator operator+(difference_type steps) const { return {at_ + steps, function_}; }
  TransformIterator operator-(difference_type steps) const { return {at_ - steps, function_}; }
  difference_type operator-(const TransformIterator& other) const { return at_ - other.at_; }

  bool operator==(const TransformIterator& other) const { return at_ == other.at_; }
  bool operator!=(const TransformIterator& other) const { return at_ != other.at_; }
  bool operator<(const TransformIterator& other) const { return at_ < other.at_; }
  bool operator>(const TransformIterator& other) const { return at_ > other.at_; }
  bool operator<=(const TransformIterator& other) const { return at_ <= other.at_; }
  bool operator>=(const TransformIterator& other) const { return at_ >= other.at_; }

 private:
  Iterator at_{};
  Function function_;
};

template <typename Function, typename Iterator>
TransformIterator<Function, Iterator> MakeTransformIterator(Iterator at, Function function) {
  return {at, std::move(function)};
}

}  // namespace armnn
