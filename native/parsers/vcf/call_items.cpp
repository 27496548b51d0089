#include "parsers/vcf/call_items.hpp"

#include <charconv>

#include "parsers/vcf/alleles.hpp"
#include "parsers/vcf/values.hpp"

namespace streamapi::vcf {
namespace {

enum Zygosity : std::uint8_t { hom_ref, het, hom_alt, missing };
constexpr char kZygosities[][8 + kPadding] = {"hom_ref", "het", "hom_alt", "missing"};
constexpr std::string_view kRoles[] = {"child.", "mother.", "father."};

bool take_prefix(std::string_view& text, std::string_view prefix) {
  const bool is_there = text.starts_with(prefix);
  if (is_there) text.remove_prefix(prefix.size());
  return is_there;
}

std::string_view value_at(std::string_view column, std::size_t place) {
  const char* at = column.data();
  const char* const end = at + column.size();
  for (; place != 0; --place) {
    if ((at = find<':'>(at, end) + 1) > end) return kMissing;
  }
  return {at, find<':'>(at, end)};
}

[[gnu::noinline]] Zygosity zygosity_of(std::string_view genotype) {
  // From VCF 4.4, the first allele too may have its phase before it.
  if (genotype.starts_with('|') || genotype.starts_with('/')) genotype.remove_prefix(1);
  std::int64_t least = INT64_MAX, greatest = -1;
  for_each_allele(genotype, [&](std::string_view text, std::string_view) {
    const std::int64_t allele = parse_integer(text).value_or(-1);
    least = std::min(least, allele);
    greatest = std::max(greatest, allele);
  });
  return least < 0 ? missing : least != greatest ? het : least == 0 ? hom_ref : hom_alt;
}

// The column must start with GT. Nearly all of a cohort's are such as 0|1.
Zygosity leading_zygosity(std::string_view column) {
  if (column.size() == 3 || (column.size() > 3 && column[3] == ':')) {
    const auto one = static_cast<unsigned>(column[0] - '0');
    const auto other = static_cast<unsigned>(column[2] - '0');
    if ((column[1] == '|' || column[1] == '/') && one <= 9 && other <= 9) {
      return one != other ? het : one == 0 ? hom_ref : hom_alt;
    }
  }
  return zygosity_of(value_at(column, 0));
}

}  // namespace

CallField::CallField(std::string_view name) {
  is_of_trios = take_prefix(name, "trios.");
  if (!is_of_trios) take_prefix(name, "calls.");
  is_asked = take_prefix(name, " asked ");
  if (is_asked || take_prefix(name, " permitted ")) {
    std::from_chars(name.data(), name.data() + name.size(), telling, 16);
    return;
  }
  for (std::uint8_t each = 0; is_of_trios && each < std::size(kRoles); ++each) {
    if (!take_prefix(name, kRoles[each])) continue;
    role = each;
    break;
  }
  key = name;
  if (name == "sample") trait = Trait::sample;
  if (name == "zygosity") trait = Trait::zygosity;
  if (is_of_trios && name == "sex") trait = Trait::sex;
  if (is_of_trios && name == "affected") trait = Trait::affected;
}

std::optional<std::size_t> CallItems::enter(const CallField& list) {
  list_ = (list.is_asked ? rules_.asked_list : rules_.permitted_list).get();
  if (list_ == nullptr) return std::nullopt;
  is_of_trios_ = list.is_of_trios;
  if (is_of_trios_ && list_->relatives) list_ = list_->relatives.get();
  std::shared_ptr<const Seating>& seating = seatings_[2u * list.is_asked + is_of_trios_];
  if (!seating) seating = list_->seating_in(parser_.samples);
  calls_.pick(seating->chosen, columns_);
  read_zygosities();

  const auto count =
      static_cast<std::uint32_t>(is_of_trios_ ? list_->trios.size() : columns_.size());
  items_.resize(count);
  std::size_t kept = 0;
  const std::uint64_t telling = list.telling;
  const auto keep_telling = [&](auto bit_of) {
    for (std::uint32_t item = 0; item < count; ++item) {
      items_[kept] = item;
      kept += telling >> bit_of(item) & 1;
    }
  };
  if (is_of_trios_) {
    keep_telling([&](std::uint32_t item) {
      const auto& [child, mother, father] = list_->trios[item];
      return zygosities_[child.place] + 4 * zygosities_[mother.place] +
             16 * zygosities_[father.place];
    });
  } else {
    keep_telling([&](std::uint32_t item) { return zygosities_[item]; });
  }
  return kept;
}

void CallItems::read_zygosities() {
  zygosities_.assign(columns_.size(), missing);
  const CallKey* const key = calls_.find_key("GT");
  if (key == nullptr) return;
  if (key->place == 0) {
    std::ranges::transform(columns_, zygosities_.begin(),
                           [](std::string_view column) { return leading_zygosity(column); });
  } else {
    std::ranges::transform(columns_, zygosities_.begin(), [&](std::string_view column) {
      return zygosity_of(value_at(column, key->place));
    });
  }
}

std::uint32_t CallItems::place_of(const CallField& field) const {
  return is_of_trios_ ? list_->trios[item_][field.role].place : item_;
}

Value CallItems::trait(const CallField& field) const {
  using enum CallField::Trait;
  if (field.trait == sample) return {list_->name_at(place_of(field)), Type::string};
  if (field.trait == zygosity) return {kZygosities[zygosities_[place_of(field)]], Type::string};
  if (!is_of_trios_) return {{}, Type::null};
  const SampleList::Person& person = list_->trios[item_][field.role];
  if (field.trait == affected) return typed_value(person.affected, Type::boolean);
  return {person.sex, person.sex.empty() ? Type::null : Type::string};
}

std::string_view CallItems::text(const CallField& field, const CallKey& key) const {
  return value_at(columns_[place_of(field)], key.place);
}

}  // namespace streamapi::vcf
