#include <gtest/gtest.h>

#include <atomic>
#include <fstream>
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

TEST_F(Cores, TheLittleOnesAreLeftOutUnlessTheyAreAllThatIsAllowed) {
  EXPECT_EQ(platform::fast_cores(all, root), all);
  describe("cpu_capacity", {"414", "414", "870", "1024"});
  EXPECT_EQ(platform::fast_cores(all, root), (std::vector{2, 3}));
  EXPECT_EQ(platform::fast_cores({0, 1}, root), (std::vector{0, 1}));
}

TEST_F(Cores, SiblingThreadsCountOnce) {
  EXPECT_EQ(platform::useful_threads(all, root), 4);
  describe("topology/thread_siblings_list", {"0,2", "1,3", "0,2", "1,3"});
  EXPECT_EQ(platform::useful_threads(all, root), 2);
}

TEST_F(Cores, TheTightestControlGroupSetsTheCount) {
  write("proc/self/cgroup", "0::/outer/inner");
  write("sys/fs/cgroup/outer/inner/cpu.max", "max 100000");
  EXPECT_EQ(platform::useful_threads(all, root), 4);
  write("sys/fs/cgroup/outer/cpu.max", "250000 100000");
  EXPECT_EQ(platform::useful_threads(all, root), 2);
  write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "50000");
  write("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000");
  EXPECT_EQ(platform::useful_threads(all, root), 1);
}

}  // namespace
}  // namespace dunnock
