#include "select/times.hpp"

#include <algorithm>

#include "select/stage.hpp"

namespace streamapi {

std::vector<std::pair<double, std::size_t>> line_times(const Plan& plan, const Block& block) {
  const std::unique_ptr<Rows> rows = block.parser->make_rows();
  rows->parse(block.text(), block.begin, block.end);
  const std::unique_ptr<Record> record = rows->bind(plan);
  Candidate candidate(plan, block, *record);
  std::vector<std::pair<double, std::size_t>> times;
  for (std::size_t row = 0; row < rows->lines.size(); ++row) {
    const Line& line = rows->lines[row];
    if (line.fault || line.doubt || line.is_longer_than(plan.longest_line)) continue;
    candidate.move_to(row, line);
    if (const auto time = candidate.time()) times.emplace_back(*time, line.end);
  }
  return times;
}

std::optional<double> median_time(const Plan& plan, const Block& block, std::size_t end) {
  auto times = line_times(plan, block.slice(block.begin, std::clamp(end, block.begin, block.end)));
  if (times.empty()) return std::nullopt;
  const auto middle = times.begin() + static_cast<std::ptrdiff_t>((times.size() - 1) / 2);
  std::ranges::nth_element(times, middle);
  return middle->first;
}

}  // namespace streamapi
