// Arrow's values that are neither text nor nested, and the one text that stands for each.
//
// Rules and sinks see only the text. It loses nothing, so an Arrow stream can have the value back.
// A time's text does not depend on its unit, and sorts as the time does.
#pragma once

#include <optional>
#include <string_view>

#include "encode/value.hpp"
#include "parsers/columnar/abi.hpp"
#include "scan/buffer.hpp"

namespace streamapi::columnar {

struct Scalar {
  enum class Kind : std::uint8_t {
    integer,
    natural,
    floating,
    decimal,
    date,
    time,
    timestamp,
    uuid,
    bytes,  // as base64
  };

  // Gives nothing for a type that is not a scalar.
  static std::optional<Scalar> of(const ArrowSchema& schema);

  // Gives the type of its text. A float that is not finite goes as a string all the same.
  Type type() const;
  static constexpr std::size_t longest_text(std::size_t size) { return 32 + 8 * size; }
  // Writes at most `longest_text` bytes, none of which JSON escapes, and returns their end.
  char* spell(std::string_view value, char* out) const;
  // Appends the value; or nothing, and returns false, where the type cannot hold it.
  bool read(std::string_view text, Buffer& out) const;

  Kind kind;
  std::uint32_t width;    // in bytes; 0 where that varies
  int scale = 0;          // digits after the point, of a decimal or of a count of seconds
  bool is_zoned = false;  // a timestamp that is in UTC
};

template <typename T>
T load_as(const void* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

}  // namespace streamapi::columnar
