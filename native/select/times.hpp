// Reads the times of a block's lines, whatever the plan's rules.
#pragma once

#include "rules/plan.hpp"
#include "select/block.hpp"

namespace streamapi {

// Gives the time and the end of each line that has a time.
std::vector<std::pair<double, std::size_t>> line_times(const Plan& plan, const Block& block);

// Gives the median time of the records before `end`.
std::optional<double> median_time(const Plan& plan, const Block& block, std::size_t end);

}  // namespace streamapi
