#pragma once

// Matches a list of labels to a model's classes.

#include "dunnock/decode.hpp"

namespace dunnock::decoding {

/// The names of exactly this many classes, or none if that would take a guess. They are the `given`
/// ones, or if there are none, the model's `own`. Placeholders that are too many are dropped: a
/// first "background", or every "n/a".
Labels labels_for(const Labels& given, const Labels& own, std::int64_t classes);

/// The same, but it throws if labels are given and don't suit. The model `does` that many classes.
Labels required_labels(const Labels& given, const Labels& own, std::int64_t classes,
                       std::string_view does);

/// The label of class `index`: "class 3" if the others have labels, and empty if none has.
std::string label_of(const Labels& labels, std::int64_t index);

}  // namespace dunnock::decoding
