// Checks the values on a line of JSON, as RFC 8259 has them. The line's newline stops every scan.
#pragma once

#include <vector>

#include "encode/json_walk.hpp"
#include "scan/lanes.hpp"

namespace streamapi {

// Each method takes where something starts, and returns where it ends; or null, with `fault` set.
class JsonSyntax {
 public:
  // This counts the record itself, and is well under what clients' parsers accept.
  static constexpr int kDeepest = 128;

  const char* space(const char* at) {
    for (; json::is_space(*at); ++at) is_tidy = false;
    return at;
  }
  // Goes from any character inside a string to just past its closing quote.
  const char* rest_of_string(const char* at);
  // Takes any value but a string. `depth` counts the objects and lists around it.
  const char* bare_value(const char* at, int depth, Type& type) {
    const char* const digits = at + (*at == '-');
    const char* end = digits_end(digits);
    if (end == digits) return word_or_container(at, depth, type);
    if (*digits == '0' && end - digits > 1) return fail(at);
    type = Type::integer;
    if (*end == '.') {
      const char* const fraction = end + 1;
      if ((end = digits_end(fraction)) == fraction) return fail(end);
      type = Type::number;
    }
    return (*end | 0x20) == 'e' || end - at > kSurelyFinite ? far_number(at, end, type) : end;
  }
  // Sets the fault that best explains an unexpected byte.
  const char* fail(const char* at);

  const char* fault = nullptr;  // never quotes the line
  bool is_tidy = true;          // cleared at whatever Type::nested may not hold

 private:
  static constexpr std::ptrdiff_t kSurelyFinite = 300;

  static const char* digits_end(const char* at) {
    for (;; at += kLanes) {
      const Lanes bytes = load(at);
      const unsigned others = to_bits((bytes < '0') | (bytes > '9'));
      if (others != 0) return at + std::countr_zero(others);
    }
  }
  const char* refuse(const char* cause) {
    fault = cause;
    keys_.clear();
    return nullptr;
  }
  const char* word_or_container(const char* at, int depth, Type& type);
  const char* far_number(const char* start, const char* at, Type& type);
  const char* escape(const char* at);
  const char* container(const char* at, int depth);
  const char* key(const char* at, std::size_t first_key);

  std::vector<std::string_view> keys_;  // of the objects that are open
};

}  // namespace streamapi
