#include "rules/glob.hpp"

#include "scan/utf8.hpp"

namespace streamapi {
namespace {

char32_t take_character(std::string_view& text) {
  const auto [character, size] = decode_utf8(text);
  text.remove_prefix(size);
  return character == CodePoint::kInvalid ? 0xFFFD : character;
}

bool set_holds(std::string_view members, char32_t character) {
  while (!members.empty()) {
    const char32_t first = take_character(members);
    char32_t last = first;
    if (members.size() > 1 && members.front() == '-') {
      members.remove_prefix(1);
      last = take_character(members);
    }
    if (first <= character && character <= last) return true;
  }
  return false;
}

// Takes one element other than * from the pattern. A [ that is never closed stands for itself.
bool take_matching(std::string_view& pattern, char32_t character) {
  if (pattern.front() == '[') {
    const bool negated = pattern.starts_with("[!");
    const std::size_t first = negated ? 2 : 1;
    if (const std::size_t close = pattern.find(']', first + 1); close != pattern.npos) {
      const bool held = set_holds(pattern.substr(first, close - first), character);
      pattern.remove_prefix(close + 1);
      return held != negated;
    }
  }
  const char32_t wanted = take_character(pattern);
  return wanted == '?' || wanted == character;
}

}  // namespace

bool glob_matches(std::string_view pattern, std::string_view text) {
  // Only the latest * ever needs to take more, so there is no exponential backtracking.
  bool has_star = false;
  std::string_view pattern_after_star, text_after_star;
  while (!text.empty()) {
    if (pattern.starts_with('*')) {
      pattern.remove_prefix(1);
      if (pattern.empty()) return true;
      has_star = true;
      pattern_after_star = pattern;
      text_after_star = text;
    } else if (pattern.empty() || !take_matching(pattern, take_character(text))) {
      if (!has_star) return false;
      take_character(text_after_star);
      pattern = pattern_after_star;
      text = text_after_star;
    }
  }
  return pattern.find_first_not_of('*') == std::string_view::npos;
}

}  // namespace streamapi
