#include "platform/cores.hpp"

#include <pthread.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <set>
#include <sstream>
#include <string>

namespace dunnock::platform {
namespace {

namespace fs = std::filesystem;

// A little core has 15 to 55% of the biggest's capacity, but a middle one may have just 49%. So a
// little core must also be near the least: two clusters of them differ only by their clocks, while
// a middle core has over twice their capacity.
constexpr double kLittleOfMost = 0.65;
constexpr double kLittleOfLeast = 1.5;

/// The number that starts one of a core's files, or -1.
long core_fact(const fs::path& root, int core, const char* name) {
  long number = 0;
  std::ifstream file(root / ("sys/devices/system/cpu/cpu" + std::to_string(core)) / name);
  return file >> number ? number : -1;
}

long capacity(const fs::path& root, int core) { return core_fact(root, core, "cpu_capacity"); }

/// The least of `most` and every core's capacity, whether or not the process may use it.
long least_capacity(const fs::path& root, long most) {
  for (int core = 0;; ++core) {
    const long found = capacity(root, core);
    if (found < 0) return most;
    most = std::min(most, found);
  }
}

bool lists_cpu(const std::string& names) {
  return ("," + names + ",").find(",cpu,") != std::string::npos;
}

/// The process's group in version 2's hierarchy, or else in the one of version 1 that limits time.
fs::path own_group(const fs::path& root, bool version_2) {
  std::ifstream membership(root / "proc/self/cgroup");
  for (std::string id, names, group; std::getline(membership, id, ':') &&
                                     std::getline(membership, names, ':') &&
                                     std::getline(membership, group);) {
    if (version_2 ? id == "0" : lists_cpu(names)) return group;
  }
  return {};
}

/// The cores' worth of time that one group allows, up to `most`.
long group_cores(const fs::path& group, bool version_2, long most) {
  long quota = 0;
  long period = 0;
  if (version_2) {
    std::ifstream(group / "cpu.max") >> quota >> period;
  } else {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? std::min(most, quota / period) : most;
}

/// The same for all the groups from the process's own up to the highest that is mounted, which in a
/// container is not the hierarchy's root.
long quota_cores(const fs::path& root, long most) {
  std::ifstream mounts(root / "proc/self/mountinfo");
  for (std::string line; std::getline(mounts, line);) {
    const bool version_2 = line.find(" - cgroup2 ") != std::string::npos;
    const bool version_1 = line.find(" - cgroup ") != std::string::npos;
    if (!version_2 && !(version_1 && lists_cpu(line.substr(line.rfind(' ') + 1)))) continue;
    std::string skipped;
    std::string highest;
    std::string place;
    std::istringstream(line) >> skipped >> skipped >> skipped >> highest >> place;
    const fs::path folder = root / fs::path(place).relative_path();
    fs::path group = own_group(root, version_2).lexically_relative(highest);
    if (group.empty() || *group.begin() == ".." || group == ".") group.clear();
    for (;; group = group.parent_path()) {
      most = group_cores(folder / group, version_2, most);
      if (group.empty()) break;
    }
  }
  return most;
}

}  // namespace

std::vector<int> allowed_cores() {
  cpu_set_t mask;
  CPU_ZERO(&mask);
  sched_getaffinity(0, sizeof mask, &mask);
  std::vector<int> cores;
  for (int core = 0; core < CPU_SETSIZE; ++core) {
    if (CPU_ISSET(core, &mask)) cores.push_back(core);
  }
  return cores;
}

void set_affinity(std::thread& thread, const std::vector<int>& cores) {
  cpu_set_t mask;
  CPU_ZERO(&mask);
  for (const int core : cores) CPU_SET(core, &mask);
  pthread_setaffinity_np(thread.native_handle(), sizeof mask, &mask);
}

std::vector<int> fast_cores(const std::vector<int>& cores, const fs::path& root) {
  std::vector<long> capacities;
  long most = 0;
  for (const int core : cores) most = std::max(most, capacities.emplace_back(capacity(root, core)));
  long least = 0;  // Found only if it is needed, as a server has a file for each of many cores.
  const auto is_little = [&](long own) {
    if (own <= 0 || own >= kLittleOfMost * most) return false;
    if (least == 0) least = least_capacity(root, own);
    return own < kLittleOfLeast * least;
  };
  std::vector<int> fast;
  for (size_t i = 0; i < cores.size(); ++i) {
    if (!is_little(capacities[i])) fast.push_back(cores[i]);
  }
  return fast;
}

int useful_threads(const std::vector<int>& cores, const fs::path& root) {
  std::set<long> physical;
  for (const int core : cores) {
    const long first_sibling = core_fact(root, core, "topology/thread_siblings_list");
    physical.insert(first_sibling < 0 ? core : first_sibling);
  }
  return static_cast<int>(std::max(quota_cores(root, std::ssize(physical)), 1L));
}

long second_level_cache_bytes() {
  static const long bytes = sysconf(_SC_LEVEL2_CACHE_SIZE);
  return bytes;
}

}  // namespace dunnock::platform
