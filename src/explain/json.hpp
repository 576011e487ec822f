#pragma once

#include <string>
#include <string_view>

#include "dunnock/report.hpp"

namespace dunnock::explain {

/// `text` as a JSON string, with U+FFFD for whatever isn't UTF-8.
std::string quoted(std::string_view text);

/// As to_json, and with what the process had resident before the load.
std::string bench_json(const Timing& timing, std::int64_t idle_memory_bytes);

/// What the web page is drawn from, in ASCII. The profile may be null.
std::string page_data(const Inspection& inspection, const Profile* profile, std::string_view title);

/// Those of its single texts that aren't empty, each with its field's name.
std::vector<std::pair<const char*, std::string_view>> texts_of(const Metadata& metadata);

}  // namespace dunnock::explain
