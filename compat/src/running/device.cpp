#include "running/device.hpp"

#include <new>

#include "armnn/BackendRegistry.hpp"

namespace armnn {
namespace detail {
namespace {

class CustomMemory final : public std::pmr::memory_resource {
 public:
  explicit CustomMemory(std::shared_ptr<ICustomAllocator> allocator)
      : allocator_(std::move(allocator)) {}

 private:
  void* do_allocate(std::size_t bytes, std::size_t alignment) override {
    void* memory = allocator_->allocate(std::max<std::size_t>(bytes, 1), alignment);
    if (memory == nullptr) throw std::bad_alloc();
    return memory;
  }
  void do_deallocate(void* memory, std::size_t, std::size_t) override { allocator_->free(memory); }
  bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }

  std::shared_ptr<ICustomAllocator> allocator_;
};

}  // namespace

void apply(const std::vector<BackendOptions>& groups, dunnock::Options& options, Names& warnings) {
  const Names always_so{"FastMathEnabled", "InferAndValidate", "AllowExpandedDims",
                        "ImportEnabled",   "ExportEnabled",    "KernelProfilingEnabled"};
  const Names unset{"", "0", "false"};
  for (const BackendOptions& group : groups) {
    for (std::size_t index = 0; index < group.GetOptionCount(); ++index) {
      const std::string name = group.GetOption(index).GetName();
      const BackendOptions::Var value = group.GetOption(index).GetValue();
      const bool is_number = value.IsUnsignedInt() || (value.IsInt() && value.AsInt() >= 0);
      constexpr unsigned long kMostThreads = 1024;
      if (name == "NumberOfThreads" && is_number && std::stoul(value.ToString()) <= kMostThreads) {
        options.threads = std::stoi(value.ToString());
      } else if (name == "TuningLevel" && is_number) {
        options.tune = value.ToString() != "0";
      } else if (!holds(always_so, name) && !holds(unset, value.ToString())) {
        warnings.push_back(group.GetBackendId().Get() + "'s option " + name + " = " +
                           value.ToString() + " has no effect in Dunnock");
      }
    }
  }
}

Device::Device(const IRuntime::CreationOptions& options) {
  if (options.m_ProtectedMode) throw InvalidArgumentException("Dunnock has no protected mode");
  for (const auto& [backend, allocator] : options.m_CustomAllocatorMap) {
    if (!allocator || allocator->GetMemorySourceType() != MemorySource::Malloc) {
      throw InvalidArgumentException(backend.Get() + "'s allocator must give MemorySource::Malloc");
    }
    allocators_[backend_name(backend.Get())] = std::make_shared<CustomMemory>(allocator);
  }
  if (!options.m_DynamicBackendsPath.empty()) {
    options_.plugin_folders.push_back(options.m_DynamicBackendsPath);
  }
  Names warnings;
  detail::apply(options.m_BackendOptions, options_, warnings);
  if (options.m_ProfilingOptions.m_EnableProfiling) {
    warnings.emplace_back("there is no external profiling; 'dunnock profile' saves a trace");
  }
  for (const std::string& warning : warnings) ARMNN_LOG(warning) << warning;
}

const BackendIdSet& Device::GetSupportedBackends() const {
  const std::lock_guard lock(mutex_);
  if (!backends_) {
    const Names names = available_backends(options_.plugin_folders);
    backends_.emplace(names.begin(), names.end());
  }
  return *backends_;
}

dunnock::Context Device::context(int threads, const BackendId& first) const {
  dunnock::ContextOptions options{.threads = threads};
  options.log = [](dunnock::LogLevel level, std::string_view message) {
    logger(level == dunnock::LogLevel::Info ? LogSeverity::Info : LogSeverity::Warning)
            .StartNewRecord()
        << message;
  };
  if (allocators_.contains(first)) options.allocator = allocators_.at(first);
  const std::lock_guard lock(mutex_);
  return contexts_.try_emplace({threads, options.allocator.get()}, options).first->second;
}

}  // namespace detail

BackendIdSet BackendRegistry::GetBackendIds() const {
  const detail::Names names = detail::available_backends({});
  return {names.begin(), names.end()};
}

std::string BackendRegistry::GetBackendIdsAsString() const {
  return detail::listed(detail::available_backends({}));
}

bool BackendRegistry::IsBackendRegistered(const BackendId& id) const {
  return detail::choose_backends({id}, {}).unavailable.empty();
}

}  // namespace armnn
