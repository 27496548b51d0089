// Where a plan's samples sit in one file. A plan counts samples in the dataset's order, and each
// file may hold any of them, in any order.
#pragma once

#include <memory>
#include <mutex>

#include "parsers/vcf/roster.hpp"

namespace streamapi::vcf {

// Sample columns in any order, arranged to be picked up in one walk along a line.
struct SampleSet {
  struct Pick {
    std::uint32_t column, place;
  };

  SampleSet() = default;
  // Throws std::invalid_argument for a column that is given twice.
  explicit SampleSet(const std::vector<std::uint32_t>& columns);

  // The same samples in the same places, by the columns of another roster.
  SampleSet moved(const Roster& from, const Roster& to) const;

  std::size_t size() const { return place_count; }
  bool has_absentees() const { return picks.size() < place_count; }

  std::vector<Pick> picks;  // by column
  std::size_t place_count = 0;
  bool is_in_order = true;
};

struct Seating {
  std::shared_ptr<const Roster> file;
  SampleSet permitted, chosen;
  bool is_whole_cohort = true;
  // The file's samples that the dataset did not have when the plan was made.
  std::optional<Roster> newcomers;
};

// Keeps the last file's seating, since a stream's blocks come file by file.
class Seatings {
 public:
  // Throws std::invalid_argument for a column that the cohort lacks.
  std::shared_ptr<const Seating> in(const std::shared_ptr<const Roster>& file, const Roster& cohort,
                                    const SampleSet& permitted, const SampleSet& chosen) const;

 private:
  mutable std::mutex mutex_;
  mutable std::shared_ptr<const Seating> last_;
};

}  // namespace streamapi::vcf
