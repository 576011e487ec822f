#pragma once

#include <cassert>
#include <initializer_list>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "armnn/BackendId.hpp"
#include "armnn/Exceptions.hpp"

namespace armnn {

/// Named settings for one back end.
struct BackendOptions {
  class Var {
   public:
    using Value = std::variant<bool, int, unsigned int, float, std::string>;

    explicit Var(Value value) : value_(std::move(value)) {}

    bool IsBool() const { return std::holds_alternative<bool>(value_); }
    bool IsInt() const { return std::holds_alternative<int>(value_); }
    bool IsUnsignedInt() const { return std::holds_alternative<unsigned int>(value_); }
    bool IsFloat() const { return std::holds_alternative<float>(value_); }
    bool IsString() const { return std::holds_alternative<std::string>(value_); }

    bool AsBool() const { return as<bool>(); }
    int AsInt() const { return as<int>(); }
    unsigned int AsUnsignedInt() const { return as<unsigned int>(); }
    float AsFloat() const { return as<float>(); }
    std::string AsString() const { return as<std::string>(); }

    std::string ToString() const {
      if (IsString()) return AsString();
      if (IsBool()) return AsBool() ? "true" : "false";
      if (IsFloat()) return std::to_string(AsFloat());
      return IsInt() ? std::to_string(AsInt()) : std::to_string(AsUnsignedInt());
    }

   private:
    template <typename T>
    T as() const {
      if (const T* value = std::get_if<T>(&value_)) return *value;
      throw InvalidArgumentException("the option's value has another type");
    }

    Value value_;
  };

  class BackendOption {
   public:
    BackendOption(std::string name, Var::Value value)
        : name_(std::move(name)), value_(std::move(value)) {}

    std::string GetName() const { return name_; }
    Var GetValue() const { return value_; }

   private:
    std::string name_;
    Var value_;
  };

  explicit BackendOptions(BackendId backend) : backend_(std::move(backend)) {}
  BackendOptions(BackendId backend, std::initializer_list<BackendOption> options)
      : backend_(std::move(backend)), options_(options) {}

  void AddOption(const BackendOption& option) { options_.push_back(option); }
  const BackendId& GetBackendId() const noexcept { return backend_; }
  std::size_t GetOptionCount() const noexcept { return options_.size(); }
  const BackendOption& GetOption(std::size_t index) const { return options_.at(index); }

 private:
  BackendId backend_;
  std::vector<BackendOption> options_;
};

using NetworkOptions = std::vector<BackendOptions>;
using ModelOptions = std::vector<BackendOptions>;

}  // namespace armnn
