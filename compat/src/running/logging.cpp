#include "armnn/Logging.hpp"

#include <array>

namespace armnn {
namespace {

/// They are never destroyed, so that a static object's destructor may still log.
std::array<detail::Logger, 6>& loggers() {
  using detail::Logger;
  static auto* const all = new std::array{Logger(LogSeverity::Trace), Logger(LogSeverity::Debug),
                                          Logger(LogSeverity::Info),  Logger(LogSeverity::Warning),
                                          Logger(LogSeverity::Error), Logger(LogSeverity::Fatal)};
  return *all;
}

}  // namespace

detail::Logger& detail::logger(LogSeverity level) {
  return loggers().at(static_cast<std::size_t>(level));
}

void SetLogFilter(LogSeverity least) {
  int level = 0;
  for (detail::Logger& logger : loggers()) logger.Enable(level++ >= static_cast<int>(least));
}

void SetAllLoggingSinks(bool standard_output, bool /*debug_output*/, bool /*coloured*/) {
  for (detail::Logger& logger : loggers()) {
    logger.RemoveAllSinks();
    if (standard_output) logger.AddSink(std::make_shared<StandardOutputSink>());
  }
}

void ConfigureLogging(bool standard_output, bool debug_output, LogSeverity least) {
  SetAllLoggingSinks(standard_output, debug_output, false);
  SetLogFilter(least);
}

}  // namespace armnn
