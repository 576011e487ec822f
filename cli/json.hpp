#pragma once

// All the JSON that the command prints, in one file since its library is slow to compile.

#include <string>
#include <string_view>
#include <vector>

#include "dunnock/network.hpp"
#include "measure.hpp"

namespace dunnock::cli {

std::string network_json(const Network& network, const std::vector<NodeInfo>& nodes);
std::string backends_json(const std::vector<BackendInfo>& backends);
std::string timing_json(const Timing& timing);
std::string profile_json(const Profile& profile);

/// `text` with U+FFFD for whatever isn't UTF-8, as it appears in the JSON.
std::string valid_utf8(std::string_view text);

}  // namespace dunnock::cli
