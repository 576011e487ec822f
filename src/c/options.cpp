#include <algorithm>
#include <limits>
#include <new>
#include <type_traits>

#include "c/boundary.hpp"

using namespace dunnock;
using namespace dunnock::c;

struct dunnock_options {
  Options model{};
  /// All but the threads, which are in `model`.
  ContextOptions context{};
};

struct dunnock_context {
  Context context;
};

namespace {

class CallersAllocator final : public std::pmr::memory_resource {
 public:
  CallersAllocator(dunnock_allocate_function allocate, dunnock_release_function release, void* user)
      : allocate_(allocate), release_(release), user_(user) {}

 private:
  void* do_allocate(size_t bytes, size_t alignment) override {
    void* data = allocate_(user_, bytes, alignment);
    if (data == nullptr) throw std::bad_alloc();
    return data;
  }
  void do_deallocate(void* data, size_t bytes, size_t alignment) override {
    release_(user_, data, bytes, alignment);
  }
  [[nodiscard]] bool do_is_equal(const memory_resource& other) const noexcept override {
    return this == &other;
  }

  dunnock_allocate_function allocate_;
  dunnock_release_function release_;
  void* user_;
};

Options& for_model(dunnock_options* options) { return required(options, "options")->model; }

ContextOptions& for_context(dunnock_options* options) {
  return required(options, "options")->context;
}

Context make_context(const dunnock_options* options) {
  if (options == nullptr) return Context();
  ContextOptions settings = options->context;
  settings.threads = options->model.threads;
  return Context(settings);
}

template <typename Integer>
Integer require_not_negative(Integer value, const char* name) {
  if (value < 0) fail(ErrorKind::InvalidArgument, "{} must be 0 or more, but is {}", name, value);
  return value;
}

}  // namespace

Options dunnock::c::load_options(const dunnock_options* options) {
  Options result = options == nullptr ? Options() : options->model;
  if (!result.context) result.context = make_context(options);
  return result;
}

dunnock_status dunnock_options_create(dunnock_options** options) {
  return give(options, [] { return new dunnock_options; });
}

void dunnock_options_destroy(dunnock_options* options) { delete options; }

// The assertion fails unless dunnock.h declares the setter. Without that it would get C++ linkage.
#define DUNNOCK_SETTER(name, Type, checked)                                        \
  static_assert(std::is_same_v<decltype(dunnock_options_set_##name),               \
                               dunnock_status(dunnock_options*, Type)>);           \
  dunnock_status dunnock_options_set_##name(dunnock_options* options, Type name) { \
    return attempt([&] { for_model(options).name = checked; });                    \
  }
#define DUNNOCK_FLAG(name, ...) DUNNOCK_SETTER(name, bool, name)
#define DUNNOCK_NUMBER(name, ...) \
  DUNNOCK_SETTER(name, decltype(Options::name), require_not_negative(name, #name))
#define DUNNOCK_TEXT(name, ...) DUNNOCK_SETTER(name, const char*, required(name, #name))
DUNNOCK_DETAIL_OPTIONS(DUNNOCK_FLAG, DUNNOCK_NUMBER, DUNNOCK_TEXT)
#undef DUNNOCK_TEXT
#undef DUNNOCK_NUMBER
#undef DUNNOCK_FLAG
#undef DUNNOCK_SETTER

dunnock_status dunnock_options_set_backends(dunnock_options* options, const char* backends) {
  return attempt([&] {
    std::vector<std::string> names(1);
    for (const char letter : std::string_view(required(backends, "backends"))) {
      if (letter == ',') {
        names.emplace_back();
      } else if (letter != ' ') {
        names.back() += letter;
      }
    }
    for_model(options).backends = std::move(names);
  });
}

dunnock_status dunnock_options_set_input_shape(dunnock_options* options, const char* input,
                                               int32_t rank, const int64_t* shape) {
  return attempt([&] {
    std::pair<std::string, Shape> given(required(input, "input"), shape_of(rank, shape));
    auto& shapes = for_model(options).input_shapes;
    std::erase_if(shapes, [&](const auto& earlier) { return earlier.first == given.first; });
    shapes.push_back(std::move(given));
  });
}

dunnock_status dunnock_options_set_cache_folder(dunnock_options* options, const char* folder) {
  return attempt([&] { for_model(options).cache_folder = required(folder, "folder"); });
}

dunnock_status dunnock_options_add_plugin_folder(dunnock_options* options, const char* folder) {
  return attempt(
      [&] { for_model(options).plugin_folders.emplace_back(required(folder, "folder")); });
}

dunnock_status dunnock_options_set_limit(dunnock_options* options, dunnock_limit limit,
                                         int64_t value) {
  return attempt([&] {
    Limits& limits = for_model(options).limits;
    require_not_negative(value, "a limit");
    switch (limit) {
      case DUNNOCK_LIMIT_TENSOR_BYTES: limits.tensor_bytes = value; break;
      case DUNNOCK_LIMIT_TOTAL_BYTES: limits.total_bytes = value; break;
      case DUNNOCK_LIMIT_NODES: limits.nodes = value; break;
      case DUNNOCK_LIMIT_NESTING:
        limits.nesting = std::min<int64_t>(value, std::numeric_limits<int>::max());
        break;
      case DUNNOCK_LIMIT_LOOP_TRIPS: limits.loop_trips = value; break;
      case DUNNOCK_LIMIT_OPERATIONS: limits.operations = value; break;
      default: fail(ErrorKind::InvalidArgument, "there is no limit {}", limit);
    }
  });
}

dunnock_status dunnock_options_set_context(dunnock_options* options,
                                           const dunnock_context* context) {
  return attempt([&] {
    for_model(options).context =
        context == nullptr ? std::nullopt : std::optional(context->context);
  });
}

dunnock_status dunnock_options_set_cores(dunnock_options* options, const int32_t* cores,
                                         size_t count) {
  return attempt([&] {
    const std::span<const int32_t> given = span_of(cores, count, "cores");
    for_context(options).cores.assign(given.begin(), given.end());
  });
}

dunnock_status dunnock_options_set_spin(dunnock_options* options, int32_t microseconds) {
  return attempt([&] {
    require_not_negative(microseconds, "the time to spin");
    for_context(options).spin = std::chrono::microseconds(microseconds);
  });
}

dunnock_status dunnock_options_set_log(dunnock_options* options, dunnock_log_function function,
                                       void* user) {
  static_assert(DUNNOCK_LOG_WARNING == static_cast<int>(LogLevel::Warning));
  return attempt([&] {
    required(function, "function");
    for_context(options).log = [function, user](LogLevel level, std::string_view message) {
      function(user, static_cast<dunnock_log_level>(level), std::string(message).c_str());
    };
  });
}

dunnock_status dunnock_options_set_allocator(dunnock_options* options,
                                             dunnock_allocate_function allocate,
                                             dunnock_release_function release, void* user) {
  return attempt([&] {
    for_context(options).allocator = std::make_shared<CallersAllocator>(
        required(allocate, "allocate"), required(release, "release"), user);
  });
}

dunnock_status dunnock_context_create(const dunnock_options* options, dunnock_context** context) {
  return give(context, [&] { return new dunnock_context{make_context(options)}; });
}

dunnock_status dunnock_context_threads(const dunnock_context* context, int32_t* threads) {
  return give(threads, [&] { return required(context, "context")->context.threads(); });
}

void dunnock_context_destroy(dunnock_context* context) { delete context; }
