// Nearly every number is a short decimal with no exponent. These are read with no loop over their
// digits, since the lengths in a column vary too much to predict.
#pragma once

#include "scan/lanes.hpp"

namespace streamapi {

// Reads none to eight digits.
inline std::uint64_t read_few_digits(const char* text, std::size_t count) {
  std::uint64_t word;
  std::memcpy(&word, text, sizeof word);
  // In two steps, as a shift by 64 is undefined.
  word = word << (32 - 4 * count) << (32 - 4 * count);
  word = (word & 0x0F0F0F0F0F0F0F0F) * (10 << 8 | 1) >> 8;
  word = (word & 0x00FF00FF00FF00FF) * (100 << 16 | 1) >> 16;
  return (word & 0x0000FFFF0000FFFF) * (std::uint64_t{10'000} << 32 | 1) >> 32;
}

inline std::int64_t read_digits(const char* text, std::size_t count) {
  return static_cast<std::int64_t>(count <= 8 ? read_few_digits(text, count)
                                              : read_few_digits(text, count - 8) * 100'000'000 +
                                                    read_few_digits(text + count - 8, 8));
}

inline constexpr std::size_t kMostPlainBytes = 15;  // besides the sign

// A bit for each of the first `size` bytes that is no digit.
inline unsigned non_digits(Lanes bytes, std::size_t size) {
  return ~to_bits((bytes >= '0') & (bytes <= '9')) & ((1u << size) - 1);
}

// These two take padded text. They return false for any other spelling, which may yet be a number.
[[gnu::always_inline]] inline bool read_plain(std::string_view text, std::int64_t& value) {
  const bool negative = *text.data() == '-';
  const char* const digits = text.data() + negative;
  const std::size_t size = text.size() - negative;
  if (size - 1 >= kMostPlainBytes || non_digits(load(digits), size) != 0) return false;
  const std::int64_t magnitude = read_digits(digits, size);
  value = negative ? -magnitude : magnitude;
  return true;
}

[[gnu::always_inline]] inline bool read_plain(std::string_view text, double& value) {
  static constexpr double kPowers[kMostPlainBytes] = {1e0, 1e1, 1e2,  1e3,  1e4,  1e5,  1e6, 1e7,
                                                      1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14};
  const bool negative = *text.data() == '-';
  const char* const digits = text.data() + negative;
  const std::size_t size = text.size() - negative;
  if (size - 1 >= kMostPlainBytes) return false;
  const Lanes bytes = load(digits);
  const unsigned others = non_digits(bytes, size);
  if ((others & (others - 1)) | (others & (~to_bits(bytes == '.') | 1))) return false;
  const auto whole = static_cast<std::size_t>(std::countr_zero(others | 1u << size));
  const std::size_t places = size - whole - (others != 0);
  // Up to 15 digits are exact in a double, so only the division rounds, and to the nearest.
  const double magnitude = (static_cast<double>(read_digits(digits, whole)) * kPowers[places] +
                            static_cast<double>(read_digits(digits + whole + 1, places))) /
                           kPowers[places];
  value = negative ? -magnitude : magnitude;
  return true;
}

}  // namespace streamapi
