// Which allele each annotation of VEP, SnpEff or bcftools csq is about.
#include <algorithm>

#include "parsers/vcf/alleles.hpp"
#include "parsers/vcf/values.hpp"

namespace streamapi::vcf {
namespace {

std::string_view subfield(std::string_view annotation, std::size_t wanted) {
  for (; wanted != 0; --wanted) {
    const std::size_t bar = annotation.find('|');
    if (bar == annotation.npos) return annotation.substr(annotation.size());
    annotation.remove_prefix(bar + 1);
  }
  return annotation.substr(0, annotation.find('|'));
}

// SnpEff writes an allele as ALT has it. VEP leaves out an indel's first base and, with
// --minimal, all that the allele shares with REF.
enum class Spelling { whole, unanchored, minimal };

std::string_view spell(std::string_view ref, std::string_view alt, Spelling spelling) {
  if (spelling == Spelling::whole || alt.empty() || alt == "*") return alt;
  if (alt.front() == '<') return alt.substr(1, alt.size() - 2);
  if (spelling == Spelling::unanchored) {
    alt.remove_prefix(alt.front() == ref.front());
  } else {
    for (; !ref.empty() && alt.starts_with(ref.front()); alt.remove_prefix(1)) ref.remove_prefix(1);
    for (; !ref.empty() && alt.ends_with(ref.back()); alt.remove_suffix(1)) ref.remove_suffix(1);
  }
  return alt.empty() ? "-" : alt;
}

}  // namespace

// The first spelling that accounts for every annotation, and for as many alleles as any does, is
// the annotator's. Failing that, a name belongs to each allele that can be so spelt.
void Alleles::find_owners_by_name(const Spread& spread) {
  const auto name_in = [&](std::string_view annotation) {
    return subfield(annotation, spread.place);
  };
  std::unordered_map<std::string_view, Owner> named, any, best;
  for (const std::string_view annotation : annotations_) named[name_in(annotation)];
  std::size_t most_alleles = 0;
  for (const Spelling spelling : {Spelling::whole, Spelling::unanchored, Spelling::minimal}) {
    std::unordered_map<std::string_view, Owner> owners;
    std::size_t allele_count = 0;
    for (std::size_t allele = 1; allele < texts_.size(); ++allele) {
      const std::string_view name = spell(texts_[0], texts_[allele], spelling);
      if (!named.contains(name)) continue;
      ++allele_count;
      const Owner owner = is_kept(allele) ? Owner::kept : Owner::dropped;
      for (Owner* known : {&owners[name], &any[name]}) *known = std::max(*known, owner);
    }
    if (owners.size() == named.size() && allele_count > most_alleles) {
      most_alleles = allele_count;
      best = std::move(owners);
    }
  }
  auto& owners = most_alleles != 0 ? best : any;
  for (const std::string_view annotation : annotations_) {
    const std::string_view name = name_in(annotation);
    const bool is_bases = !name.empty() && name.find_first_not_of("ACGTN-") == name.npos;
    owners_.push_back(std::max(owners[name], is_bases ? Owner::stranger : Owner::untold));
  }
}

// A change is such as 100A>T. One that joins several changes with + is of somebody's haplotype.
Alleles::Owner Alleles::owner_of_change(std::string_view change) const {
  if (change.find('+') != change.npos) return Owner::dropped;
  for (const std::string_view lead : {pos_, texts_[0], std::string_view(">")}) {
    if (!change.starts_with(lead)) return Owner::untold;
    change.remove_prefix(lead.size());
  }
  const auto found = std::find(texts_.begin() + 1, texts_.end(), change);
  if (found == texts_.end()) return Owner::stranger;
  return is_kept(static_cast<std::size_t>(found - texts_.begin())) ? Owner::kept : Owner::dropped;
}

bool Alleles::write_annotations(std::string_view text, const Spread& spread, std::string& out) {
  annotations_.clear();
  owners_.clear();
  split<','>(text, [&](std::string_view annotation) { annotations_.push_back(annotation); });
  const auto number_in = [&](std::string_view annotation) {
    const auto number = parse_integer(subfield(annotation, *spread.number_place)).value_or(0);
    return static_cast<std::size_t>(std::max<std::int64_t>(number, 0));
  };
  // A site that was split after it was annotated keeps numbers that no longer fit.
  const bool is_numbered =
      spread.number_place && texts_.size() > 2 && std::ranges::all_of(annotations_, [&](auto one) {
        return number_in(one) != 0 && number_in(one) < texts_.size();
      });
  if (is_numbered) {
    for (const std::string_view annotation : annotations_) {
      owners_.push_back(is_kept(number_in(annotation)) ? Owner::kept : Owner::dropped);
    }
  } else if (spread.kind == Spread::Kind::by_allele_name) {
    find_owners_by_name(spread);
  } else {
    for (const std::string_view annotation : annotations_) {
      owners_.push_back(owner_of_change(subfield(annotation, spread.place)));
    }
  }
  // Such a site also keeps the annotations of its other lines' alleles. But where all are
  // strangers', the line has more likely been normalised since.
  const bool is_intact = !drops_a_variant_ && is_any_alt_kept();
  const bool keeps_strangers = std::ranges::max(owners_) <= Owner::stranger;
  // FORMAT BCSQ points at places in the list, and stays unless a variant is dropped.
  const bool keeps_places = is_intact && spread.kind == Spread::Kind::by_change;
  std::size_t written = 0;
  for (std::size_t at = 0; at < annotations_.size(); ++at) {
    const Owner owner = owners_[at];
    const bool is_harmless = owner == Owner::untold || keeps_strangers;
    if (owner != Owner::kept && !(is_intact && is_harmless)) {
      if (keeps_places) out.append(written++ ? ",." : ".");
      continue;
    }
    const std::string_view annotation = annotations_[at];
    out.append(written++ ? "," : "");
    if (!is_numbered) {
      out.append(annotation);
      continue;
    }
    const std::string_view number = subfield(annotation, *spread.number_place);
    out.append(annotation.begin(), number.begin());
    out.append(std::to_string(numbers_[number_in(annotation)]));
    out.append(number.end(), annotation.end());
  }
  return written != 0;
}

}  // namespace streamapi::vcf
