#include "platform/process.hpp"

#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <charconv>
#include <cstdlib>
#include <ctime>
#include <fstream>
#include <string>

namespace dunnock::platform {
namespace {

/// One of the kernel's figures for this process. getrusage would count the parent's memory too.
std::int64_t status_bytes(std::string_view field) {
  std::ifstream status("/proc/self/status");
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with(field)) return 1024 * std::strtoll(&line[field.size()], nullptr, 10);
  }
  return 0;
}

}  // namespace

std::filesystem::path program_path() {
  std::error_code ignored;
  return std::filesystem::canonical("/proc/self/exe", ignored);
}

bool is_main_thread() { return gettid() == getpid(); }

std::int64_t coarse_milliseconds() {
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
  return time.tv_sec * std::int64_t{1000} + time.tv_nsec / 1'000'000;
}

std::int64_t resident_bytes() { return status_bytes("VmRSS:"); }

std::int64_t peak_resident_bytes() { return status_bytes("VmHWM:"); }

void keep_freed_memory() {
  constexpr int kLargestKept = 32 << 20;  // The most that glibc allows.
  mallopt(M_MMAP_THRESHOLD, kLargestKept);
  mallopt(M_TRIM_THRESHOLD, 4 * kLargestKept);
}

int open_memory_file() { return memfd_create("dunnock", MFD_CLOEXEC); }

std::string_view path_of_descriptor(int descriptor, std::span<char> buffer) {
  constexpr std::string_view kFolder = "/proc/self/fd/";
  std::array<char, 32> link{};
  std::to_chars(&link[kFolder.copy(link.data(), kFolder.size())], &link.back(), descriptor);
  const ssize_t length = readlink(link.data(), buffer.data(), buffer.size() - 1);
  if (length <= 0) return {};
  buffer[length] = '\0';
  return {buffer.data(), static_cast<std::size_t>(length)};
}

}  // namespace dunnock::platform
