#include "parsers/vcf/alleles.hpp"

#include <algorithm>

#include "parsers/vcf/values.hpp"

namespace streamapi::vcf {
namespace {

constexpr std::size_t kMostPloidy = 64;

bool is_structural(std::string_view allele) {
  return allele.find_first_of("<[]") != allele.npos && !is_placeholder(allele);
}

std::size_t count_parts(std::string_view text) {
  return static_cast<std::size_t>(std::ranges::count(text, ',')) + 1;
}

// Appends the parts of a list whose places pass.
bool write_parts(std::string_view text, std::string& out, auto is_kept) {
  std::size_t place = 0, written = 0;
  split<','>(text, [&](std::string_view part) {
    if (is_kept(place++)) out.append(written++ ? "," : "").append(part);
  });
  return written != 0;
}

}  // namespace

void Alleles::keep_all(const Columns& columns) {
  pos_ = columns.pos;
  texts_.assign(1, columns.ref);
  for_each_name<','>(columns.alt, [&](std::string_view allele) { texts_.push_back(allele); });
  numbers_.resize(texts_.size());
  for (kept_count_ = 0; kept_count_ < texts_.size(); ++kept_count_) {
    numbers_[kept_count_] = kept_count_;
  }
  drops_a_variant_ = false;
  kept_genotypes_.clear();
}

void Alleles::choose(const Columns& columns, std::span<const std::uint64_t> counts,
                     std::uint64_t least) {
  keep_all(columns);
  kept_count_ = 1;
  for (std::size_t allele = 1; allele < texts_.size(); ++allele) {
    const bool stays = counts[allele] >= least;
    numbers_[allele] = stays ? kept_count_++ : kDropped;
    drops_a_variant_ |= !stays && !is_placeholder(texts_[allele]);
  }
}

bool Alleles::drops_the_structure() const {
  bool is_dropped = false;
  for (std::size_t allele = 1; allele < texts_.size(); ++allele) {
    if (!is_structural(texts_[allele])) continue;
    if (is_kept(allele)) return false;
    is_dropped = true;
  }
  return is_dropped;
}

bool Alleles::write_alt(std::string& out) const {
  for (std::size_t allele = 1; allele < texts_.size(); ++allele) {
    if (is_kept(allele)) out.append(numbers_[allele] > 1 ? "," : "").append(texts_[allele]);
  }
  return is_any_alt_kept();
}

bool Alleles::write_value(std::string_view text, const Spread& spread, std::string& out) {
  using enum Spread::Kind;
  if (spread.is_annotation()) return write_annotations(text, spread, out);
  if (!are_all_kept() && !is_missing(text)) {
    if (spread.kind == per_alt) return write_per_allele(text, 1, out);
    if (spread.kind == per_allele) return write_per_allele(text, 0, out);
    if (spread.kind == per_genotype) return write_per_genotype(text, out);
    const bool is_in_doubt =
        spread.kind == unknown || (spread.kind == one && count_parts(text) > 1);
    if (is_in_doubt && drops_a_variant_) return false;
  }
  out.append(text);
  return true;
}

bool Alleles::write_per_allele(std::string_view text, std::size_t first, std::string& out) const {
  return count_parts(text) == texts_.size() - first &&
         write_parts(text, out, [&](std::size_t place) { return is_kept(first + place); });
}

bool Alleles::write_per_genotype(std::string_view text, std::string& out) {
  const std::size_t count = count_parts(text);
  if (kept_genotypes_.size() != count) mark_genotypes(count);
  return write_parts(text, out, [&](std::size_t place) { return kept_genotypes_[place]; });
}

// The ploidy follows from the count. Dropping alleles leaves the other genotypes in their order.
void Alleles::mark_genotypes(std::size_t count) {
  kept_genotypes_.assign(count, false);
  const std::size_t allele_count = texts_.size();
  std::size_t ploidy = 1, genotype_count = allele_count;
  while (genotype_count < count && ploidy < kMostPloidy) {
    ++ploidy;
    genotype_count = genotype_count * (allele_count + ploidy - 1) / ploidy;
  }
  if (genotype_count != count) return;
  std::vector<std::size_t> genotype(ploidy, 0);  // ascending: 00, 01, 11, 02, 12, 22
  for (std::size_t place = 0; place < count; ++place) {
    kept_genotypes_[place] = std::ranges::all_of(genotype, [&](auto one) { return is_kept(one); });
    std::size_t at = 0;
    while (at + 1 < ploidy && genotype[at] == genotype[at + 1]) genotype[at++] = 0;
    ++genotype[at];
  }
}

void Alleles::write_genotype(std::string_view text, std::string& out) const {
  for_each_allele(text, [&](std::string_view allele, std::string_view separator) {
    const auto number = static_cast<std::size_t>(parse_integer(allele).value_or(-1));
    if (number < numbers_.size() && is_kept(number)) {
      out.append(std::to_string(numbers_[number]));
    } else if (!allele.empty()) {  // From VCF 4.4, a GT may start with a separator.
      out.push_back('.');
    }
    out.append(separator);
  });
}

}  // namespace streamapi::vcf
