// The alleles of one line, of which some may be dropped, and what that leaves of each value.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "parsers/vcf/parser.hpp"

namespace streamapi::vcf {

// Visits each allele of a GT, as written.
void for_each_allele(std::string_view genotype, auto visit) {
  for (std::size_t begin = 0, at = 0; at <= genotype.size(); ++at) {
    if (at < genotype.size() && genotype[at] != '/' && genotype[at] != '|') continue;
    visit(genotype.substr(begin, at - begin), genotype.substr(at, 1));
    begin = at + 1;
  }
}

class Alleles {
 public:
  // `counts` has REF's first. An ALT allele stays if its count is at least `least`.
  void choose(const Columns& columns, std::span<const std::uint64_t> counts, std::uint64_t least);
  void keep_all(const Columns& columns);

  bool are_all_kept() const { return kept_count_ == texts_.size(); }
  bool is_any_alt_kept() const { return kept_count_ > 1; }
  bool is_kept(std::size_t allele) const { return numbers_[allele] != kDropped; }
  // Whether a dropped allele is somebody's, unlike <*>.
  bool drops_a_variant() const { return drops_a_variant_; }
  // Whether END and its like described only what was dropped.
  bool drops_the_structure() const;

  // Each appends what is left of a value, and returns false if that is nothing. It is nothing too
  // where the parts that belong to dropped alleles cannot be told from the rest.
  bool write_alt(std::string& out) const;
  bool write_value(std::string_view text, const Spread& spread, std::string& out);
  void write_genotype(std::string_view text, std::string& out) const;

 private:
  static constexpr std::size_t kDropped = ~std::size_t{0};
  // Whose an annotation is. A stranger is an allele that the line does not have.
  enum class Owner : std::uint8_t { untold, stranger, kept, dropped };

  bool write_per_allele(std::string_view text, std::size_t first, std::string& out) const;
  bool write_per_genotype(std::string_view text, std::string& out);
  bool write_annotations(std::string_view text, const Spread& spread, std::string& out);
  void find_owners_by_name(const Spread& spread);
  Owner owner_of_change(std::string_view change) const;
  void mark_genotypes(std::size_t count);

  std::string_view pos_;
  std::vector<std::string_view> texts_;  // REF first
  std::vector<std::size_t> numbers_;     // as they go out
  std::size_t kept_count_ = 0;
  bool drops_a_variant_ = false;

  std::vector<bool> kept_genotypes_;  // for the last ploidy met
  std::vector<std::string_view> annotations_;
  std::vector<Owner> owners_;
};

}  // namespace streamapi::vcf
