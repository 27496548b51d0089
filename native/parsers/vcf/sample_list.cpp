#include "parsers/vcf/sample_list.hpp"

#include <stdexcept>

namespace streamapi::vcf {

SampleList::SampleList(std::shared_ptr<const Roster> roster, std::vector<std::uint32_t> own_columns,
                       std::vector<Trio> own_trios)
    : trios(std::move(own_trios)),
      cohort_(std::move(roster)),
      columns_(std::move(own_columns)),
      samples_(columns_) {
  std::vector<Trio> moved = trios;
  std::vector<std::uint32_t> columns;
  std::unordered_map<std::uint32_t, std::uint32_t> places;
  for (Trio& trio : moved) {
    for (Person& person : trio) {
      if (person.place >= columns_.size()) throw std::invalid_argument("a trio lacks a sample");
      const auto [found, is_new] =
          places.try_emplace(person.place, static_cast<std::uint32_t>(columns.size()));
      if (is_new) columns.push_back(columns_[person.place]);
      person.place = found->second;
    }
  }
  if (columns.size() < columns_.size()) {
    relatives = std::make_unique<SampleList>(cohort_, std::move(columns), std::move(moved));
  }
}

}  // namespace streamapi::vcf
