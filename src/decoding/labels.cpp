#include "decoding/labels.hpp"

#include <algorithm>

#include "core/file.hpp"
#include "formats/labels.hpp"
#include "runtime/guarded.hpp"

namespace dunnock {
namespace decoding {
namespace {

using formats::is_placeholder;

Labels without_placeholders(const Labels& labels, int64_t classes) {
  if (std::ssize(labels) <= classes || classes < 1) {
    return std::ssize(labels) == classes ? labels : Labels{};
  }
  const auto is_spare = [](const std::string& label) {
    return is_placeholder(label) || formats::is_heading(label);
  };
  if (std::all_of(labels.begin(), labels.end() - classes, is_spare)) {
    return {labels.end() - classes, labels.end()};
  }
  // Blank lines alone may be the surplus, and a "background" among them a real class.
  Labels named = labels;
  std::erase(named, "");
  if (std::ssize(named) != classes) std::erase_if(named, is_placeholder);
  return std::ssize(named) == classes ? named : Labels{};
}

/// Of a list with a spare name at one end, the part that mostly agrees with the model's own.
Labels aligned(const Labels& given, const Labels& own) {
  if (given.size() != own.size() + 1) return {};
  for (const size_t first : {0, 1}) {
    size_t same = 0;
    for (size_t index = 0; index < own.size(); ++index) same += given[first + index] == own[index];
    if (2 * same > own.size()) return {given.begin() + first, given.end() - 1 + first};
  }
  return {};
}

}  // namespace

Labels labels_for(const Labels& given, const Labels& own, int64_t classes) {
  Labels usual = without_placeholders(own, classes);
  if (given.empty()) return usual;
  Labels labels = without_placeholders(given, classes);
  return labels.empty() ? aligned(given, usual) : labels;
}

Labels required_labels(const Labels& given, const Labels& own, int64_t classes,
                       std::string_view does) {
  Labels labels = labels_for(given, own, classes);
  if (given.empty() || !labels.empty()) return labels;
  fail(ErrorKind::InvalidInput, "there are {} labels, but the model {} {} classes. {}",
       given.size(), does, classes,
       std::ssize(given) == classes + 1
           ? text("If the first, '{}', is the background, call it that; if the last, '{}', is "
                  "spare, remove it",
                  given.front(), given.back())
           : "Each class needs a label, and spare ones must be placeholders, such as n/a");
}

std::string label_of(const Labels& labels, int64_t index) {
  if (labels.empty()) return {};
  const bool named = index >= 0 && index < std::ssize(labels) && !labels[index].empty();
  return named ? labels[index] : text("class {}", index);
}

}  // namespace decoding

Labels parse_labels(std::string_view bytes) {
  return runtime::guarded([&] { return formats::parse_labels(bytes); });
}

Labels read_labels(const std::filesystem::path& path) {
  const FileBytes file = runtime::guarded([&] { return FileBytes(path); });
  try {
    return parse_labels({reinterpret_cast<const char*>(file.bytes().data()), file.bytes().size()});
  } catch (const Error& error) {
    rethrow_within(path.string(), error);
  }
}

}  // namespace dunnock
