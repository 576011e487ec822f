#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace dunnock::cli {

using Labels = std::vector<std::string>;

/// The names in a text file, by class. Each line is a class, unless every line starts with its own
/// index; then classes that are left out have empty names.
Labels decode_labels(std::string_view bytes);

/// The names of exactly this many classes, or none if `labels` doesn't suit them. Placeholders that
/// are too many are dropped: a first "background", or every "n/a".
Labels labels_for(const Labels& labels, std::int64_t classes);

/// The label of class `index`, or "class 3" if it has none.
std::string name_of(const Labels& labels, std::int64_t index);

}  // namespace dunnock::cli
