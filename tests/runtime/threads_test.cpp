#include <gtest/gtest.h>

#include <atomic>
#include <fstream>
#include <map>
#include <thread>

#include "core/thread_pool.hpp"
#include "platform/cores.hpp"

namespace dunnock {
namespace {

namespace fs = std::filesystem;
using std::chrono::microseconds;

TEST(ThreadPool, RunsEachTaskOnceWhetherWorkersSpinOrSleep) {
  for (const microseconds spin : {microseconds(0), microseconds(500)}) {
    ThreadPool pool(3, {}, spin);
    Team team(pool);
    for (int64_t tasks = 0; tasks < 300; ++tasks) {
      std::vector<std::atomic<int>> runs(tasks);
      team.run(tasks, [&](int64_t task, int) { ++runs[task]; });
      for (const std::atomic<int>& count : runs) ASSERT_EQ(count, 1);
    }
  }
}

TEST(ThreadPool, AFreeThreadTakesOverTheTasksOfOneThatIsHeldUp) {
  ThreadPool pool(2, {}, microseconds::max() / 4'000'000);
  Team team(pool);
  constexpr int kTasks = 8;
  std::atomic<int> done = 0;
  // The caller's first task can end only after the worker has done the rest of the caller's share.
  team.run(kTasks, [&](int64_t task, int) {
    while (task == 0 && done < kTasks - 1) std::this_thread::yield();
    ++done;
  });
  EXPECT_EQ(done, kTasks);
}

TEST(ThreadPool, ATasksExceptionReachesTheCaller) {
  ThreadPool pool(2, {}, microseconds(100));
  Team team(pool);
  const auto fail_last = [](int64_t task, int) {
    if (task == 9) throw std::runtime_error("the last task");
  };
  EXPECT_THROW(team.run(10, fail_last), std::runtime_error);
  EXPECT_NO_THROW(team.run(9, fail_last));
}

/// A folder that stands in for /sys and /proc.
class Cores : public ::testing::Test {
 protected:
  void TearDown() override { fs::remove_all(root); }

  void write(const std::string& path, const std::string& contents) const {
    fs::create_directories((root / path).parent_path());
    std::ofstream(root / path) << contents << "\n";
  }

  void describe(const char* file, const std::vector<std::string>& values) const {
    for (size_t core = 0; core < values.size(); ++core) {
      write("sys/devices/system/cpu/cpu" + std::to_string(core) + "/" + file, values[core]);
    }
  }

