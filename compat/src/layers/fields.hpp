#pragma once

// Carries a descriptor's fields to a file's table, or from one, so that one list serves both ways.

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <string>
#include <type_traits>
#include <vector>

#include "armnn/Descriptors.hpp"
#include "armnn_generated.h"

namespace armnn::detail {

namespace schema = dunnock::armnn_file::schema;

template <typename Value>
using List = flatbuffers::Vector<Value>;
using Lists = List<flatbuffers::Offset<schema::List>>;

/// How much a reader may still copy. A file's tables can share a list, so its size is no bound.
class Allowance {
 public:
  explicit Allowance(std::size_t bytes) : left_(bytes) {}

  void spend(std::size_t bytes) {
    if (bytes > left_) throw InvalidArgumentException("it repeats far more than it holds");
    left_ -= bytes;
  }
  template <typename Value>
  std::vector<Value> copy(const List<Value>* list) {
    if (list == nullptr) return {};
    spend(list->size() * sizeof(Value));
    return {list->data(), list->data() + list->size()};
  }

 private:
  std::size_t left_;
};

/// An enum's values in the file's order, where that isn't the API's.
inline constexpr std::array kFileLayouts{DataLayout::NHWC, DataLayout::NCHW, DataLayout::NDHWC,
                                         DataLayout::NCDHW};
inline constexpr std::array kFileMethods{ResizeMethod::NearestNeighbor, ResizeMethod::Bilinear};
inline constexpr std::array kFileFunctions{
    UnaryOperation::Abs,  UnaryOperation::Rsqrt,      UnaryOperation::Sqrt, UnaryOperation::Exp,
    UnaryOperation::Neg,  UnaryOperation::LogicalNot, UnaryOperation::Log,  UnaryOperation::Sin,
    UnaryOperation::Ceil, UnaryOperation::Floor};

/// Is called with each of a table's fields in turn: the descriptor's member, and what the table's
/// accessor gives. A writer takes only the type of that. Failures are InvalidArgumentException.
class Fields {
 public:
  explicit Fields(Allowance& allowance) : allowance_(&allowance) {}
  explicit Fields(flatbuffers::FlatBufferBuilder& builder) : builder_(&builder) {}

  bool reads() const { return builder_ == nullptr; }
  /// For a nested table.
  Fields nested() const { return reads() ? Fields(*allowance_) : Fields(*builder_); }

  template <typename Number, typename = std::enable_if_t<std::is_arithmetic_v<Number>>>
  Fields& operator()(Number& member, Number stored) {
    if (reads()) {
      member = stored;
    } else if constexpr (sizeof(Number) == 1) {
      written_.push_back({Width::Byte, member});
    } else {
      written_.push_back({Width::Word, std::bit_cast<std::uint32_t>(member)});
    }
    return *this;
  }

  template <typename Enum, typename Stored, typename = decltype(Stored::MAX)>
  Fields& operator()(Enum& member, Stored stored) {
    member_of(member, static_cast<int>(stored), static_cast<int>(Stored::MAX));
    return *this;
  }

  template <typename Value>
  Fields& operator()(std::vector<Value>& member, const List<Value>* stored) {
    if (reads()) {
      member = allowance_->copy(stored);
      return *this;
    }
    return point_to(builder_->CreateVector(member).o);
  }

  Fields& operator()(Margins& member, const List<std::uint32_t>* stored);
  Fields& operator()(TensorShape& member, const List<std::uint32_t>* stored);
  Fields& operator()(PermutationVector& member, const List<std::uint32_t>* stored);
  Fields& operator()(std::vector<std::vector<std::uint32_t>>& member, const Lists* stored);

  /// A writer's next field is something that it has written already. 0 leaves the field out.
  Fields& point_to(flatbuffers::uoffset_t offset);
  /// Writes the table. It has every field, even those with their defaults.
  flatbuffers::uoffset_t finish();

 private:
  enum class Width { Byte, Word, Offset };
  struct Written {
    Width width;
    std::uint32_t bits;
  };

  template <typename Enum>
  static Enum numbered(int number) {
    if constexpr (std::is_same_v<Enum, DataLayout>) return kFileLayouts.at(number);
    if constexpr (std::is_same_v<Enum, ResizeMethod>) return kFileMethods.at(number);
    if constexpr (std::is_same_v<Enum, UnaryOperation>) return kFileFunctions.at(number);
    return static_cast<Enum>(number);
  }

  template <typename Enum>
  void member_of(Enum& member, int stored, int last) {
    for (int number = 0; number <= last; ++number) {
      if (reads() ? number != stored : numbered<Enum>(number) != member) continue;
      if (reads()) member = numbered<Enum>(number);
      written_.push_back({Width::Byte, static_cast<std::uint32_t>(number)});
      return;
    }
    throw InvalidArgumentException("a setting has the unknown value " +
                                   std::to_string(reads() ? stored : static_cast<int>(member)));
  }

  Allowance* allowance_ = nullptr;
  flatbuffers::FlatBufferBuilder* builder_ = nullptr;
  std::vector<Written> written_;
};

/// `table`, or for null, a table without fields, whose accessors give the schema's defaults.
const void* or_defaults(const void* table);

template <typename Table>
const Table& table_at(const void* table) {
  return *static_cast<const Table*>(or_defaults(table));
}

}  // namespace armnn::detail
