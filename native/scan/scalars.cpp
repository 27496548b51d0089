#include "scan/scalars.hpp"

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <limits>

namespace streamapi {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// Whether a decimal that no double can hold is too large rather than too small.
bool is_huge(const Decimal& decimal) {
  double power = 0;
  for (const char byte : decimal.exponent) {
    if (is_digit(byte)) power = power * 10 + (byte - '0');
  }
  if (decimal.exponent.find('-') != std::string_view::npos) power = -power;
  const std::size_t leading = decimal.whole.find_first_not_of('0');
  if (leading != std::string_view::npos) {
    return power + static_cast<double>(decimal.whole.size() - leading) > 0;
  }
  return power > static_cast<double>(decimal.fraction.find_first_not_of(".0"));
}

}  // namespace

std::optional<Decimal> split_decimal(std::string_view text) {
  const char* at = text.data();
  const char* const end = at + text.size();
  const auto take_digits = [&](const char* from) {
    while (at != end && is_digit(*at)) ++at;
    return std::string_view(from, static_cast<std::size_t>(at - from));
  };
  Decimal decimal;
  if (at != end && (*at == '-' || *at == '+')) decimal.negative = *at++ == '-';
  decimal.whole = take_digits(at);
  if (at != end && *at == '.') decimal.fraction = take_digits(at++);
  if (decimal.whole.empty() && decimal.fraction.size() < 2) return std::nullopt;
  if (at != end && (*at == 'e' || *at == 'E')) {
    const char* const mark = at++;
    if (at != end && (*at == '-' || *at == '+')) ++at;
    decimal.exponent = take_digits(mark);
    if (!is_digit(decimal.exponent.back())) return std::nullopt;
  }
  if (at != end) return std::nullopt;
  return decimal;
}

std::optional<double> parse_number(std::string_view text) {
  const auto decimal = split_decimal(text);
  if (!decimal) return std::nullopt;
  double magnitude = 0;
  if (decimal->is_integer() && decimal->whole.size() <= 15) {
    std::int64_t whole = 0;
    for (const char digit : decimal->whole) whole = whole * 10 + (digit - '0');
    magnitude = static_cast<double>(whole);
  } else if (std::from_chars(decimal->whole.data(), text.data() + text.size(), magnitude).ec !=
             std::errc{}) {
    magnitude = is_huge(*decimal) ? kInfinity : 0;
  }
  return decimal->negative ? -magnitude : magnitude;
}

std::optional<double> parse_non_finite(std::string_view text) {
  const bool negative = text.starts_with('-');
  if (negative || text.starts_with('+')) text.remove_prefix(1);
  if (equals_ignoring_case(text, "nan")) return std::numeric_limits<double>::quiet_NaN();
  if (equals_ignoring_case(text, "inf") || equals_ignoring_case(text, "infinity")) {
    return negative ? -kInfinity : kInfinity;
  }
  return std::nullopt;
}

std::optional<bool> parse_boolean(std::string_view text) {
  for (const std::string_view word : {"true", "t", "yes", "y", "1"}) {
    if (equals_ignoring_case(text, word)) return true;
  }
  for (const std::string_view word : {"false", "f", "no", "n", "0"}) {
    if (equals_ignoring_case(text, word)) return false;
  }
  return std::nullopt;
}

bool equals_ignoring_case(std::string_view text, std::string_view lower_case) {
  return std::ranges::equal(text, lower_case, [](char byte, char wanted) {
    return (byte >= 'A' && byte <= 'Z' ? byte - 'A' + 'a' : byte) == wanted;
  });
}

}  // namespace streamapi
