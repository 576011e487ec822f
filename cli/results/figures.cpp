#include "results/figures.hpp"

#include <algorithm>
#include <array>
#include <filesystem>

#include "io/console.hpp"

namespace dunnock::cli {
namespace {

constexpr std::size_t kMostLayers = 8;

std::string scaled(std::int64_t amount, double step, const std::array<const char*, 5>& units) {
  auto value = static_cast<double>(amount);
  std::size_t unit = 0;
  for (; value >= 999.5 && unit + 1 < units.size(); ++unit) value /= step;
  return fmt::format("{:.3g}{}", value, units[unit]);
}

/// Names differ at the ends of their paths, and converters add more names after a semicolon.
std::string brief(std::string_view name) {
  constexpr std::size_t kLongestPath = 44;
  if (name.size() <= kLongestPath) return std::string(name);
  name = name.substr(0, name.find(';', 1));
  const std::size_t slash =
      name.size() > kLongestPath ? name.find('/', name.size() - kLongestPath) : name.npos;
  const bool has_tail = slash != name.npos && name.size() - slash > kLongestPath / 4;
  return has_tail ? "..." + std::string(name.substr(slash)) : shortened(name);
}

}  // namespace

std::string byte_size(std::int64_t bytes) {
  return scaled(bytes, 1024, {" B", " KiB", " MiB", " GiB", " TiB"});
}

std::string large_count(std::int64_t count) {
  return scaled(count, 1000, {"", " k", " M", " G", " T"});
}

std::string layer_names(std::string_view joined) {
  constexpr std::string_view kJoint = " + ";
  std::vector<std::string> names;
  for (std::size_t start = 0; start <= joined.size();) {
    const std::size_t end = std::min(joined.find(kJoint, start), joined.size());
    names.push_back(brief(joined.substr(start, end - start)));
    start = end + kJoint.size();
  }
  if (names.size() > kMostLayers) {
    names[kMostLayers - 1] = fmt::format("{} more", names.size() - kMostLayers + 1);
    names.resize(kMostLayers);
  }
  return join(names, kJoint);
}

std::string tensor_list(const std::vector<TensorInfo>& tensors) {
  std::vector<std::string> words(tensors.size());
  std::transform(tensors.begin(), tensors.end(), words.begin(),
                 [](const TensorInfo& info) { return to_string(info); });
  return join(words, " ");
}

std::string page_title(const CommandArguments& arguments) {
  return std::filesystem::path(arguments.model).filename();
}

}  // namespace dunnock::cli
