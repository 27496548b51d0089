#include "parsers/vcf/values.hpp"

#include "encode/json.hpp"
#include "scan/scalars.hpp"

namespace streamapi::vcf {

std::optional<std::int64_t> parse_integer(std::string_view text) {
  const bool negative = text.starts_with('-');
  if (negative || text.starts_with('+')) text.remove_prefix(1);
  if (text.empty() || text.size() > 18) return std::nullopt;
  std::int64_t magnitude = 0;
  for (const char byte : text) {
    if (!is_digit(byte)) return std::nullopt;
    magnitude = magnitude * 10 + (byte - '0');
  }
  return negative ? -magnitude : magnitude;
}

std::string decode_percent_escapes(std::string_view text) {
  static constexpr std::pair<std::string_view, char> kEscapes[] = {
      {"%3A", ':'}, {"%3B", ';'},  {"%3D", '='},  {"%25", '%'},
      {"%2C", ','}, {"%0D", '\r'}, {"%0A", '\n'}, {"%09", '\t'}};
  std::string decoded;
  for (std::size_t at; (at = text.find('%')) != std::string_view::npos;) {
    decoded += text.substr(0, at);
    const auto escape = std::ranges::find(kEscapes, text.substr(at, 3),
                                          [](const auto& pair) { return pair.first; });
    const bool is_known = escape != std::end(kEscapes);
    decoded += is_known ? escape->second : '%';
    text.remove_prefix(at + (is_known ? 3 : 1));
  }
  return decoded += text;
}

void JsonValues::any_value(std::string_view text, Declaration declaration) {
  if (declaration.type == Type::boolean) return out_.append("true");
  if (!declaration.is_list || is_missing(text)) return element(text, declaration.type);
  out_.append('[');
  for_each_name<','>(text, [&](std::string_view part) {
    element(part, declaration.type);
    out_.append(',');
  });
  close_with(']', out_);
}

void JsonValues::element(std::string_view text, Type type) {
  if (is_plain_number(text, type)) return value(text, {type});
  if (is_missing(text) || (text.empty() && type != Type::string)) return out_.append("null");
  if (type == Type::integer || type == Type::number) {
    if (write_number(text, type == Type::integer, out_)) return;
    if (const auto odd = type == Type::number ? parse_non_finite(text) : std::nullopt) {
      return write_clean_string(spell_non_finite(*odd), out_);
    }
  }
  string(text, true);
}

void JsonValues::any_string(std::string_view text, bool may_be_escaped) {
  if (!has_any(text, needs_care)) return write_clean_string(text, out_);
  mended_ |=
      !(may_be_escaped && has_percent_escapes_ ? write_string(decode_percent_escapes(text), out_)
                                               : write_string(text, out_));
}

}  // namespace streamapi::vcf
