#include "parsers/json_syntax.hpp"

#include <charconv>
#include <cmath>
#include <span>

#include "scan/scalars.hpp"
#include "scan/utf8.hpp"

namespace streamapi {
namespace {

constexpr const char* kBadEscape = "a string has an escape that JSON lacks, or half a character";
// Past this many, an object is left to the Tidier, which finds repeats by hashing.
constexpr std::size_t kMostComparedKeys = 32;

bool starts(const char* at, std::string_view word) {
  return std::string_view(at, word.size()) == word;
}

// Reads a \uXXXX escape.
std::optional<unsigned> code_unit(const char* at) {
  unsigned unit = 0;
  const bool is_whole =
      starts(at, "\\u") && std::from_chars(at + 2, at + 6, unit, 16).ptr == at + 6;
  return is_whole ? std::optional(unit) : std::nullopt;
}

}  // namespace

const char* JsonSyntax::fail(const char* at) {
  if (*at == '\n' || starts(at, "\r\n")) {
    return refuse("the object does not end on its line; it is cut short, or pretty-printed");
  }
  if (starts(at, "NaN") || starts(at, "Infinity") || starts(at, "-Infinity")) {
    return refuse("JSON has no NaN or Infinity; write null");
  }
  return refuse("not valid JSON");
}

const char* JsonSyntax::rest_of_string(const char* at) {
  while (at != nullptr) {
    const Lanes bytes = load(at);
    const unsigned stops = to_bits((bytes < ' ') | (bytes == '"') | (bytes == '\\'));
    at += std::countr_zero(stops | 1u << kLanes);
    if (stops == 0) continue;
    if (*at == '"') return at + 1;
    if (*at == '\\') {
      at = escape(at);
      continue;
    }
    const auto [character, size] = decode_utf8({at, 4});
    if (character == CodePoint::kInvalid) return refuse("not UTF-8; set encoding");
    if (character < ' ') return fail(at);
    is_tidy &= character != 0x85 && character != 0x2028 && character != 0x2029;
    at += size;
  }
  return nullptr;
}

const char* JsonSyntax::escape(const char* at) {
  if (std::string_view("\"\\/bfnrt").find(at[1]) != std::string_view::npos) return at + 2;
  const auto unit = code_unit(at);
  if (!unit || (*unit & 0xFC00) == 0xDC00) return refuse(kBadEscape);
  if ((*unit & 0xFC00) != 0xD800) return at + 6;
  return (code_unit(at + 6).value_or(0) & 0xFC00) == 0xDC00 ? at + 12 : refuse(kBadEscape);
}

const char* JsonSyntax::far_number(const char* start, const char* at, Type& type) {
  if ((*at | 0x20) == 'e') {
    const char* const digits = at + 1 + (at[1] == '+' || at[1] == '-');
    if ((at = digits_end(digits)) == digits) return fail(at);
    type = Type::number;
  }
  return std::isinf(*parse_number({start, at})) ? refuse("a number is too large for a double") : at;
}

const char* JsonSyntax::word_or_container(const char* at, int depth, Type& type) {
  if (*at == '{' || *at == '[') {
    type = Type::nested;
    return depth < kDeepest ? container(at, depth + 1) : refuse("nested deeper than 128");
  }
  type = *at == 'n' ? Type::null : Type::boolean;
  if (starts(at, "null") || starts(at, "true")) return at + 4;
  return starts(at, "false") ? at + 5 : fail(at);
}

const char* JsonSyntax::container(const char* at, int depth) {
  const char closing = *at == '{' ? '}' : ']';
  const std::size_t first_key = keys_.size();
  if (*(at = space(at + 1)) == closing) return at + 1;
  for (Type type;; at = space(at + 1)) {
    if (closing == '}' && (at = key(at, first_key)) == nullptr) return nullptr;
    at = *at == '"' ? rest_of_string(at + 1) : bare_value(at, depth, type);
    if (at == nullptr) return nullptr;
    if (*(at = space(at)) != ',') break;
  }
  keys_.resize(first_key);
  return *at == closing ? at + 1 : fail(at);
}

// Moves past a key and its colon.
const char* JsonSyntax::key(const char* at, std::size_t first_key) {
  const char* end = *at == '"' ? rest_of_string(at + 1) : fail(at);
  if (end == nullptr) return nullptr;
  if (is_tidy) {
    const std::span earlier = std::span(keys_).subspan(first_key);
    is_tidy = earlier.size() < kMostComparedKeys && find<'\\'>(at, end) == end &&
              std::ranges::count(earlier, std::string_view(at, end)) == 0;
    keys_.emplace_back(at, end);
  }
  return *(end = space(end)) == ':' ? space(end + 1) : fail(end);
}

}  // namespace streamapi
