#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <random>

#include "core/file.hpp"
#include "core/memory_account.hpp"
#include "core/page_heap.hpp"
#include "support/tensors.hpp"

namespace dunnock::testing {
namespace {

constexpr int64_t kMebibyte = 1 << 20;

TEST(PageHeap, ReusesWhatIsReleasedAndNeverWhatIsHeld) {
  PageHeap heap;
  std::mt19937 random(1);
  std::vector<std::span<std::byte>> held(16);
  for (int step = 0; step < 600; ++step) {
    if (step == 400) heap.settle();
    const size_t slot = random() % held.size();
    std::span<std::byte>& block = held[slot];
    const auto mark = static_cast<std::byte>(slot + 1);
    ASSERT_EQ(std::ranges::count(block, mark), std::ssize(block));
    if (!block.empty()) heap.release(block.data(), std::ssize(block));
    const size_t size = 1 + random() % 200'000;
    block = {heap.allocate(static_cast<int64_t>(size)), size};
    ASSERT_EQ(reinterpret_cast<uintptr_t>(block.data()) % kAlignment, 0);
    std::ranges::fill(block, mark);
  }
  PageHeap other;
  std::byte* whole = other.allocate(4 * kMebibyte);
  EXPECT_FALSE(heap.contains(whole));
  other.release(whole, 1001);
  other.release(whole + 1001, 3 * kMebibyte - 1001);
  EXPECT_EQ(other.allocate(3 * kMebibyte), whole);
}

TEST(FileBytes, KeepsOnlyThePartsThatTensorsHold) {
  const auto account = std::make_shared<MemoryAccount>(nullptr, 5 * kMebibyte);
  account->open_heap();
  const MemoryScope scope(account.get());
  const std::vector<std::byte> bytes(4 * kMebibyte, std::byte{7});
  std::vector<Tensor> parts;
  {
    const FileBytes file(bytes);
    for (const size_t offset : {1000, 1000, 2000, 300'000}) {
      parts.push_back(
          file.tensor(DataType::UInt8, {100'000}, file.bytes().subspan(offset, 100'000)));
    }
    EXPECT_EQ(parts[0].bytes().data(), &file.bytes()[1000]);
    EXPECT_EQ(parts[1].bytes().data(), &file.bytes()[1000]);
  }
  const Tensor in_its_place(DataType::UInt8, {3 * kMebibyte});
  account->settle_heap();
  EXPECT_NO_THROW(account->require_room(2 * kMebibyte - 300'000));
  EXPECT_THROW(account->require_room(2 * kMebibyte - 299'999), Error);
  for (const Tensor& part : parts) {
    EXPECT_EQ(std::ranges::count(part.bytes(), std::byte{7}), 100'000);
  }
}

TEST(FileBytes, ReportsAFileThatShrinksWhileItIsRead) {
  const std::filesystem::path path = ::testing::TempDir() + "shrinks" + std::to_string(getpid());
  std::ofstream(path) << std::string(kMebibyte, 'x');
  const FileBytes file = FileBytes::sparse(path);
  const auto read_from = [&](size_t offset) {
    return file.tensor(DataType::UInt8, {100'000}, file.bytes().subspan(offset, 100'000));
  };
  EXPECT_EQ(read_from(500'001).bytes().back(), std::byte{'x'});
  std::filesystem::resize_file(path, 550'000);
  const std::string message = error_of([&] { read_from(500'002); });
  std::filesystem::remove(path);
  EXPECT_NE(message.find("to its end"), std::string::npos) << message;
}

}  // namespace
}  // namespace dunnock::testing
