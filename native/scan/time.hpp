#pragma once

#include <optional>
#include <string_view>

namespace streamapi {

// Which comes first in a date such as 01/02/2024.
enum class DateOrder { unknown, day_first, month_first };

// What a number counts. By magnitude, it is seconds below 1e11, then milliseconds below 1e14,
// microseconds below 1e17, and nanoseconds.
enum class TimeUnit { by_magnitude, s, ms, us, ns, yyyymmdd, spreadsheet };

// How one file writes its times.
struct TimeNotation {
  DateOrder order = DateOrder::unknown;
  TimeUnit unit = TimeUnit::by_magnitude;
};

// Epoch seconds from a number, or from a date or time. A time with no zone is UTC.
std::optional<double> parse_time(std::string_view text, TimeNotation notation);

// Whether a time is written as a number, whose meaning depends on a unit.
bool is_numeric_time(std::string_view text);

}  // namespace streamapi
