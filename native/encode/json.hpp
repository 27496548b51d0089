// JSON that is valid UTF-8 and stays on one line, whatever bytes go in.
#pragma once

#include <charconv>
#include <cmath>
#include <string_view>

#include "encode/value.hpp"
#include "scan/buffer.hpp"

namespace streamapi {

// Bytes that are not UTF-8 become U+FFFD, and the result is then false. U+0085, U+2028 and
// U+2029 are escaped, because some line readers split at them.
bool write_string(std::string_view text, Buffer& out);

// The text must be printable ASCII without a quote or backslash.
inline void write_clean_string(std::string_view text, Buffer& out) {
  out.append('"');
  out.append(text);
  out.append('"');
}

// Keeps the digits, and mends what JSON forbids: +007, .5, 5. Writes nothing and returns false
// for text that is no such number, or that overflows a double.
bool write_number(std::string_view text, bool integer_only, Buffer& out);

// Appends an integer or a finite double in its fewest digits.
void write_shortest(auto number, Buffer& out) {
  constexpr std::size_t kLongest = 32;
  char* const at = out.reserve(kLongest);
  out.set_end(std::to_chars(at, at + kLongest, number).ptr);
}

// Ends a list or object whose elements each end in a comma, and whose opening is written.
inline void close_with(char bracket, Buffer& out) {
  out.set_end(out.end() - (out.end()[-1] == ','));
  out.append(bracket);
}

// JSON has no such numbers, so they go as these strings.
inline std::string_view spell_non_finite(double number) {
  return std::isnan(number) ? "NaN" : number < 0 ? "-Infinity" : "Infinity";
}

// Writes `text` without its white space if it is JSON; else writes nothing and returns false.
bool write_embedded_json(std::string_view text, Buffer& out);

// Writes a value as its type says: null when typed and empty, and a string when it does not parse.
// Returns false if it wrote U+FFFD for bytes that are not UTF-8.
bool write_value(const Value& value, Buffer& out);

}  // namespace streamapi
