#include "parsers/columnar/scalar.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <utility>

#include "encode/json.hpp"
#include "scan/scalars.hpp"

namespace streamapi::columnar {
namespace {

using Kind = Scalar::Kind;
using Limbs = std::array<std::uint32_t, 8>;  // an integer of 256 bits, the lowest first

constexpr std::int64_t kDay = 86400;
constexpr std::int64_t kDaysIn400Years = 146097;
constexpr std::int64_t kDaysFromMarchOfYear0 = 719468;
constexpr std::array<std::int64_t, 10> kTens = {
    1, 10, 100, 1000, 10'000, 100'000, 1'000'000, 10'000'000, 100'000'000, 1'000'000'000};
constexpr std::string_view kUtc = "+00:00";  // "Z" would sort after a fraction's point.
constexpr std::string_view kHex = "0123456789abcdef";
constexpr std::string_view kBase64 =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

bool take(std::string_view& text, std::string_view start) {
  return text.starts_with(start) && (text.remove_prefix(start.size()), true);
}

template <typename Number>
bool take_number(std::string_view& text, Number& number) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  text.remove_prefix(static_cast<std::size_t>(end - text.data()));
  return error == std::errc{};
}

// Metadata is a count, and then keys and values that each follow their size.
bool is_uuid(const ArrowSchema& schema) {
  const char* at = schema.metadata;
  if (at == nullptr) return false;
  const auto next_size = [&] { return load_as<std::uint32_t>(std::exchange(at, at + 4)); };
  const auto next_text = [&] {
    const std::size_t size = next_size();
    return std::string_view(std::exchange(at, at + size), size);
  };
  for (std::uint32_t left = next_size(); left > 0; --left) {
    const std::string_view key = next_text(), value = next_text();
    if (key == "ARROW:extension:name") return value == "arrow.uuid";
  }
  return false;
}

std::int64_t load_signed(std::string_view value) {
  switch (value.size()) {
    case 1:
      return load_as<std::int8_t>(value.data());
    case 2:
      return load_as<std::int16_t>(value.data());
    case 4:
      return load_as<std::int32_t>(value.data());
    default:
      return load_as<std::int64_t>(value.data());
  }
}

// The remainder is never negative.
std::pair<std::int64_t, std::int64_t> divide_down(std::int64_t number, std::int64_t by) {
  const std::int64_t rest = number % by;
  return {number / by - (rest < 0), rest < 0 ? rest + by : rest};
}

char* write(std::string_view text, char* out) { return std::ranges::copy(text, out).out; }
char* write_integer(auto number, char* out) { return std::to_chars(out, out + 20, number).ptr; }

char* write_digits(std::int64_t number, int count, char* out) {
  auto rest = static_cast<std::uint32_t>(number);
  for (int place = count; place-- > 0; rest /= 10) out[place] = static_cast<char>('0' + rest % 10);
  return out + count;
}

template <typename Float>
char* write_float(Float number, char* out) {
  if (!std::isfinite(number)) return write(spell_non_finite(number), out);
  // Most measurements have few digits, and 15 or fewer that read back are the shortest that do.
  if (const double size = std::abs(number); sizeof number == 8 && size < 1e9) {
    const auto millionths = static_cast<std::int64_t>(size * 1e6 + 0.5);
    if (static_cast<double>(millionths) / 1e6 == size) {
      if (std::signbit(number)) *out++ = '-';
      out = write_integer(millionths / kTens[6], out);
      *out++ = '.';
      char* end = write_digits(millionths % kTens[6], 6, out);
      while (end > out + 1 && end[-1] == '0') --end;
      return end;
    }
  }
  char* const end = std::to_chars(out, out + 32, number).ptr;
  const bool looks_whole = std::none_of(out, end, [](char c) { return c == '.' || c == 'e'; });
  return looks_whole ? write(".0", end) : end;
}

float from_half(std::uint16_t bits) {
  const int exponent = bits >> 10 & 31, fraction = bits & 1023;
  const float size = exponent == 31 ? (fraction != 0 ? NAN : INFINITY)
                     : exponent == 0
                         ? std::ldexp(static_cast<float>(fraction), -24)
                         : std::ldexp(static_cast<float>(fraction + 1024), exponent - 25);
  return bits >> 15 ? -size : size;
}

void negate(Limbs& limbs) {
  bool carry = true;
  for (std::uint32_t& limb : limbs) {
    limb = ~limb + carry;
    carry = carry && limb == 0;
  }
}

char* write_decimal(std::string_view value, int scale, char* out) {
  const bool is_negative = static_cast<signed char>(value.back()) < 0;
  Limbs limbs;
  limbs.fill(is_negative ? ~0u : 0u);
  std::memcpy(limbs.data(), value.data(), value.size());
  if (is_negative) negate(limbs), *out++ = '-';
  std::array<char, 81> digits;
  digits.fill('0');
  char* const end = digits.data() + digits.size();
  char* first = end;
  for (std::size_t used = limbs.size();;) {
    while (used > 0 && limbs[used - 1] == 0) --used;
    if (used == 0) break;
    std::int64_t rest = 0;
    for (std::size_t place = used; place-- > 0;) {
      rest = rest << 32 | limbs[place];
      limbs[place] = static_cast<std::uint32_t>(rest / kTens[9]);
      rest %= kTens[9];
    }
    write_digits(rest, 9, first -= 9);
  }
  char* const point = end - scale;
  first = std::min(first, point - 1);
  while (first < point - 1 && *first == '0') ++first;
  out = write({first, point}, out);
  return scale == 0 ? out : write({point, end}, write(".", out));
}

bool read_decimal(std::string_view text, const Scalar& scalar, Buffer& out) {
  const auto decimal = split_decimal(text);
  if (!decimal || !decimal->exponent.empty()) return false;
  const std::string_view fraction = decimal->fraction.substr(!decimal->fraction.empty());
  const auto scale = static_cast<std::size_t>(scalar.scale);
  if (fraction.size() > scale || decimal->whole.size() + scale > 77) return false;
  Limbs limbs{};
  const auto push = [&](char digit) {
    auto carry = static_cast<std::uint64_t>(digit - '0');
    for (std::uint32_t& limb : limbs) {
      limb = static_cast<std::uint32_t>(carry += std::uint64_t{limb} * 10);
      carry >>= 32;
    }
  };
  std::ranges::for_each(decimal->whole, push);
  for (std::size_t at = 0; at < scale; ++at) push(at < fraction.size() ? fraction[at] : '0');
  const std::size_t used = scalar.width / 4;
  if (limbs[used - 1] >> 31 || std::any_of(limbs.begin() + used, limbs.end(), std::identity())) {
    return false;
  }
  if (decimal->negative) negate(limbs);
  out.append({reinterpret_cast<const char*>(limbs.data()), scalar.width});
  return true;
}

// Years are counted from March, so that a leap day is the last. <chrono> stops at the year 32767.
char* write_date(std::int64_t days, char* out) {
  const auto [era, of_era] = divide_down(days + kDaysFromMarchOfYear0, kDaysIn400Years);
  const std::int64_t years = (of_era - of_era / 1460 + of_era / 36524 - of_era / 146096) / 365;
  const std::int64_t of_year = of_era - (365 * years + years / 4 - years / 100);
  const std::int64_t months = (5 * of_year + 2) / 153;
  const std::int64_t year = 400 * era + years + (months >= 10);
  if (year < 0 || year > 9999) *out++ = year < 0 ? '-' : '+';
  const std::int64_t size = std::abs(year);
  out = size > 9999 ? write_integer(size, out) : write_digits(size, 4, out);
  out = write_digits((months + 2) % 12 + 1, 2, write("-", out));
  return write_digits(of_year - (153 * months + 2) / 5 + 1, 2, write("-", out));
}

bool take_date(std::string_view& text, std::int64_t& days) {
  std::int64_t year = 0;
  std::uint8_t month = 0, day = 0;
  take(text, "+");
  if (!(take_number(text, year) && year > -(1LL << 40) && year < 1LL << 40 && take(text, "-") &&
        take_number(text, month) && take(text, "-") && take_number(text, day))) {
    return false;
  }
  const auto [era, years] = divide_down(year - (month <= 2), 400);
  const std::int64_t of_year = (153 * ((month + 9) % 12) + 2) / 5 + day - 1;
  days = era * kDaysIn400Years + 365 * years + years / 4 - years / 100 + of_year -
         kDaysFromMarchOfYear0;
  return true;
}

char* write_clock(std::int64_t seconds, std::int64_t fraction, int scale, char* out) {
  out = write_digits(seconds / 3600, 2, out);
  out = write_digits(seconds / 60 % 60, 2, write(":", out));
  out = write_digits(seconds % 60, 2, write(":", out));
  if (fraction == 0) return out;
  for (; fraction % 1000 == 0; scale -= 3) fraction /= 1000;
  return write_digits(fraction, scale, write(".", out));
}

// Adds the time of day to `days`, and gives the sum in the scalar's unit.
bool read_clock(std::string_view text, std::int64_t days, const Scalar& scalar,
                std::int64_t& ticks) {
  std::uint8_t hour = 0, minute = 0, second = 0;
  std::uint32_t fraction = 0;
  if (!(take_number(text, hour) && take(text, ":") && take_number(text, minute) &&
        take(text, ":") && take_number(text, second))) {
    return false;
  }
  if (take(text, ".")) {
    const std::size_t before = text.size();
    if (!take_number(text, fraction)) return false;
    const auto digits = static_cast<int>(before - text.size());
    if (digits > scalar.scale) return false;
    fraction *= static_cast<std::uint32_t>(kTens[static_cast<std::size_t>(scalar.scale - digits)]);
  }
  const std::int64_t unit = kTens[static_cast<std::size_t>(scalar.scale)];
  // The earliest time of a unit lies within a day whose start is too early for it.
  const bool is_early = days < 0;
  const std::int64_t seconds = hour * 3600 + minute * 60 + second - is_early * kDay;
  return text == (scalar.is_zoned ? kUtc : "") &&
         !__builtin_mul_overflow(days + is_early, kDay * unit, &ticks) &&
         !__builtin_add_overflow(ticks, seconds * unit + fraction, &ticks);
}

char* write_uuid(std::string_view value, char* out) {
  for (std::size_t at = 0; at < value.size(); ++at) {
    if (at == 4 || at == 6 || at == 8 || at == 10) *out++ = '-';
    *out++ = kHex[static_cast<unsigned char>(value[at]) >> 4];
    *out++ = kHex[value[at] & 15];
  }
  return out;
}

char* write_base64(std::string_view value, char* out) {
  for (std::size_t at = 0; at < value.size(); at += 3) {
    const std::size_t count = std::min<std::size_t>(3, value.size() - at);
    std::uint32_t bits = 0;
    for (std::size_t byte = 0; byte < 3; ++byte) {
      bits = bits << 8 | (byte < count ? static_cast<unsigned char>(value[at + byte]) : 0u);
    }
    for (std::size_t digit = 0; digit < 4; ++digit) {
      *out++ = digit <= count ? kBase64[bits >> (18 - 6 * digit) & 63] : '=';
    }
  }
  return out;
}

// Decodes hex or base64, as `digits` says. Anything else is padding or punctuation.
bool read_bits(std::string_view text, std::string_view digits, std::size_t width, Buffer& out) {
  const std::size_t start = out.size();
  const int bits_each = std::countr_zero(digits.size());
  std::size_t bits = 0;
  int count = 0;
  for (const char character : text) {
    const std::size_t digit = digits.find(character);
    if (digit == digits.npos) continue;
    bits = bits << bits_each | digit;
    if ((count += bits_each) >= 8) out.append(static_cast<char>(bits >> (count -= 8)));
  }
  const bool fits = width == 0 || out.size() - start == width;
  if (!fits) out.resize(start);
  return fits;
}

bool append_narrowed(auto number, std::size_t width, Buffer& out) {
  const int spare = 64 - 8 * static_cast<int>(width);
  if (number << spare >> spare != number) return false;
  out.append({reinterpret_cast<const char*>(&number), width});
  return true;
}

template <typename Number>
bool read_number(std::string_view text, std::size_t width, Buffer& out) {
  Number number{};
  if (!take_number(text, number) || !text.empty()) return false;
  if constexpr (std::is_integral_v<Number>) return append_narrowed(number, width, out);
  out.append({reinterpret_cast<const char*>(&number), sizeof number});
  return true;
}

}  // namespace

std::optional<Scalar> Scalar::of(const ArrowSchema& schema) {
  std::string_view format = schema.format;
  const auto place_among = [&](std::string_view letters) { return letters.find(format.front()); };
  if (format.size() == 1) {
    if (const auto at = place_among("csil"); at < 4) return Scalar{Kind::integer, 1u << at};
    if (const auto at = place_among("CSIL"); at < 4) return Scalar{Kind::natural, 1u << at};
    if (const auto at = place_among("efg"); at < 3) return Scalar{Kind::floating, 2u << at};
  }
  if (format == "z" || format == "Z" || format == "vz") return Scalar{Kind::bytes, 0};
  if (format == "tdD") return Scalar{Kind::date, 4};
  if (format == "tdm") return Scalar{Kind::date, 8};
  if (format.starts_with("tD")) return Scalar{Kind::integer, 8};  // a duration
  if (std::uint32_t width = 0; take(format, "w:") && take_number(format, width) && width > 0) {
    return Scalar{width == 16 && is_uuid(schema) ? Kind::uuid : Kind::bytes, width};
  }
  if (take(format, "d:")) {
    std::uint32_t precision = 0, scale = 0, bits = 128;
    const bool is_read = take_number(format, precision) && take(format, ",") &&
                         take_number(format, scale) &&
                         (!take(format, ",") || take_number(format, bits));
    if (!is_read || scale > precision || 16 * precision > 5 * bits) return std::nullopt;
    return Scalar{Kind::decimal, bits / 8, static_cast<int>(scale)};
  }
  const bool is_time = take(format, "tt");
  if (!(is_time || take(format, "ts")) || format.empty() || place_among("smun") > 3) return {};
  const int scale = 3 * static_cast<int>(place_among("smun"));
  return is_time ? Scalar{Kind::time, scale < 6 ? 4u : 8u, scale}
                 : Scalar{Kind::timestamp, 8, scale, format.size() > 2};
}

Type Scalar::type() const {
  if (kind == Kind::integer || kind == Kind::natural) return Type::integer;
  if (kind == Kind::decimal) return scale == 0 ? Type::integer : Type::number;
  return kind == Kind::floating ? Type::number : Type::string;
}

char* Scalar::spell(std::string_view value, char* out) const {
  switch (kind) {
    case Kind::integer:
      return write_integer(load_signed(value), out);
    case Kind::natural: {
      const int spare = 64 - 8 * static_cast<int>(width);
      return write_integer(static_cast<std::uint64_t>(load_signed(value)) << spare >> spare, out);
    }
    case Kind::floating:
      if (width == 8) return write_float(load_as<double>(value.data()), out);
      return write_float(width == 4 ? load_as<float>(value.data())
                                    : from_half(load_as<std::uint16_t>(value.data())),
                         out);
    case Kind::decimal:
      return write_decimal(value, scale, out);
    case Kind::date:
      return write_date(divide_down(load_signed(value), width == 8 ? 1000 * kDay : 1).first, out);
    case Kind::time:
    case Kind::timestamp: {
      const std::int64_t unit = kTens[static_cast<std::size_t>(scale)];
      const auto [seconds, fraction] = divide_down(load_signed(value), unit);
      if (kind == Kind::time)
        return write_clock(std::abs(seconds % kTens[9]), fraction, scale, out);
      const auto [days, of_day] = divide_down(seconds, kDay);
      out = write_clock(of_day, fraction, scale, write("T", write_date(days, out)));
      return is_zoned ? write(kUtc, out) : out;
    }
    case Kind::uuid:
      return write_uuid(value, out);
    default:
      return write_base64(value, out);
  }
}

bool Scalar::read(std::string_view text, Buffer& out) const {
  std::int64_t days = 0, ticks = 0;
  switch (kind) {
    case Kind::integer:
      return read_number<std::int64_t>(text, width, out);
    case Kind::natural:
      return read_number<std::uint64_t>(text, width, out);
    case Kind::floating:
      return width == 8 ? read_number<double>(text, width, out)
                        : width == 4 && read_number<float>(text, width, out);
    case Kind::decimal:
      return read_decimal(text, *this, out);
    case Kind::date:
      return width == 4 && take_date(text, days) && text.empty() && append_narrowed(days, 4, out);
    case Kind::timestamp:
      if (!take_date(text, days) || !take(text, "T")) return false;
      [[fallthrough]];
    case Kind::time:
      return read_clock(text, days, *this, ticks) && append_narrowed(ticks, width, out);
    default:
      return read_bits(text, kind == Kind::uuid ? kHex : kBase64, width, out);
  }
}

}  // namespace streamapi::columnar
