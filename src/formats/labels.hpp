#pragma once

// Lists of classes' names, as users and exporters write them.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace dunnock::formats {

using Labels = std::vector<std::string>;

/// The names by index, with gaps left empty. Throws ErrorKind::InvalidInput if there are none, or
/// the list could be read in two ways.
Labels parse_labels(std::string_view bytes);

/// Whether the name only holds a place, as "background" and "n/a" do.
bool is_placeholder(std::string_view label);
/// Whether it might head a column of names.
bool is_heading(std::string_view label);

// The forms of a list share these.

struct IndexedLabel {
  std::size_t index = 0;
  std::string name{};
};

/// All of `word`, as a whole number.
std::optional<std::size_t> label_index(std::string_view word);
/// Throws if an index comes twice, or is far beyond the count.
Labels by_index(std::vector<IndexedLabel> entries);
/// From JSON, YAML, or a Python list or dict; or nothing, if the text is none of those.
std::optional<Labels> document_labels(std::string_view text);

}  // namespace dunnock::formats
