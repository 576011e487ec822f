// The two functions of LiteRT's external delegate interface, and those that LiteRT calls back.

#include <cstdio>

#include "dunnock/export.hpp"
#include "runtime/guarded.hpp"
#include "selection.hpp"

namespace dunnock::delegate {
namespace {

using litert::Status;

struct Delegate {
  litert::Delegate handle{};
  std::shared_ptr<const Settings> settings{};
};

/// Does the work of a call from LiteRT, which no exception may reach.
template <typename Function, typename Report>
Status attempt(const Function& function, const Report& report) noexcept {
  try {
    runtime::guarded(function);
    return Status::Ok;
  } catch (const std::exception& error) {
    report(error.what());
  } catch (...) {
    report("a back end threw an unknown exception");
  }
  return Status::Error;
}

auto reporter(litert::Context* context) {
  return
      [context](const char* message) { context->report_error(context, "dunnock: %s\n", message); };
}

template <void (Partition::*kStep)(litert::Context&)>
Status step(litert::Context* context, litert::Node* node) noexcept {
  return attempt([&] { (static_cast<Partition*>(node->kernel_data)->*kStep)(*context); },
                 reporter(context));
}

void destroy_partition(litert::Context* /*context*/, void* partition) noexcept {
  delete static_cast<Partition*>(partition);
}

constexpr litert::Registration kRegistration{.destroy = destroy_partition,
                                             .prepare = step<&Partition::prepare>,
                                             .invoke = step<&Partition::invoke>,
                                             .custom_name = "DunnockDelegate",
                                             .version = 1};

/// Gives each of the delegate's new nodes its partition, and counts them. A kernel's own `create`
/// could reach the selection only through the delegate, which other interpreters may be using.
int attach_partitions(litert::Context& context, const Delegate& delegate,
                      const Selection& selection) {
  int count = 0;
  for (const int index : planned_nodes(context)) {
    litert::Node& node = *node_at(context, index).first;
    if (node.delegate != &delegate.handle || node.kernel_data != nullptr) continue;
    const auto& subset = *static_cast<const litert::Subset*>(node.parameters);
    node.kernel_data = new Partition(selection.piece_for(subset), delegate.settings);
    ++count;
  }
  return count;
}

void take_nodes(litert::Context& context, Delegate& delegate) {
  const Settings& settings = *delegate.settings;
  Subgraph subgraph = describe_subgraph(context);
  const Selection selection(std::move(subgraph), settings.options_for(context));
  const std::string refusals = selection.describe_refusals();
  if (!refusals.empty() && !settings.allows_fallback()) {
    unsupported("fallback is disabled, but these nodes would be left to LiteRT:{}", refusals);
  }
  const std::vector<int> taken = selection.taken_nodes();
  require_success(
      context.replace_nodes(&context, kRegistration, make_integers(taken).get(), &delegate.handle),
      "hand over the nodes");
  const int partitions = attach_partitions(context, delegate, selection);
  settings.log(LogLevel::Info, text("took {} of {} nodes, in {} partition{}{}{}", taken.size(),
                                    selection.node_count(), partitions, partitions == 1 ? "" : "s",
                                    refusals.empty() ? "" : ", and left:", refusals));
}

/// LiteRT calls this for each subgraph of an interpreter.
Status apply(litert::Context* context, litert::Delegate* handle) noexcept {
  return attempt([&] { take_nodes(*context, *static_cast<Delegate*>(handle->data)); },
                 reporter(context));
}

litert::Delegate* create(const char* const* keys, const char* const* values, size_t count) {
  std::vector<KeyAndValue> options;
  for (size_t i = 0; i < count; ++i) {
    if (keys == nullptr || values == nullptr || keys[i] == nullptr || values[i] == nullptr) {
      fail(ErrorKind::InvalidArgument, "option {} has a null key or value", i);
    }
    options.emplace_back(keys[i], values[i]);
  }
  auto* delegate = new Delegate{.settings = std::make_shared<const Settings>(options)};
  delegate->handle = {.data = delegate, .prepare = apply, .flags = litert::kAllowsDynamicTensors};
  return &delegate->handle;
}

}  // namespace

/// Gives null, and tells `report_error` or else standard error why, if the options are wrong.
extern "C" DUNNOCK_API litert::Delegate* tflite_plugin_create_delegate(
    const char* const* keys, const char* const* values, size_t count,
    void (*report_error)(const char*)) noexcept {
  litert::Delegate* handle = nullptr;
  attempt([&] { handle = create(keys, values, count); },
          [&](const char* message) {
            if (report_error != nullptr) return report_error(message);
            std::fprintf(stderr, "dunnock: %s\n", message);
          });
  return handle;
}

extern "C" DUNNOCK_API void tflite_plugin_destroy_delegate(litert::Delegate* handle) noexcept {
  if (handle != nullptr) delete static_cast<Delegate*>(handle->data);
}

// The same two for armnn_delegate.hpp, under names that no other delegate in a program has.

extern "C" DUNNOCK_API litert::Delegate* dunnock_delegate_create(
    const char* const* keys, const char* const* values, size_t count,
    void (*report_error)(const char*)) noexcept {
  return tflite_plugin_create_delegate(keys, values, count, report_error);
}

extern "C" DUNNOCK_API void dunnock_delegate_destroy(litert::Delegate* handle) noexcept {
  tflite_plugin_destroy_delegate(handle);
}

}  // namespace dunnock::delegate
