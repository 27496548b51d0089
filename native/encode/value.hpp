#pragma once

#include <cstdint>
#include <string_view>

namespace streamapi {

enum class Type : std::uint8_t {
  string,
  integer,
  number,
  boolean,
  json,
  null,
  // JSON that the core has checked and tidied: it has no white space, no repeated key, and
  // nothing at which a reader would split lines.
  nested,
};

// Text as written, with its declared type; the text need not parse as that type.
struct Value {
  std::string_view text;
  Type type;
};

// Only a string can be empty.
inline Value typed_value(std::string_view text, Type type) {
  return {text, text.empty() && type != Type::string ? Type::null : type};
}

}  // namespace streamapi
