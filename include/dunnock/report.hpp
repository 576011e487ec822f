#pragma once

// Inspections, profiles and comparisons as files' contents. All are UTF-8, and names in them stay
// text whatever bytes they hold.

#include <string>
#include <string_view>
#include <vector>

#include "dunnock/compare.hpp"
#include "dunnock/inspect.hpp"
#include "dunnock/profile.hpp"

namespace dunnock {

/// What the command prints with --json.
DUNNOCK_API std::string to_json(const Inspection& inspection);
DUNNOCK_API std::string to_json(const Timing& timing);
DUNNOCK_API std::string to_json(const Profile& profile);
DUNNOCK_API std::string to_json(const Comparison& comparison);
DUNNOCK_API std::string to_json(const std::vector<BackendInfo>& backends);

/// The load and the timeline in Chrome's trace format, which Perfetto opens, with a track for each
/// thread and device.
DUNNOCK_API std::string to_trace(const Profile& profile);

/// The graph for Graphviz, coloured by back end.
DUNNOCK_API std::string to_dot(const Inspection& inspection);

/// A web page that needs no other file. The profile must be of the model that was inspected.
DUNNOCK_API std::string to_html(const Inspection& inspection, std::string_view title = {});
DUNNOCK_API std::string to_html(const Inspection& inspection, const Profile& profile,
                                std::string_view title = {});

}  // namespace dunnock
