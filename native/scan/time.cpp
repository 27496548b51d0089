#include "scan/time.hpp"

#include <chrono>
#include <cmath>

#include "scan/scalars.hpp"

namespace streamapi {
namespace {

bool take(std::string_view& text, std::string_view any_of) {
  if (text.empty() || any_of.find(text.front()) == std::string_view::npos) return false;
  text.remove_prefix(1);
  return true;
}

bool take_digits(std::string_view& text, int count, int& value) {
  for (value = 0; count > 0; --count, text.remove_prefix(1)) {
    if (text.empty() || !is_digit(text.front())) return false;
    value = value * 10 + (text.front() - '0');
  }
  return true;
}

std::optional<double> take_date(std::string_view& text) {
  int year = 0, month = 0, day = 0;
  if (!(take_digits(text, 4, year) && take(text, "-") && take_digits(text, 2, month) &&
        take(text, "-") && take_digits(text, 2, day))) {
    return std::nullopt;
  }
  const auto date = std::chrono::year{year} / month / day;
  if (!date.ok()) return std::nullopt;
  return static_cast<double>(std::chrono::sys_days{date}.time_since_epoch().count()) * 86400;
}

std::optional<double> take_clock(std::string_view& text) {
  int hour = 0, minute = 0, second = 0;
  if (!(take_digits(text, 2, hour) && take(text, ":") && take_digits(text, 2, minute))) return {};
  if (take(text, ":") && !take_digits(text, 2, second)) return {};
  if (hour > 24 || minute > 59 || second > 60) return {};
  double fraction = 0;
  if (take(text, ".,")) {
    int digit = 0;
    for (double scale = 0.1; take_digits(text, 1, digit); scale /= 10) fraction += digit * scale;
  }
  return hour * 3600 + minute * 60 + second + fraction;
}

std::optional<double> take_zone(std::string_view& text) {
  if (text.empty() || take(text, "Zz")) return 0;
  const int sign = text.front() == '-' ? -1 : 1;
  int hours = 0, minutes = 0;
  if (!(take(text, "+-") && take_digits(text, 2, hours))) return std::nullopt;
  if ((take(text, ":") || !text.empty()) && !take_digits(text, 2, minutes)) return std::nullopt;
  return sign * (hours * 3600 + minutes * 60);
}

}  // namespace

std::optional<double> parse_time(std::string_view text, DateOrder) {
  if (const auto seconds = parse_number(text)) {
    return std::isfinite(*seconds) ? seconds : std::nullopt;
  }
  const auto date = take_date(text);
  if (!date || text.empty()) return date;
  const auto clock = take(text, "Tt ") ? take_clock(text) : std::nullopt;
  const auto zone = clock ? take_zone(text) : std::nullopt;
  if (!zone || !text.empty()) return std::nullopt;
  return *date - *zone + *clock;
}

}  // namespace streamapi
