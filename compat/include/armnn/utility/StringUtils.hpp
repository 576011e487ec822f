#pragma once

#include <algorithm>
#include <cctype>
#include <iostream>
#include <sstream>
#include <string>
#include <vector>

#include "armnn/Exceptions.hpp"

namespace armnn {
namespace stringUtils {

/// The parts between delimiters or line ends. An empty one counts only if `skip_empty` is off and a
/// delimiter follows it.
inline std::vector<std::string> StringTokenizer(const std::string& text, const char* delimiters,
                                                bool skip_empty = true) {
  const std::string ends = std::string(delimiters) + '\n';
  std::vector<std::string> parts;
  for (std::size_t start = 0, end = 0; start < text.size(); start = end + 1) {
    end = std::min(text.find_first_of(ends, start), text.size());
    if (end > start || (!skip_empty && text[end] != '\n')) {
      parts.push_back(text.substr(start, end - start));
    }
  }
  return parts;
}

constexpr const char* kWhiteSpace = " \t\n\v\f\r";

inline std::string& StringStartTrim(std::string& text, const std::string& unwanted = kWhiteSpace) {
  return text.erase(0, text.find_first_not_of(unwanted));
}

inline std::string& StringEndTrim(std::string& text, const std::string& unwanted = kWhiteSpace) {
  while (!text.empty() && unwanted.find(text.back()) != std::string::npos) text.pop_back();
  return text;
}

inline std::string& StringTrim(std::string& text, const std::string& unwanted = kWhiteSpace) {
  StringStartTrim(text, unwanted);
  return StringEndTrim(text, unwanted);
}

inline std::string StringTrimCopy(std::string text, const std::string& unwanted = kWhiteSpace) {
  return StringTrim(text, unwanted);
}

/// The separator follows each part, the last included.
inline std::string StringConcat(const std::vector<std::string>& parts,
                                const std::string& separator = "") {
  std::string text;
  for (const std::string& part : parts) text.append(part).append(separator);
  return text;
}

inline void StringReplaceAll(std::string& text, const std::string& from, const std::string& to) {
  if (from.empty()) return;
  for (auto at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size())) {
    text.replace(at, from.size(), to);
  }
}

/// Reads true, false, 1 or 0, in any case. Unless `strict`, other words give false.
inline bool StringToBool(const std::string& text, bool strict = true) {
  std::string word = StringTrimCopy(text);
  for (char& letter : word) {
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  }
  if (word == "true" || word == "1") return true;
  if (word == "false" || word == "0" || !strict) return false;
  throw InvalidArgumentException("expected true, false, 1 or 0, found \"" + text + '"');
}

}  // namespace stringUtils
}  // namespace armnn
