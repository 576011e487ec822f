#include "platform/cores.hpp"

#include <pthread.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <set>
#include <string>

namespace dunnock::platform {
namespace {

namespace fs = std::filesystem;

// Middle cores have some 80% of the biggest's capacity and are worth having; little ones have 30
// to 55%.
constexpr double kFastShare = 0.65;

/// The number that starts one of a core's files, or -1.
long core_fact(const fs::path& root, int core, const char* name) {
  long number = 0;
  std::ifstream file(root / ("sys/devices/system/cpu/cpu" + std::to_string(core)) / name);
  return file >> number ? number : -1;
}

/// The cores' worth of time that the process's control groups allow, up to `most`.
long quota_cores(const fs::path& root, long most) {
  const auto limit = [&](std::istream& quota_file, std::istream& period_file) {
    long quota = 0;
    long period = 0;
    if (quota_file >> quota && period_file >> period && quota > 0 && period > 0) {
      most = std::min(most, quota / period);
    }
  };
  const fs::path groups = root / "sys/fs/cgroup";
  std::ifstream quota(groups / "cpu/cpu.cfs_quota_us");
  std::ifstream period(groups / "cpu/cpu.cfs_period_us");
  limit(quota, period);

  // In version 2, each group from the process's own up to the root may set a limit.
  fs::path group;
  std::ifstream membership(root / "proc/self/cgroup");
  for (std::string line; std::getline(membership, line);) {
    if (line.starts_with("0::")) group = fs::path(line.substr(3)).relative_path();
  }
  for (;; group = group.parent_path()) {
    std::ifstream both(groups / group / "cpu.max");
    limit(both, both);
    if (group.empty()) return most;
  }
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
  long best = 0;
  for (const int core : cores) {
    best = std::max(best, capacities.emplace_back(core_fact(root, core, "cpu_capacity")));
  }
  std::vector<int> fast;
  for (size_t i = 0; i < cores.size(); ++i) {
    if (capacities[i] < 0 || capacities[i] >= kFastShare * best) fast.push_back(cores[i]);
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
