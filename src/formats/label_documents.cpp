// Labels in JSON and in YAML. Of YAML, only a list or a map of scalars is read, whether it is the
// whole document or lies under a key at the top.

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <span>

#include "core/errors.hpp"
#include "core/unicode.hpp"
#include "formats/labels.hpp"

namespace dunnock::formats {
namespace {

using nlohmann::json;

/// The keys under which configuration files keep their classes.
constexpr std::array kListKeys{"id2label", "names",      "labels",  "class_names",
                               "classes",  "categories", "label2id"};

json parsed(std::string_view text) { return json::parse(text, nullptr, false); }

template <size_t Count>
const json* member(const json& object, const std::array<const char*, Count>& keys) {
  for (const char* key : keys) {
    if (const auto found = object.find(key); found != object.end()) return &*found;
  }
  return nullptr;
}

std::string name_in(const json& value) {
  if (value.is_string()) return value.get<std::string>();
  if (value.is_number()) return value.dump();
  if (value.is_null()) return {};
  // Keras lists a synset and then its name.
  const json* name = value.is_array() && !value.empty()
                         ? &value.back()
                         : member(value, std::array{"display_name", "name", "label"});
  if (name == nullptr || !name->is_string()) {
    fail(ErrorKind::InvalidInput, "expected a class's name, found a JSON {} without one",
         value.type_name());
  }
  return name->get<std::string>();
}

Labels labels_in(const json& document) {
  const json* inner = member(document, kListKeys);
  const json& list = inner != nullptr && inner->is_structured() ? *inner : document;
  std::vector<IndexedLabel> entries;
  const bool by_key = list.is_object() &&
                      std::all_of(list.items().begin(), list.items().end(), [](const auto& item) {
                        return label_index(item.key()).has_value();
                      });
  for (const auto& [key, value] : list.items()) {
    if (list.is_array()) {
      const json* index = member(value, std::array{"id", "index"});
      const bool has_index = index != nullptr && index->is_number_unsigned();
      entries.push_back({has_index ? index->get<size_t>() : entries.size(), name_in(value)});
    } else if (by_key) {
      entries.push_back({label_index(key).value_or(0), name_in(value)});
    } else if (value.is_number_unsigned()) {
      entries.push_back({value.get<size_t>(), key});
    } else {
      fail(ErrorKind::InvalidInput,
           "expected a list of names, or a map between names and indices, perhaps under 'names', "
           "'labels' or 'id2label'; found the key '{}'",
           key);
    }
  }
  return by_index(std::move(entries));
}

/// Reads YAML's scalars from the front of some text. Python's are nearly the same.
class Scalars {
 public:
  Scalars(std::string_view text, bool python) : rest_(text), python_(python) {}

