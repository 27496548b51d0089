// One member of a record, as the typed walk gives it.
#pragma once

#include <cstdint>
#include <string_view>

#include "scan/separators.hpp"

namespace streamapi {

// A name and a type together, numbered within one block, so that a sink decides once what to do
// with them. A name whose values differ in type has several keys.
using KeyId = std::uint32_t;

struct Cell {
  const char* data;  // followed by kPadding readable bytes
  // With kSpecial as part of the size, one comparison asks for "short and clean".
  std::uint32_t size_and_flag;
  KeyId key;

  // Makes a cell of text that may hold any bytes.
  static Cell special(std::string_view text, KeyId key) {
    return {text.data(), static_cast<std::uint32_t>(text.size()) | kSpecial, key};
  }

  std::string_view text() const { return {data, size_and_flag & ~kSpecial}; }
  bool is_special() const { return size_and_flag & kSpecial; }
};

}  // namespace streamapi
