#pragma once

#include <memory>
#include <ostream>
#include <set>
#include <string>
#include <type_traits>
#include <unordered_set>
#include <utility>
#include <vector>

#include "armnn/Version.hpp"

namespace armnn {

enum class Compute { Undefined, CpuRef, CpuAcc, GpuAcc };

constexpr const char* GetComputeDeviceAsCString(Compute compute) {
  switch (compute) {
    case Compute::CpuRef: return "CpuRef";
    case Compute::CpuAcc: return "CpuAcc";
    case Compute::GpuAcc: return "GpuAcc";
    default: return "Unknown";
  }
}

/// One of Arm NN's names for a back end, or one of Dunnock's.
class BackendId {
 public:
  // NOLINTNEXTLINE(google-explicit-constructor)
  BackendId(std::string name) : name_(std::move(name)) {}
  // NOLINTNEXTLINE(google-explicit-constructor)
  BackendId(const char* name) : name_(name) {}
  // NOLINTNEXTLINE(google-explicit-constructor)
  BackendId(Compute compute = Compute::Undefined) : name_(GetComputeDeviceAsCString(compute)) {}

  const std::string& Get() const { return name_; }
  // NOLINTNEXTLINE(google-explicit-constructor)
  operator std::string() const { return name_; }

  bool IsCpuRef() const { return *this == Compute::CpuRef; }
  bool IsCpuAcc() const { return *this == Compute::CpuAcc; }
  bool IsGpuAcc() const { return *this == Compute::GpuAcc; }
  bool IsUndefined() const { return *this == Compute::Undefined; }
  bool IsEmpty() const { return name_.empty(); }

  friend bool operator==(const BackendId& a, const BackendId& b) { return a.name_ == b.name_; }
  friend bool operator!=(const BackendId& a, const BackendId& b) { return !(a == b); }
  bool operator<(const BackendId& other) const { return name_ < other.name_; }

 private:
  std::string name_;
};

}  // namespace armnn

namespace std {
template <>
struct hash<armnn::BackendId> {
  std::size_t operator()(const armnn::BackendId& id) const noexcept {
    return std::hash<std::string>()(id.Get());
  }
};
}  // namespace std

namespace armnn {

using BackendIdVector = std::vector<BackendId>;
using BackendIdSet = std::unordered_set<BackendId>;

inline std::ostream& operator<<(std::ostream& stream, const BackendId& id) {
  return stream << id.Get();
}

inline std::ostream& operator<<(std::ostream& stream, Compute compute) {
  return stream << GetComputeDeviceAsCString(compute);
}

template <typename Ids, typename Id = typename Ids::value_type,
          typename = std::enable_if_t<std::is_same<Id, BackendId>::value ||
                                      std::is_same<Id, Compute>::value>>
std::ostream& operator<<(std::ostream& stream, const Ids& ids) {
  stream << '[';
  for (const auto& id : ids) stream << id << ' ';
  return stream << ']';
}

}  // namespace armnn
