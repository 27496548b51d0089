// AC, AN and AF, as the permitted samples have them.
#include <numeric>
#include <utility>

#include "parsers/vcf/values.hpp"
#include "parsers/vcf/variant.hpp"

namespace streamapi::vcf {

void Variant::count_alleles() {
  if (std::exchange(has_counts_, true)) return;
  allele_counts_.assign(1, 0);
  for_each_name<','>(columns_->alt, [&](auto) { allele_counts_.push_back(0); });
  if (parser().sample_count() == 0 && !rules_.is_subset) return read_counts();
  const CallKey* key = calls_.find_key("GT");
  if (key == nullptr) return;
  const auto note = [&](std::size_t allele) {
    if (allele < allele_counts_.size()) ++allele_counts_[allele];
  };
  const auto note_digit = [&](char byte) {
    if (byte >= '0' && byte <= '9') note(static_cast<std::size_t>(byte - '0'));
  };
  std::uint64_t plain_references = 0;
  for (const std::string_view genotype : calls_.permitted_texts(*key)) {
    if (genotype.size() != 3 || (genotype[1] != '|' && genotype[1] != '/')) {
      for_each_allele(genotype, [&](std::string_view allele, std::string_view) {
        note(static_cast<std::size_t>(parse_integer(allele).value_or(-1)));
      });
    } else if (genotype[0] == '0' && genotype[2] == '0') {
      plain_references += 2;
    } else {
      note_digit(genotype[0]);
      note_digit(genotype[2]);
    }
  }
  allele_counts_[0] += plain_references;
}

// Reads the line's own AC and AN. Unless they fit the alleles and each other, it leaves no counts.
void Variant::read_counts() {
  const auto text_of = [&](const Key& key) {
    const InfoEntry* const entry = find_raw(key);
    return entry ? entry->text : kMissing;
  };
  std::int64_t left = parse_integer(text_of(total_key_)).value_or(-1);
  std::size_t allele = 1;
  for_each_name<','>(text_of(count_key_), [&](std::string_view text) {
    const std::int64_t count = parse_integer(text).value_or(-1);
    left = count < 0 || left < count ? -1 : left - count;
    if (allele < allele_counts_.size()) allele_counts_[allele] = static_cast<std::uint64_t>(count);
    ++allele;
  });
  allele_counts_[0] = static_cast<std::uint64_t>(left);
  if (left < 0 || allele != allele_counts_.size()) allele_counts_.clear();
}

std::span<const InfoEntry> Variant::recounted() {
  if (std::exchange(has_recounted_, true)) return recounted_;
  count_alleles();
  if (allele_counts_.empty()) return recounted_ = {};
  const std::uint64_t total = std::reduce(allele_counts_.begin(), allele_counts_.end());
  const auto alternatives = std::span(allele_counts_).subspan(1);
  Buffer& text = count_texts_;
  text.resize(0);
  for (const std::uint64_t count : alternatives) {
    write_shortest(count, text);
    text.append(',');
  }
  const std::size_t total_begin = text.size();
  write_shortest(total, text);
  text.append(',');
  const std::size_t shares_begin = text.size();
  for (const std::uint64_t count : alternatives) {
    total == 0 ? text.append('.')
               : write_shortest(static_cast<double>(count) / static_cast<double>(total), text);
    text.append(',');
  }
  const std::size_t bounds[] = {0, total_begin, shares_begin, text.size()};
  recounted_.clear();
  for (std::size_t index = 0; index < count_keys_.size(); ++index) {
    if (const std::size_t size = bounds[index + 1] - bounds[index]) {
      recounted_.push_back(
          {count_keys_[index].get(), text.view().substr(bounds[index], size - 1), true});
    }
  }
  return recounted_;
}

}  // namespace streamapi::vcf
