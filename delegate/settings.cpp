#include "settings.hpp"

#include <strings.h>

#include <algorithm>
#include <charconv>
#include <cstdio>
#include <limits>

#include "core/errors.hpp"
#include "runtime/registry.hpp"

namespace dunnock::delegate {
namespace {

constexpr int kMostThreads = 1024;

[[noreturn]] void reject(std::string_view key, std::string_view value, std::string_view wanted) {
  fail(ErrorKind::InvalidArgument, "the option \"{}\" must be {}, but is \"{}\"", key, wanted,
       value);
}

/// Which of the words the value is, in any case.
int choice_of(std::string_view key, std::string_view value,
              std::initializer_list<std::string_view> words) {
  std::string all;
  for (const std::string_view& word : words) {
    if (word.size() == value.size() && strncasecmp(word.data(), value.data(), word.size()) == 0) {
      return static_cast<int>(&word - words.begin());
    }
    all += text("{}{}", all.empty() ? "one of " : ", ", word);
  }
  reject(key, value, all);
}

bool flag_of(std::string_view key, std::string_view value) {
  return choice_of(key, value, {"false", "true", "0", "1"}) % 2 == 1;
}

int64_t number_of(std::string_view key, std::string_view value, int64_t most) {
  int64_t number = -1;
  const char* end = value.data() + value.size();
  if (std::from_chars(value.data(), end, number).ptr != end || number < 0 || number > most) {
    reject(key, value, text("a whole number from 0 to {}", most));
  }
  return number;
}

/// The entries between commas or spaces.
std::vector<std::string> list_of(std::string_view key, std::string_view value) {
  std::vector<std::string> entries;
  for (size_t start = 0, end = 0; start < value.size(); start = end + 1) {
    end = std::min(value.find_first_of(", ", start), value.size());
    if (end > start) entries.emplace_back(value.substr(start, end - start));
  }
  if (entries.empty()) reject(key, value, "a list of names with commas between");
  return entries;
}

enum class Form { Flag, Number, Text };

/// One of the Arm NN delegate's options that has no meaning here.
struct IdleOption {
  std::string_view key;
  Form form;
  std::string_view reason;
};

constexpr std::string_view kCached = "device programs and tuning results go to \"cache-folder\"";
constexpr std::string_view kProfiled = "use `dunnock profile`";
constexpr std::string_view kInferred = "shapes are always inferred";

constexpr IdleOption kIdleOptions[] = {
    {"enable-fast-math", Form::Flag, "Winograd convolution is always used where it is faster"},
    {"reduce-fp32-to-bf16", Form::Flag, "there is no bfloat16 arithmetic"},
    {"memory-import", Form::Flag, "the interpreter's buffers are always used in place"},
    {"infer-output-shape", Form::Flag, kInferred},
    {"allow-expanded-dims", Form::Flag, kInferred},
    {"debug-data", Form::Flag, "use `dunnock compare`"},
    {"serialize-to-dot", Form::Text, "use `dunnock inspect`"},
    {"gpu-tuning-file", Form::Text, kCached},
    {"gpu-mlgo-tuning-file", Form::Text, kCached},
    {"save-cached-network", Form::Flag, kCached},
    {"cached-network-filepath", Form::Text, kCached},
    {"gpu-enable-profiling", Form::Flag, kProfiled},
    {"gpu-kernel-profiling-enabled", Form::Flag, kProfiled},
    {"enable-internal-profiling", Form::Flag, kProfiled},
    {"internal-profiling-detail", Form::Number, kProfiled},
    {"enable-external-profiling", Form::Flag, kProfiled},
    {"timeline-profiling", Form::Flag, kProfiled},
    {"outgoing-capture-file", Form::Text, kProfiled},
    {"incoming-capture-file", Form::Text, kProfiled},
    {"file-only-external-profiling", Form::Flag, kProfiled},
    {"counter-capture-period", Form::Number, kProfiled},
    {"profiling-file-format", Form::Text, kProfiled},
};

std::string warning_for(std::string_view key, std::string_view value) {
  const IdleOption* option = std::ranges::find(kIdleOptions, key, &IdleOption::key);
  if (option == std::end(kIdleOptions)) {
    fail(ErrorKind::InvalidArgument,
         "there is no option \"{}\"; there are backends, number-of-threads, reduce-fp32-to-fp16, "
         "logging-severity, disable-tflite-runtime-fallback, gpu-tuning-level, "
         "dynamic-backends-path, device and cache-folder",
         key);
  }
  if (option->form == Form::Flag) flag_of(key, value);
  if (option->form == Form::Number) number_of(key, value, std::numeric_limits<uint32_t>::max());
  return text("the option \"{}\" has no effect: {}", key, option->reason);
}

void print(Severity least, LogLevel level, std::string_view message) {
  const bool is_warning = level == LogLevel::Warning;
  if ((is_warning ? Severity::Warning : Severity::Info) < least) return;
  std::fputs(text("dunnock: {}{}\n", is_warning ? "warning: " : "", message).c_str(), stderr);
}

}  // namespace

Settings::Settings(std::span<const KeyAndValue> given) {
  std::vector<std::string> warnings;
  for (const auto& [key, value] : given) {
    if (!apply(key, value)) warnings.push_back(warning_for(key, value));
  }
  for (const std::string& warning : warnings) log(LogLevel::Warning, warning);
  // Back ends that are unknown or unavailable get one warning here, and not one for each model.
  const Context context(context_options(1));
  Options trial = options_;
  std::string failures;
  std::erase_if(options_.backends, [&](const std::string& name) {
    try {
      trial.backends = {name};
      runtime::open_backends(trial, context);
      return false;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::Backend && runtime::is_backend_name(name, trial)) throw;
      failures += text("{}{}", failures.empty() ? "" : "; ", error.what());
      return true;
    }
  });
  if (options_.backends.empty()) fail(ErrorKind::Backend, "{}", failures);
  if (!failures.empty()) log(LogLevel::Warning, failures);
}