  /// Passes over `sign`, if it comes next.
  bool take(char sign) {
    skip();
    if (!rest_.starts_with(sign)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  bool ended() {
    skip();
    return rest_.empty();
  }

  /// One that is in quotes; or else all before a comment, a key's colon, or one of `ends`.
  std::optional<std::string> next(std::string_view ends) {
    skip();
    if (rest_.starts_with('"') || rest_.starts_with('\'')) return quoted(rest_[0]);
    size_t end = 0;
    const auto is_at = [&](std::string_view mark) { return rest_.substr(end).starts_with(mark); };
    while (end < rest_.size() && ends.find(rest_[end]) == std::string_view::npos && !is_at(" #") &&
           !is_at(": ") && !is_at(":'") && !is_at(":\"")) {
      ++end;
    }
    const std::string_view plain = trim(rest_.substr(0, end));
    rest_.remove_prefix(end);
    return plain.empty() ? std::nullopt : std::optional(std::string(plain));
  }

 private:
  void skip() {
    while (rest_.find_first_of(" \t\r\n#") == 0) {
      rest_.remove_prefix(rest_[0] == '#' ? std::min(rest_.find_first_of("\r\n"), rest_.size())
                                          : 1);
    }
  }

  /// It is spelled as JSON, whose parser then undoes the escapes.
  std::optional<std::string> quoted(char quote) {
    std::string spelled = "\"";
    for (size_t at = 1; at < rest_.size(); ++at) {
      const std::string_view pair = rest_.substr(at, 2);
      if (quote == '\'' && pair == (python_ ? "\\'" : "''")) {
        spelled += rest_[++at];
      } else if (pair[0] == quote) {
        rest_.remove_prefix(at + 1);
        const json value = parsed(spelled + '"');
        return value.is_string() ? std::optional(value.get<std::string>()) : std::nullopt;
      } else if (pair[0] == '\\' && (python_ || quote == '"')) {
        spelled += pair == "\\x" ? "\\u00" : pair;
        ++at;
      } else {
        if (pair[0] == '"' || pair[0] == '\\') spelled += '\\';
        spelled += pair[0];
      }
    }
    return std::nullopt;
  }

  std::string_view rest_;
  bool python_;
};

/// Adds "cat" to a list, or "3: cat" or "cat: 3" to a map.
bool add_item(Scalars& scalars, std::string_view ends, json& items) {
  const std::optional<std::string> first = scalars.next(ends);
  if (!first) return false;
  if (items.is_array()) return items.push_back(*first), true;
  const std::optional<std::string> second = scalars.take(':') ? scalars.next(ends) : std::nullopt;
  if (!second) return false;
  if (items.contains(*first)) fail(ErrorKind::InvalidInput, "it has the key '{}' twice", *first);
  const std::optional<size_t> index = label_index(*second);
  items[*first] = index ? json(*index) : json(*second);
  return true;
}

/// "[cat, dog]" or "{0: 'cat', 1: 'dog'}"
std::optional<json> flow(Scalars& scalars) {
  const bool is_list = scalars.take('[');
  if (!is_list && !scalars.take('{')) return std::nullopt;
  json items = is_list ? json::array() : json::object();
  const char close = is_list ? ']' : '}';
  while (!scalars.take(close)) {
    if (!add_item(scalars, ",[]{}\r\n", items)) return std::nullopt;
    if (!scalars.take(',')) return scalars.take(close) ? std::optional(items) : std::nullopt;
  }
  return items;
}

/// Lines of "- cat", or of "0: cat".
std::optional<json> block(std::span<const std::string_view> lines) {
  json items;
  for (const std::string_view line : lines) {
    Scalars scalars(line, false);
    if (scalars.ended() || line == "---") continue;
    const bool listed = line.starts_with("- ") && scalars.take('-');
    if (items.is_null()) items = listed ? json::array() : json::object();
    if (listed != items.is_array() || !add_item(scalars, "", items) || !scalars.ended()) {
      return std::nullopt;
    }
  }
  return items.is_null() ? std::nullopt : std::optional(items);
}

std::optional<json> yaml(std::string_view text) {
  const std::vector<std::string_view> lines = split_lines(text);
  const auto is_at_top = [&](std::string_view line) {
    if (line.empty() || line[0] == '#' || line[0] == '-') return false;
    const size_t at = line.data() - text.data();
    return at == 0 || text[at - 1] == '\n' || text[at - 1] == '\r';
  };
  for (const char* name : kListKeys) {
    const std::string key = std::string(name) + ':';
    const auto found = std::ranges::find_if(
        lines, [&](std::string_view line) { return line.starts_with(key) && is_at_top(line); });
    if (found == lines.end()) continue;
    Scalars value(text.substr(found->data() - text.data() + key.size()), false);
    std::optional<json> items = flow(value);
    if (!items) items = block({found + 1, std::find_if(found + 1, lines.end(), is_at_top)});
    if (items) return items;
    fail(ErrorKind::InvalidInput,
         "expected a list of names, or a map of indices to names, after '{}'", key);
  }
  const std::optional<json> items = block(lines);
  const auto is_index = [](const json& value) { return value.is_number_unsigned(); };
  // Lines of "0: cat" are read as any numbered lines are.
  return items && (items->is_array() || std::ranges::all_of(*items, is_index)) ? items
                                                                               : std::nullopt;
}

}  // namespace

std::optional<Labels> document_labels(std::string_view text) {
  if (const json document = parsed(text); document.is_structured()) return labels_in(document);
  Scalars python(text, true);
  if (const auto items = flow(python); items && python.ended()) return labels_in(*items);
  // A vocabulary may start with "[PAD]", but no list of names starts like these.
  Scalars start(text, true);
  if ((start.take('[') || start.take('{')) &&
      (start.take('"') || start.take('\'') || start.take('{'))) {
    fail(ErrorKind::InvalidInput, "it starts as JSON does, but is damaged or cut short");
  }
  const std::optional<json> items = yaml(text);
  return items ? std::optional(labels_in(*items)) : std::nullopt;
}

}  // namespace dunnock::formats
