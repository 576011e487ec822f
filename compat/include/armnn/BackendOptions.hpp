#pragma once

#include <cassert>
#include <initializer_list>
#include <string>
#include <utility>
#include <vector>

#include "armnn/BackendId.hpp"
#include "armnn/Exceptions.hpp"

namespace armnn {

/// Named settings for one back end.
struct BackendOptions {
  class Var {
   public:
    explicit Var(bool value) : kind_(Kind::Bool), number_(value) {}
    explicit Var(int value) : kind_(Kind::Int), number_(value) {}
    explicit Var(unsigned int value) : kind_(Kind::UnsignedInt), number_(value) {}
    explicit Var(float value) : kind_(Kind::Float), number_(value) {}
    explicit Var(std::string value) : kind_(Kind::String), text_(std::move(value)) {}
    explicit Var(const char* value) : Var(std::string(value)) {}

    bool IsBool() const { return kind_ == Kind::Bool; }
    bool IsInt() const { return kind_ == Kind::Int; }
    bool IsUnsignedInt() const { return kind_ == Kind::UnsignedInt; }
    bool IsFloat() const { return kind_ == Kind::Float; }
    bool IsString() const { return kind_ == Kind::String; }

    bool AsBool() const { return static_cast<bool>(as(Kind::Bool).number_); }
    int AsInt() const { return static_cast<int>(as(Kind::Int).number_); }
    unsigned int AsUnsignedInt() const {
      return static_cast<unsigned int>(as(Kind::UnsignedInt).number_);
    }
    float AsFloat() const { return static_cast<float>(as(Kind::Float).number_); }
    std::string AsString() const { return as(Kind::String).text_; }

    bool operator==(const Var& other) const {
      return kind_ == other.kind_ && number_ == other.number_ && text_ == other.text_;
    }

    std::string ToString() const {
      if (IsString()) return AsString();
      if (IsBool()) return AsBool() ? "true" : "false";
      if (IsFloat()) return std::to_string(AsFloat());
      return IsInt() ? std::to_string(AsInt()) : std::to_string(AsUnsignedInt());
    }

   private:
    enum class Kind { Bool, Int, UnsignedInt, Float, String };

    const Var& as(Kind kind) const {
      if (kind != kind_) throw InvalidArgumentException("the option's value has another type");
      return *this;
    }

    Kind kind_;
    double number_ = 0;
    std::string text_;
  };

  class BackendOption {
   public:
    template <typename Value>
    BackendOption(std::string name, Value value)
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
using BackendCapabilities = BackendOptions;

/// Calls `take` with the name and the value of each of one back end's options.
template <typename Take>
void ParseOptions(const std::vector<BackendOptions>& groups, const BackendId& backend, Take take) {
  for (const BackendOptions& group : groups) {
    if (group.GetBackendId() != backend) continue;
    for (std::size_t index = 0; index < group.GetOptionCount(); ++index) {
      take(group.GetOption(index).GetName(), group.GetOption(index).GetValue());
    }
  }
}

inline bool ParseBooleanBackendOption(const BackendOptions::Var& value, bool otherwise) {
  return value.IsBool() ? value.AsBool() : otherwise;
}
inline int ParseIntBackendOption(const BackendOptions::Var& value, int otherwise) {
  return value.IsInt() ? value.AsInt() : otherwise;
}
inline std::string ParseStringBackendOption(const BackendOptions::Var& value,
                                            const std::string& otherwise) {
  return value.IsString() ? value.AsString() : otherwise;
}

}  // namespace armnn
