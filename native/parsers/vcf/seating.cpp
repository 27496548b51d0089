#include "parsers/vcf/seating.hpp"

#include <algorithm>
#include <stdexcept>

namespace streamapi::vcf {

SampleSet::SampleSet(const std::vector<std::uint32_t>& columns)
    : place_count(columns.size()), is_in_order(std::ranges::is_sorted(columns)) {
  for (const std::uint32_t column : columns) {
    picks.push_back({column, static_cast<std::uint32_t>(picks.size())});
  }
  if (!is_in_order) std::ranges::sort(picks, {}, &Pick::column);
  if (std::ranges::adjacent_find(picks, {}, &Pick::column) != picks.end()) {
    throw std::invalid_argument("a sample is given twice");
  }
}

SampleSet SampleSet::moved(const Roster& from, const Roster& to) const {
  SampleSet result;
  result.place_count = place_count;
  // The smaller side is looked up, so that a file of one patient costs little in a large cohort.
  if (picks.size() < to.size()) {
    for (const auto [column, place] : picks) {
      if (const auto there = to.place_of(from.names()[column])) {
        result.picks.push_back({*there, place});
      }
    }
    std::ranges::sort(result.picks, {}, &Pick::column);
  } else {
    for (std::uint32_t there = 0; there < to.size(); ++there) {
      const auto column = from.place_of(to.names()[there]);
      if (!column) continue;
      const auto pick = std::ranges::lower_bound(picks, *column, {}, &Pick::column);
      if (pick != picks.end() && pick->column == *column) {
        result.picks.push_back({there, pick->place});
      }
    }
  }
  result.is_in_order = std::ranges::is_sorted(result.picks, {}, &Pick::place);
  return result;
}

std::shared_ptr<const Seating> Seatings::in(const std::shared_ptr<const Roster>& file,
                                            const Roster& cohort, const SampleSet& permitted,
                                            const SampleSet& chosen) const {
  const std::lock_guard lock(mutex_);
  if (last_ && last_->file == file) return last_;
  for (const SampleSet* samples : {&permitted, &chosen}) {
    if (!samples->picks.empty() && samples->picks.back().column >= cohort.size()) {
      throw std::invalid_argument("the plan names a sample that the dataset lacks");
    }
  }
  auto seating = std::make_shared<Seating>();
  seating->file = file;
  if (file.get() == &cohort || file->names() == cohort.names()) {
    seating->permitted = permitted;
    seating->chosen = chosen;
    return last_ = seating;
  }
  seating->permitted = permitted.moved(cohort, *file);
  seating->chosen = chosen.moved(cohort, *file);
  std::vector<std::string> newcomers;
  for (const std::string& name : file->names()) {
    if (!cohort.place_of(name)) newcomers.push_back(name);
  }
  seating->is_whole_cohort = file->size() == cohort.size() && newcomers.empty();
  if (!newcomers.empty()) seating->newcomers.emplace(std::move(newcomers));
  return last_ = seating;
}

}  // namespace streamapi::vcf