bool Settings::apply(std::string_view key, std::string_view value) {
  if (key == "backends") {
    options_.backends = list_of(key, value);
  } else if (key == "number-of-threads") {
    options_.threads = static_cast<int>(number_of(key, value, kMostThreads));
  } else if (key == "reduce-fp32-to-fp16") {
    options_.fp16 = flag_of(key, value);
  } else if (key == "logging-severity") {
    severity_ = static_cast<Severity>(
        choice_of(key, value, {"trace", "debug", "info", "warning", "error", "fatal"}));
  } else if (key == "disable-tflite-runtime-fallback") {
    allows_fallback_ = !flag_of(key, value);
  } else if (key == "gpu-tuning-level") {
    options_.tune = number_of(key, value, 3) > 0;
  } else if (key == "dynamic-backends-path") {
    if (!value.empty()) options_.plugin_folders.emplace_back(value);
  } else if (key == "device") {
    options_.device = value;
  } else if (key == "cache-folder") {
    options_.cache_folder = value;
  } else {
    return false;
  }
  return true;
}

ContextOptions Settings::context_options(int threads) const {
  return {.threads = threads, .log = std::bind_front(print, severity_)};
}

Options Settings::options_for(const litert::Context& interpreter) const {
  Options options = options_;
  options.fp16 |= interpreter.allows_fp16;
  if (options.threads == 0 && interpreter.threads >= 0) {
    options.threads = std::clamp(interpreter.threads, 1, kMostThreads);
  }
  const std::lock_guard lock(mutex_);
  options.context =
      contexts_.try_emplace(options.threads, context_options(options.threads)).first->second;
  return options;
}

void Settings::log(LogLevel level, std::string_view message) const {
  print(severity_, level, message);
}

}  // namespace dunnock::delegate
