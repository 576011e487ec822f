#pragma once

// Times in the layout of Arm NN's profiler. `dunnock execute-network` shares it.

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "armnn/detail/backends.hpp"
#include "dunnock/session.hpp"

namespace armnn::detail {

struct RunTimes {
  struct Series {
    std::string label{};
    std::vector<std::chrono::nanoseconds> durations{};
    /// The id of the layer that it runs, if the layer API made that.
    std::string guid{};
  };

  /// Each whole run.
  Series runs{"Execute"};
  /// By id. A workload in a loop has a time for each trip.
  std::map<int, Series> workloads{};

  void add(const dunnock::WorkloadEvent& event) {
    Series& series = workloads[event.id];
    if (series.label.empty()) {
      series.label = backend_name(event.backend);
      for (const std::string_view part : {event.kernel, event.name}) {
        if (!part.empty()) series.label.append("_").append(part);
      }
    }
    series.durations.push_back(event.duration);
  }
};

/// Such as "12.034", whatever the locale.
inline std::string microseconds(std::chrono::nanoseconds duration) {
  return std::to_string(duration.count() / 1000) + '.' +
         std::to_string(1000 + duration.count() % 1000).substr(1);
}

/// A label keeps to printable ASCII, since a model's names needn't be UTF-8.
inline std::string numbered_key(std::string_view label, int number) {
  std::string key = "\"";
  for (const char character : label) {
    if (character == '"' || character == '\\') key += '\\';
    key += character >= ' ' && character <= '~' ? character : '?';
  }
  return key + "_#" + std::to_string(number) + "\": ";
}

/// An event's object, short of its closing brace.
inline std::string open_event(std::string_view label, const RunTimes::Series& series, int number) {
  const std::string line = '\n' + std::string(2 * std::min(number, 3) + 2, ' ');
  Names raw;
  for (const auto duration : series.durations) raw.push_back(microseconds(duration));
  const std::string guid = series.guid.empty() ? "" : R"( "GUID": ")" + series.guid + "\",";
  return line + numbered_key(label, number) + '{' + line + R"(  "type": "Event",)" + guid + line +
         "  " + numbered_key("Wall clock time", number) + R"({"type": "Measurement", "raw": [)" +
         listed(raw) + R"(], "unit": "us"})";
}

inline std::string to_json(const RunTimes& times) {
  std::string json = "{\n  \"ArmNN\": {" + open_event("inference_measurements", times.runs, 1) +
                     ',' + open_event(times.runs.label, times.runs, 2);
  int number = 2;
  for (const auto& [id, series] : times.workloads) {
    json += ',' + open_event(series.label, series, ++number) + "\n        }";
  }
  return json + "\n      }\n    }\n  }\n}\n";
}

}  // namespace armnn::detail
