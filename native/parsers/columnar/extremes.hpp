// The statistics in a Parquet footer. pyarrow aborts the process where they are corrupt.
#pragma once

#include <optional>
#include <string_view>
#include <utility>
#include <vector>

namespace streamapi::columnar {

// The least and the greatest value, in Parquet's plain encoding.
using Extremes = std::optional<std::pair<std::string_view, std::string_view>>;

// Gives one leaf column's extremes in each row group. Throws std::invalid_argument for a corrupt
// footer.
std::vector<Extremes> extremes_of(std::string_view footer, std::size_t column);

}  // namespace streamapi::columnar
