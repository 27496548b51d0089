#include "encode/json.hpp"

#include <algorithm>
#include <cmath>

#include "scan/scalars.hpp"
#include "scan/utf8.hpp"

namespace streamapi {
namespace {

constexpr std::size_t kLongestRun = 4096;

bool is_printable(char byte) { return static_cast<unsigned char>(byte) - 0x20u < 0x60u; }

void write_escape(char32_t character, Buffer& out) {
  switch (character) {
    case '\n':
      return out.append("\\n");
    case '\r':
      return out.append("\\r");
    case '\t':
      return out.append("\\t");
  }
  out.append("\\u");
  for (int shift = 12; shift >= 0; shift -= 4) {
    out.append("0123456789abcdef"[character >> shift & 15]);
  }
}

}  // namespace

bool write_string(std::string_view text, Buffer& out) {
  bool is_valid = true;
  out.append('"');
  while (true) {
    // Quotes are by far the commonest escape, and are not worth leaving this loop for.
    const std::size_t run = std::min(text.size(), kLongestRun);
    char* next = out.reserve(2 * run);
    std::size_t taken = 0;
    for (; taken < run && is_printable(text[taken]); ++taken) {
      const char byte = text[taken];
      if (byte == '"' || byte == '\\') *next++ = '\\';
      *next++ = byte;
    }
    out.set_end(next);
    text.remove_prefix(taken);
    if (taken == kLongestRun) continue;
    if (text.empty()) break;
    const auto [character, size] = decode_utf8(text);
    if (character == CodePoint::kInvalid) {
      out.append("\xEF\xBF\xBD");
      is_valid = false;
    } else if (character < 0x80 || character == 0x85 || character == 0x2028 ||
               character == 0x2029) {
      write_escape(character, out);
    } else {
      out.append(text.substr(0, size));
    }
    text.remove_prefix(size);
  }
  out.append('"');
  return is_valid;
}

bool write_number(std::string_view text, bool integer_only, Buffer& out) {
  const auto decimal = split_decimal(text);
  if (!decimal || (integer_only && !decimal->is_integer())) return false;
  const bool may_overflow = !decimal->exponent.empty() || decimal->whole.size() > 300;
  if (may_overflow && std::isinf(*parse_number(text))) return false;

  std::string_view whole = decimal->whole;
  while (whole.size() > 1 && whole.front() == '0') whole.remove_prefix(1);
  if (whole.data() == text.data() + decimal->negative && !whole.empty() &&
      decimal->fraction.size() != 1) {
    out.append(text);
    return true;
  }
  if (decimal->negative) out.append('-');
  out.append(whole.empty() ? "0" : whole);
  out.append(decimal->fraction.size() == 1 ? ".0" : decimal->fraction);
  out.append(decimal->exponent);
  return true;
}

bool write_value(const Value& value, Buffer& out) {
  if (value.type == Type::null || (value.type != Type::string && value.text.empty())) {
    out.append("null");
    return true;
  }
  if (value.type == Type::nested) {
    out.append(value.text);
    return true;
  }
  if (value.type == Type::integer || value.type == Type::number) {
    if (write_number(value.text, value.type == Type::integer, out)) return true;
  } else if (value.type == Type::boolean) {
    if (const auto truth = parse_boolean(value.text)) {
      out.append(*truth ? "true" : "false");
      return true;
    }
  } else if (value.type == Type::json && write_embedded_json(value.text, out)) {
    return true;
  }
  return write_string(value.text, out);
}

}  // namespace streamapi
