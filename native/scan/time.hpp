#pragma once

#include <optional>
#include <string_view>

namespace streamapi {

// Which comes first in a date such as 01/02/2024.
enum class DateOrder { unknown, day_first, month_first };

// Epoch seconds from a number, or from an ISO 8601 date or time. A time with no zone is UTC.
std::optional<double> parse_time(std::string_view text, DateOrder order);

}  // namespace streamapi
