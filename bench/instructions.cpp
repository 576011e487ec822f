// A plug-in for qemu-aarch64 that counts the instructions of a program's first thread.
//
// Its one argument, out=FOLDER, says where the counts go. A call of getppid() is a mark, and each
// pair of marks makes a file: 0, 1 and so on. A program that makes none is counted whole. A file
// has a line for each block of code that ran, with its address, instructions and runs. Then comes
// an empty line, and the process's memory map.

#include <cstddef>
#include <cstdint>
#include <deque>
#include <fstream>
#include <mutex>
#include <string>

// Debian doesn't ship qemu's header. These are the same from qemu 6 to 10.
extern "C" {
using PluginId = uint64_t;
struct QemuBlock;
struct QemuInstruction;
using SyscallHook = void (*)(PluginId, unsigned thread, int64_t number, uint64_t, uint64_t,
                             uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t);

size_t qemu_plugin_tb_n_insns(const QemuBlock*);
QemuInstruction* qemu_plugin_tb_get_insn(const QemuBlock*, size_t index);
void* qemu_plugin_insn_haddr(const QemuInstruction*);
void qemu_plugin_register_vcpu_tb_trans_cb(PluginId, void (*)(PluginId, QemuBlock*));
void qemu_plugin_register_vcpu_tb_exec_cb(QemuBlock*, void (*)(unsigned thread, void*), int flags,
                                          void* data);
void qemu_plugin_register_vcpu_syscall_cb(PluginId, SyscallHook);
void qemu_plugin_register_atexit_cb(PluginId, void (*)(PluginId, void*), void* data);
}

namespace {

constexpr int64_t kGetppid = 173;

struct Block {
  uintptr_t address;
  size_t instructions;
  uint64_t runs;
};

std::string folder;
int marks = 0;
std::mutex translating;
std::deque<Block> blocks;

void write_counts(int number) {
  std::ofstream file(folder + "/" + std::to_string(number));
  for (const Block& block : blocks) {
    if (block.runs == 0) continue;
    file << block.address << ' ' << block.instructions << ' ' << block.runs << '\n';
  }
  file << '\n' << std::ifstream("/proc/self/maps").rdbuf();
}

void on_run(unsigned thread, void* block) {
  if (thread == 0) ++static_cast<Block*>(block)->runs;
}

void on_translation(PluginId /*id*/, QemuBlock* code) {
  const std::scoped_lock lock(translating);
  const void* address = qemu_plugin_insn_haddr(qemu_plugin_tb_get_insn(code, 0));
  blocks.push_back({reinterpret_cast<uintptr_t>(address), qemu_plugin_tb_n_insns(code), 0});
  qemu_plugin_register_vcpu_tb_exec_cb(code, on_run, 0, &blocks.back());
}

template <typename... Arguments>
void on_syscall(PluginId /*id*/, unsigned thread, int64_t number, Arguments... /*arguments*/) {
  if (thread != 0 || number != kGetppid) return;
  const std::scoped_lock lock(translating);
  if (marks % 2 == 1) write_counts(marks / 2);
  ++marks;
  for (Block& block : blocks) block.runs = 0;
}

void on_end(PluginId /*id*/, void* /*data*/) {
  if (marks == 0) write_counts(0);
}

}  // namespace

extern "C" {

int qemu_plugin_version = PLUGIN_VERSION;

int qemu_plugin_install(PluginId id, const void* /*info*/, int count, char** arguments) {
  if (count != 1 || !std::string(arguments[0]).starts_with("out=")) return 1;
  folder = arguments[0] + 4;
  qemu_plugin_register_vcpu_tb_trans_cb(id, on_translation);
  qemu_plugin_register_vcpu_syscall_cb(id, on_syscall);
  qemu_plugin_register_atexit_cb(id, on_end, nullptr);
  return 0;
}
}
