// The samples that a condition on `calls` goes through, and the trios among them.
#pragma once

#include "parsers/vcf/seating.hpp"

namespace streamapi::vcf {

struct SampleList {
  struct Person {
    std::uint32_t place;        // in `columns`
    std::string sex, affected;  // empty where unknown
  };
  using Trio = std::array<Person, 3>;  // child, mother and father

  // Throws std::invalid_argument for a column that is given twice, or a place that has none.
  SampleList(std::shared_ptr<const Roster> roster, std::vector<std::uint32_t> own_columns,
             std::vector<Trio> own_trios);

  // The samples are its `chosen`.
  std::shared_ptr<const Seating> seating_in(const std::shared_ptr<const Roster>& file) const {
    return seatings_.in(file, *cohort_, {}, samples_);
  }
  std::string_view name_at(std::uint32_t place) const { return cohort_->names()[columns_[place]]; }

  std::vector<Trio> trios;
  // Only the trios' members, so that a few families in a large cohort cost little. Null if all are.
  std::unique_ptr<const SampleList> relatives;

 private:
  std::shared_ptr<const Roster> cohort_;
  std::vector<std::uint32_t> columns_;
  SampleSet samples_;
  Seatings seatings_;
};

}  // namespace streamapi::vcf
