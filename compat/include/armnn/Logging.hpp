#pragma once

// Arm NN's log belongs to the process, so this one does too. It starts with no sinks.

#include <algorithm>
#include <atomic>
#include <cctype>
#include <iostream>
#include <memory>
#include <mutex>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include "armnn/Types.hpp"
#include "armnn/Utils.hpp"

namespace armnn {

enum class LogSeverity { Trace, Debug, Info, Warning, Error, Fatal };

inline std::string LevelToString(LogSeverity level) {
  return detail::name_at({"Trace", "Debug", "Info", "Warning", "Error", "Fatal"},
                         static_cast<std::size_t>(level));
}

/// The reverse, in capitals or not. Throws Exception for another word.
inline LogSeverity StringToLogLevel(const std::string& word) {
  const auto alike = [](unsigned char a, unsigned char b) {
    return std::tolower(a) == std::tolower(b);
  };
  for (int level = 0; level <= static_cast<int>(LogSeverity::Fatal); ++level) {
    const std::string name = LevelToString(static_cast<LogSeverity>(level));
    if (std::equal(word.begin(), word.end(), name.begin(), name.end(), alike)) {
      return static_cast<LogSeverity>(level);
    }
  }
  throw Exception('"' + word + "\" isn't one of trace, debug, info, warning, error and fatal");
}

class LogSink {
 public:
  virtual ~LogSink() = default;
  virtual void Consume(const std::string& line) = 0;
};

class StandardOutputSink : public LogSink {
 public:
  void Consume(const std::string& line) override { std::cout << line + '\n' << std::flush; }
};

/// Gathers one line, and hands it to the sinks when it is destroyed.
class ScopedRecord {
 public:
  ScopedRecord(std::vector<std::shared_ptr<LogSink>> sinks, LogSeverity level)
      : sinks_(std::move(sinks)) {
    if (!sinks_.empty()) line_ << LevelToString(level) << ": ";
  }
  ScopedRecord(ScopedRecord&&) = default;
  ~ScopedRecord() {
    for (const auto& sink : sinks_) sink->Consume(line_.str());
  }

  template <typename T>
  ScopedRecord& operator<<(const T& value) {
    if (!sinks_.empty()) line_ << value;
    return *this;
  }

 private:
  std::vector<std::shared_ptr<LogSink>> sinks_;
  std::ostringstream line_;
};

namespace detail {

class Logger {
 public:
  explicit Logger(LogSeverity level) : level_(level) {}

  void Enable(bool enabled = true) { enabled_ = enabled; }
  void AddSink(std::shared_ptr<LogSink> sink) {
    const std::lock_guard<std::mutex> lock(mutex_);
    if (sink) sinks_.push_back(std::move(sink));
  }
  void RemoveAllSinks() {
    const std::lock_guard<std::mutex> lock(mutex_);
    sinks_.clear();
  }
  ScopedRecord StartNewRecord() {
    const std::lock_guard<std::mutex> lock(mutex_);
    return {enabled_ ? sinks_ : decltype(sinks_)(), level_};
  }

 private:
  LogSeverity level_;
  std::atomic<bool> enabled_{true};
  std::mutex mutex_;
  std::vector<std::shared_ptr<LogSink>> sinks_;
};

Logger& logger(LogSeverity level);

/// The severities as ARMNN_LOG spells them.
enum class LogWord { trace, debug, info, warning, error, fatal };

}  // namespace detail

template <LogSeverity Level>
struct SimpleLogger {
  static detail::Logger& Get() { return detail::logger(Level); }
};

void SetLogFilter(LogSeverity least);
/// Linux has no debugger's output, and lines are never coloured.
void SetAllLoggingSinks(bool standard_output, bool debug_output, bool coloured);
void ConfigureLogging(bool standard_output, bool debug_output, LogSeverity least);

}  // namespace armnn

#define ARMNN_LOG(severity)                                                                \
  armnn::detail::logger(static_cast<armnn::LogSeverity>(armnn::detail::LogWord::severity)) \
      .StartNewRecord()
