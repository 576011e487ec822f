#pragma once

// Arm NN's log belongs to the process, so this one does too. It starts with no sinks.

#include <array>
#include <atomic>
#include <iostream>
#include <memory>
#include <mutex>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

namespace armnn {

enum class LogSeverity { Trace, Debug, Info, Warning, Error, Fatal };

inline std::string LevelToString(LogSeverity level) {
  return std::array{"Trace", "Debug", "Info", "Warning", "Error", "Fatal"}.at(
      static_cast<std::size_t>(level));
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
    const std::lock_guard lock(mutex_);
    if (sink) sinks_.push_back(std::move(sink));
  }
  void RemoveAllSinks() {
    const std::lock_guard lock(mutex_);
    sinks_.clear();
  }
  ScopedRecord StartNewRecord() {
    const std::lock_guard lock(mutex_);
    return {enabled_ ? sinks_ : decltype(sinks_)(), level_};
  }

 private:
  LogSeverity level_;
  std::atomic<bool> enabled_ = true;
  std::mutex mutex_;
  std::vector<std::shared_ptr<LogSink>> sinks_;
};

/// They are never destroyed, so that a static object's destructor may still log.
inline std::array<Logger, 6>& loggers() {
  static auto* const all = new std::array<Logger, 6>{
      Logger(LogSeverity::Trace),   Logger(LogSeverity::Debug), Logger(LogSeverity::Info),
      Logger(LogSeverity::Warning), Logger(LogSeverity::Error), Logger(LogSeverity::Fatal)};
  return *all;
}

/// The severities as ARMNN_LOG spells them.
enum class LogWord { trace, debug, info, warning, error, fatal };

}  // namespace detail

template <LogSeverity Level>
struct SimpleLogger {
  static detail::Logger& Get() { return detail::loggers()[static_cast<std::size_t>(Level)]; }
};

inline void SetLogFilter(LogSeverity least) {
  int level = 0;
  for (detail::Logger& logger : detail::loggers())
    logger.Enable(level++ >= static_cast<int>(least));
}

/// Linux has no debugger's output, and lines are never coloured.
inline void SetAllLoggingSinks(bool standard_output, bool /*debug_output*/, bool /*coloured*/) {
  for (detail::Logger& logger : detail::loggers()) {
    logger.RemoveAllSinks();
    if (standard_output) logger.AddSink(std::make_shared<StandardOutputSink>());
  }
}

}  // namespace armnn

#define ARMNN_LOG(severity)                                                            \
  armnn::detail::loggers()[static_cast<std::size_t>(armnn::detail::LogWord::severity)] \
      .StartNewRecord()
