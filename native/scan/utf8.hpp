#pragma once

#include <string_view>

namespace streamapi {

struct CodePoint {
  static constexpr char32_t kInvalid = 0xFFFFFFFF;
  char32_t value;
  std::size_t size;
};

// Decodes the first character of non-empty `text`. An invalid one spans its longest valid prefix,
// as Unicode recommends and Python's errors="replace" does.
inline CodePoint decode_utf8(std::string_view text) {
  const auto first = static_cast<unsigned char>(text[0]);
  if (first < 0x80) return {first, 1};
  if (first < 0xC2 || first > 0xF4) return {CodePoint::kInvalid, 1};
  const std::size_t size = first < 0xE0 ? 2 : first < 0xF0 ? 3 : 4;
  // The second byte's range rules out overlong forms, surrogates and values past U+10FFFF.
  unsigned char lowest = first == 0xE0 ? 0xA0 : first == 0xF0 ? 0x90 : 0x80;
  unsigned char highest = first == 0xED ? 0x9F : first == 0xF4 ? 0x8F : 0xBF;
  char32_t value = first & (0x7F >> size);
  for (std::size_t index = 1; index < size; ++index, lowest = 0x80, highest = 0xBF) {
    const auto byte = index < text.size() ? static_cast<unsigned char>(text[index]) : 0;
    if (byte < lowest || byte > highest) return {CodePoint::kInvalid, index};
    value = value << 6 | (byte & 0x3F);
  }
  return {value, size};
}

bool is_utf8(std::string_view text);

}  // namespace streamapi
