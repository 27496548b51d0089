#include "formats/vcf/sample_list.hpp"

#include <stdexcept>

namespace streamapi::vcf {

SampleList::SampleList(std::shared_ptr<const Roster> roster, std::vector<std::uint32_t> own_columns,
                       std::vector<Trio> own_trios)
    : trios(std::move(own_trios)),
      cohort_(std::move(roster)),
      columns_(std::move(own_columns)),
      samples_(columns_) {
  for (const Trio& trio : trios) {
    for (const Person& person : trio) {
      if (person.place >= columns_.size()) throw std::invalid_argument("a trio lacks a sample");
    }
  }
}

}  // namespace streamapi::vcf
