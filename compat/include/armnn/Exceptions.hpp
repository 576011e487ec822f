#pragma once

#include <exception>
#include <sstream>
#include <stdexcept>
#include <string>
#include <utility>

#include "armnn/Version.hpp"

namespace armnn {

struct CheckLocation {
  CheckLocation(const char* function, const char* file, unsigned int line)
      : m_Function(function), m_File(file), m_Line(line) {}

  std::string FileLine() const {
    return std::string(" [") + m_File + ':' + std::to_string(m_Line) + ']';
  }
  std::string AsString() const { return std::string(" at function ") + m_Function + FileLine(); }

  const char* m_Function;
  const char* m_File;
  unsigned int m_Line;
};

class Exception : public std::exception {
 public:
  explicit Exception(std::string message) : message_(std::move(message)) {}
  Exception(const std::string& message, const CheckLocation& location)
      : message_(message + location.AsString()) {}
  Exception(const Exception& cause, const std::string& message, const CheckLocation& location)
      : Exception(cause.message_ + '\n' + message, location) {}

  const char* what() const noexcept override { return message_.c_str(); }

 private:
  std::string message_;
};

#define DUNNOCK_ARMNN_EXCEPTION(Name, Base) \
  class Name : public Base {                \
   public:                                  \
    using Base::Base;                       \
  }

DUNNOCK_ARMNN_EXCEPTION(BackendCapabilityException, Exception);
DUNNOCK_ARMNN_EXCEPTION(BackendProfilingException, Exception);
DUNNOCK_ARMNN_EXCEPTION(BackendUnavailableException, Exception);
DUNNOCK_ARMNN_EXCEPTION(BadOptionalAccessException, Exception);
DUNNOCK_ARMNN_EXCEPTION(ClRuntimeUnavailableException, BackendUnavailableException);
DUNNOCK_ARMNN_EXCEPTION(FileNotFoundException, Exception);
DUNNOCK_ARMNN_EXCEPTION(GraphValidationException, Exception);
DUNNOCK_ARMNN_EXCEPTION(InvalidArgumentException, Exception);
DUNNOCK_ARMNN_EXCEPTION(LayerValidationException, Exception);
DUNNOCK_ARMNN_EXCEPTION(MemoryExportException, Exception);
DUNNOCK_ARMNN_EXCEPTION(MemoryImportException, Exception);
DUNNOCK_ARMNN_EXCEPTION(MemoryValidationException, Exception);
DUNNOCK_ARMNN_EXCEPTION(NullPointerException, Exception);
DUNNOCK_ARMNN_EXCEPTION(ParseException, Exception);
DUNNOCK_ARMNN_EXCEPTION(PolymorphicDowncastException, Exception);
DUNNOCK_ARMNN_EXCEPTION(RuntimeException, Exception);
DUNNOCK_ARMNN_EXCEPTION(TimeoutException, Exception);

#undef DUNNOCK_ARMNN_EXCEPTION

class UnimplementedException : public Exception {
 public:
  using Exception::Exception;
  UnimplementedException() : Exception("this isn't implemented") {}
};

template <typename Thrown, typename... Message>
void ConditionalThrow(bool holds, const Message&... message) {
  if (!holds) throw Thrown(message...);
}

template <typename Thrown, typename Value>
void ConditionalThrowIfNotEqual(const std::string& message, const Value& left, const Value& right) {
  if (left == right) return;
  std::ostringstream text;
  text << message << " : " << left << " != " << right;
  throw Thrown(text.str());
}

}  // namespace armnn

#define CHECK_LOCATION() armnn::CheckLocation(__func__, __FILE__, __LINE__)

#define ARMNN_THROW_MSG_IF_FALSE(condition, Thrown, message)                            \
  do {                                                                                  \
    if (!(condition)) throw Thrown(std::string(message) + CHECK_LOCATION().AsString()); \
  } while (false)
#define ARMNN_THROW_IF_FALSE(condition, Thrown) \
  ARMNN_THROW_MSG_IF_FALSE(condition, Thrown, #condition)
#define ARMNN_THROW_INVALIDARG_MSG_IF_FALSE(condition, message) \
  ARMNN_THROW_MSG_IF_FALSE(condition, armnn::InvalidArgumentException, message)
#define ARMNN_THROW_INVALIDARG_IF_FALSE(condition) \
  ARMNN_THROW_INVALIDARG_MSG_IF_FALSE(condition, #condition)