  fs::path root = fs::path(::testing::TempDir()) / ("dunnock-cores-" + std::to_string(getpid()));
  std::vector<int> all{0, 1, 2, 3};
};

/// Some like cores, with the capacity-dmips-mhz and the top clock that their device tree gives.
struct Cluster {
  int cores;
  long dmips;
  long megahertz;
  bool is_used;
};

const std::map<std::string, std::vector<Cluster>> kBoards{
    {"Raspberry Pi 4", {{4, 1024, 1800, true}}},
    {"Raspberry Pi 5", {{4, 1024, 2400, true}}},
    {"i.MX 8M Plus", {{4, 1024, 1800, true}}},
    {"Graviton 3", {{64, 1024, 2600, true}}},
    {"RK3399", {{4, 485, 1416, false}, {2, 1024, 1800, true}}},
    {"RK3588", {{4, 530, 1800, false}, {2, 1024, 2400, true}, {2, 1024, 2400, true}}},
    {"Tensor G1", {{4, 250, 1803, false}, {2, 620, 2253, true}, {2, 1024, 2802, true}}},
    {"Snapdragon 8 Gen 2", {{3, 326, 2016, false}, {4, 693, 2803, true}, {1, 1024, 3187, true}}},
    {"one kind at two clocks", {{4, 1024, 1200, true}, {4, 1024, 1700, true}}},
    {"two little clusters", {{4, 485, 1400, false}, {4, 485, 1850, false}, {2, 1024, 2100, true}}},
};

TEST_F(Cores, EachBoardUsesAllButItsLittleOnes) {
  for (const auto& [board, clusters] : kBoards) {
    const long most = clusters.back().dmips * clusters.back().megahertz;
    std::vector<int> cores;
    std::vector<int> used;
    std::vector<std::string> capacities;
    std::vector<std::string> siblings;
    for (const Cluster& cluster : clusters) {
      for (int i = 0; i < cluster.cores; ++i) {
        const int core = cores.emplace_back(std::ssize(cores));
        if (cluster.is_used) used.push_back(core);
        capacities.push_back(std::to_string(1024 * cluster.dmips * cluster.megahertz / most));
        siblings.push_back(std::to_string(core));
      }
    }
    fs::remove_all(root);
    describe("cpu_capacity", capacities);
    describe("topology/thread_siblings_list", siblings);
    EXPECT_EQ(platform::fast_cores(cores, root), used) << board;
    EXPECT_EQ(platform::useful_threads(used, root), std::ssize(used)) << board;
  }
}

TEST_F(Cores, AnAffinityMaskMakesNoMiddleOneLittleAndMayLeaveOnlyLittleOnes) {
  EXPECT_EQ(platform::fast_cores(all, root), all);
  describe("cpu_capacity", {"160", "160", "498", "1024"});
  EXPECT_EQ(platform::fast_cores({2, 3}, root), (std::vector{2, 3}));
  EXPECT_EQ(platform::fast_cores({1, 2}, root), (std::vector{2}));
  EXPECT_EQ(platform::fast_cores({0, 1}, root), (std::vector{0, 1}));
}

TEST_F(Cores, SiblingThreadsCountOnce) {
  EXPECT_EQ(platform::useful_threads(all, root), 4);
  describe("topology/thread_siblings_list", {"0,2", "1,3", "0,2", "1,3"});
  EXPECT_EQ(platform::useful_threads(all, root), 2);
}

TEST_F(Cores, TheTightestControlGroupSetsTheCount) {
  write("proc/self/mountinfo", "35 24 0:30 / /sys/fs/cgroup rw shared:9 - cgroup2 cgroup2 rw");
  write("proc/self/cgroup", "0::/outer/inner");
  write("sys/fs/cgroup/outer/inner/cpu.max", "max 100000");
  EXPECT_EQ(platform::useful_threads(all, root), 4);
  write("sys/fs/cgroup/outer/cpu.max", "250000 100000");
  EXPECT_EQ(platform::useful_threads(all, root), 2);
  write("sys/fs/cgroup/cpu.max", "50000 100000");
  EXPECT_EQ(platform::useful_threads(all, root), 1);
}

TEST_F(Cores, SoDoesANestedOneOfVersion1OnAHostOrInAContainer) {
  const auto limit = [&](const std::string& group, const char* quota) {
    write("sys/fs/cgroup/" + group + "/cpu.cfs_quota_us", quota);
    write("sys/fs/cgroup/" + group + "/cpu.cfs_period_us", "100000");
  };
  for (const std::string highest : {"/", "/docker/7e1f"}) {
    fs::remove_all(root);
    write("proc/self/mountinfo",
          "40 35 0:35 / /sys/fs/cgroup/cpuset rw - cgroup cgroup rw,cpuset\n41 35 0:36 " + highest +
              " /sys/fs/cgroup/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct");
    write("proc/self/cgroup", "5:cpuset:/other\n4:cpu,cpuacct:" +
                                  (fs::path(highest) / "outer/inner").string() + "\n0::/other");
    limit("cpuset", "100000");
    limit("cpu,cpuacct", "-1");
    limit("cpu,cpuacct/other", "100000");
    EXPECT_EQ(platform::useful_threads(all, root), 4) << highest;
    limit("cpu,cpuacct/outer/inner", "300000");
    EXPECT_EQ(platform::useful_threads(all, root), 3) << highest;
    limit("cpu,cpuacct/outer", "200000");
    EXPECT_EQ(platform::useful_threads(all, root), 2) << highest;
    limit("cpu,cpuacct", "100000");
    EXPECT_EQ(platform::useful_threads(all, root), 1) << highest;
  }
}

}  // namespace
}  // namespace dunnock
