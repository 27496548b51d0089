// Numbers and booleans as data files spell them.
#pragma once

#include <optional>
#include <string_view>

namespace streamapi {

inline bool is_digit(char byte) { return byte >= '0' && byte <= '9'; }

// The parts of [+-]digits[.digits][e[+-]digits], where either run of digits may be empty.
struct Decimal {
  bool negative = false;
  std::string_view whole;
  std::string_view fraction;  // with its point
  std::string_view exponent;  // with its e

  bool is_integer() const { return fraction.empty() && exponent.empty(); }
};

std::optional<Decimal> split_decimal(std::string_view text);

// The nearest double to a decimal. One too large for a double is infinite.
std::optional<double> parse_number(std::string_view text);

// nan, inf or infinity, in any case and with any sign.
std::optional<double> parse_non_finite(std::string_view text);

// true, t, yes, y, 1 and their opposites, in any case.
std::optional<bool> parse_boolean(std::string_view text);

bool equals_ignoring_case(std::string_view text, std::string_view lower_case);

}  // namespace streamapi
