#include "scan/time.hpp"

#include <array>
#include <chrono>
#include <cmath>
#include <span>

#include "scan/scalars.hpp"

namespace streamapi {
namespace {

using Names = std::span<const std::string_view>;
constexpr std::array<std::string_view, 12> kMonths = {
    "january", "february", "march",     "april",   "may",      "june",
    "july",    "august",   "september", "october", "november", "december"};
constexpr std::array<std::string_view, 7> kWeekdays = {
    "monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"};

bool take(std::string_view& text, std::string_view any_of) {
  for (const char byte : any_of) {
    if (text.starts_with(byte)) return text.remove_prefix(1), true;
  }
  return false;
}

// Spreadsheets put no-break spaces before AM and PM.
void skip_spaces(std::string_view& text) {
  while (take(text, " ")) {
  }
  for (const std::string_view space : {"\xC2\xA0", "\xE2\x80\xAF"}) {
    if (text.starts_with(space)) text.remove_prefix(space.size());
  }
}

char lower(char byte) { return static_cast<char>(byte | 0x20); }

// `word` is in lower case; the text may be in any.
bool take_word(std::string_view& text, std::string_view word) {
  if (text.size() < word.size()) return false;
  for (std::size_t at = 0; at < word.size(); ++at) {
    if (text[at] != word[at] && (text[at] < 'A' || lower(text[at]) != word[at])) return false;
  }
  text.remove_prefix(word.size());
  return true;
}

// Which of the names, from 1, is there in full or cut to three letters or more; else 0.
int take_name(std::string_view& text, Names names) {
  std::size_t size = 0;
  while (size < text.size() && lower(text[size]) >= 'a' && lower(text[size]) <= 'z') ++size;
  for (std::size_t at = 0; size >= 3 && at < names.size(); ++at) {
    if (size <= names[at].size() && take_word(text, names[at].substr(0, size))) {
      take(text, ".");
      return static_cast<int>(at + 1);
    }
  }
  return 0;
}

struct Number {
  int value = 0;
  int digits = 0;
};

Number take_number(std::string_view& text, int most_digits) {
  Number number;
  for (; number.digits < most_digits && !text.empty() && is_digit(text.front()); ++number.digits) {
    number.value = number.value * 10 + (text.front() - '0');
    text.remove_prefix(1);
  }
  return number;
}

void skip_punctuation(std::string_view& text) {
  take(text, "-/.,");
  skip_spaces(text);
}

void skip_ordinal(std::string_view& text) {
  for (const std::string_view ending : {"st", "nd", "rd", "th"}) {
    if (take_word(text, ending)) return;
  }
}

// Two-digit years run from 1969 to 2068, as in POSIX.
std::optional<double> midnight(Number year, int month, int day) {
  if (year.digits == 2) year.value += year.value < 69 ? 2000 : 1900;
  const auto date = std::chrono::year{year.value} / month / day;
  if ((year.digits != 2 && year.digits != 4) || !date.ok()) return std::nullopt;
  return static_cast<double>(std::chrono::sys_days{date}.time_since_epoch().count()) * 86400;
}

std::optional<double> take_clock(std::string_view& text) {
  auto [hour, hour_digits] = take_number(text, 2);
  // ISO 8601's basic form has no colons.
  const bool has_colons = take(text, ":");
  const Number minute = take_number(text, 2);
  const bool has_seconds = has_colons ? take(text, ":") : !text.empty() && is_digit(text.front());
  const Number second = has_seconds ? take_number(text, 2) : Number{0, 2};
  double fraction = 0;
  if (has_seconds && take(text, ".,")) {
    for (double scale = 0.1; !text.empty() && is_digit(text.front()); scale /= 10) {
      fraction += take_number(text, 1).value * scale;
    }
  }
  skip_spaces(text);
  const bool is_morning = take_word(text, "am") || take_word(text, "a.m.");
  const bool is_afternoon = !is_morning && (take_word(text, "pm") || take_word(text, "p.m."));
  const bool is_half_day = is_morning || is_afternoon;
  if (hour_digits == 0 || hour > (is_half_day ? 12 : 24)) return std::nullopt;
  if (minute.digits != (is_half_day && !has_colons ? 0 : 2) || minute.value > 59) return {};
  if (second.digits != 2 || second.value > 60) return std::nullopt;
  if (is_half_day) hour = hour % 12 + (is_afternoon ? 12 : 0);
  return hour * 3600 + minute.value * 60 + second.value + fraction;
}

// Other zones' names are left alone: CST and IST each stand for several.
std::optional<double> take_zone(std::string_view& text) {
  skip_spaces(text);
  if (take(text, "Zz")) return 0;
  if (!take_word(text, "utc")) take_word(text, "gmt");
  const int sign = text.starts_with('-') ? -1 : 1;
  if (!take(text, "+-")) return 0;
  const Number hours = take_number(text, 2);
  const bool has_colon = take(text, ":");
  const Number minutes = take_number(text, 2);
  if (hours.digits == 0 || hours.value > 23 || minutes.value > 59) return std::nullopt;
  if (minutes.digits != 2 && (has_colon || minutes.digits != 0)) return std::nullopt;
  return sign * (hours.value * 3600 + minutes.value * 60);
}

// Seconds from the date's midnight in UTC.
std::optional<double> take_time_of_day(std::string_view& text) {
  const auto clock = take_clock(text);
  const auto zone = clock ? take_zone(text) : std::nullopt;
  return zone ? std::optional(*clock - *zone) : std::nullopt;
}

// "March 5, 2024", or with the time before the year, as `date` prints it.
std::optional<double> take_after_month(std::string_view& text, int month) {
  skip_punctuation(text);
  const int day = take_number(text, 4).value;
  if (day > 31) return std::nullopt;
  skip_ordinal(text);
  skip_punctuation(text);
  if (text.substr(0, 3).find(':') == std::string_view::npos || text.find(' ') == text.npos) {
    return midnight(take_number(text, 4), month, day);
  }
  const auto time = take_time_of_day(text);
  skip_spaces(text);
  const auto date = midnight(take_number(text, 4), month, day);
  return date && time && text.empty() ? std::optional(*date + *time) : std::nullopt;
}

std::optional<double> take_date(std::string_view& text, DateOrder order) {
  if (take_name(text, kWeekdays)) skip_punctuation(text);
  if (const int month = take_name(text, kMonths)) return take_after_month(text, month);
  const Number first = take_number(text, 4);
  if (first.digits == 4) {
    take(text, "-/.");
    const int name = take_name(text, kMonths);
    const int month = name ? name : take_number(text, 2).value;
    take(text, "-/.");
    return midnight(first, month, take_number(text, 2).value);
  }
  if (first.digits > 2) return std::nullopt;
  skip_ordinal(text);
  skip_punctuation(text);
  if (const int month = take_name(text, kMonths)) {
    skip_punctuation(text);
    return midnight(take_number(text, 4), month, first.value);
  }
  const int second = take_number(text, 2).value;
  if (!take(text, "-/.")) return std::nullopt;
  skip_spaces(text);
  const Number year = take_number(text, 4);
  if (order == DateOrder::unknown) {
    if (first.value <= 12 && second <= 12) return std::nullopt;
    order = first.value > 12 ? DateOrder::day_first : DateOrder::month_first;
  }
  return order == DateOrder::day_first ? midnight(year, second, first.value)
                                       : midnight(year, first.value, second);
}

// 20240305, and perhaps the hour, the minute and the second after it.
std::optional<double> parse_digits_of_date(std::string_view text) {
  // A column of integers with gaps comes out of pandas as floats.
  if (text.ends_with(".0")) text.remove_suffix(2);
  if (text.size() < 8 || text.size() % 2 != 0) return std::nullopt;
  const Number year = take_number(text, 4);
  const int month = take_number(text, 2).value, day = take_number(text, 2).value;
  const int hour = take_number(text, 2).value, minute = take_number(text, 2).value;
  const int second = take_number(text, 2).value;
  const auto date = midnight(year, month, day);
  if (!date || !text.empty() || hour > 24 || minute > 59 || second > 60) return std::nullopt;
  return *date + hour * 3600 + minute * 60 + second;
}

double to_seconds(double number, TimeUnit unit) {
  constexpr double kSpreadsheetDayOfEpoch = 25569;
  switch (unit) {
    case TimeUnit::by_magnitude: {
      const double size = std::abs(number);
      return size < 1e11 ? number : number / (size < 1e14 ? 1e3 : size < 1e17 ? 1e6 : 1e9);
    }
    case TimeUnit::ms:
      return number / 1e3;
    case TimeUnit::us:
      return number / 1e6;
    case TimeUnit::ns:
      return number / 1e9;
    case TimeUnit::spreadsheet:
      // A day's fraction is inexact, and spreadsheets themselves keep only milliseconds.
      return std::round((number - kSpreadsheetDayOfEpoch) * 86400e3) / 1e3;
    default:
      return number;
  }
}

std::string_view without_spaces(std::string_view text) {
  skip_spaces(text);
  while (text.ends_with(' ')) text.remove_suffix(1);
  return text;
}

}  // namespace

bool is_numeric_time(std::string_view text) {
  return split_decimal(without_spaces(text)).has_value();
}

std::optional<double> parse_time(std::string_view text, TimeNotation notation) {
  text = without_spaces(text);
  if (const auto number = parse_number(text)) {
    if (notation.unit == TimeUnit::yyyymmdd) return parse_digits_of_date(text);
    const double seconds = to_seconds(*number, notation.unit);
    return std::isfinite(seconds) ? std::optional(seconds) : std::nullopt;
  }
  const auto date = take_date(text, notation.order);
  if (!date || text.empty()) return date;
  // The colon is that of web servers' logs.
  const std::size_t size_after_date = text.size();
  take(text, "Tt,:_");
  skip_spaces(text);
  if (text.size() == size_after_date) return std::nullopt;
  take_word(text, "at ");
  const auto time = take_time_of_day(text);
  return time && text.empty() ? std::optional(*date + *time) : std::nullopt;
}

}  // namespace streamapi
