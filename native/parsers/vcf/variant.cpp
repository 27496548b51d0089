#include "parsers/vcf/variant.hpp"

#include <stdexcept>
#include <utility>

#include "parsers/vcf/values.hpp"

namespace streamapi::vcf {
namespace {

// A KeyTable reads 16 bytes of any name.
constexpr char kEnd[kPadding] = "END";
constexpr char kLength[kPadding] = "SVLEN";
constexpr char kType[kPadding] = "SVTYPE";
constexpr char kOtherContig[kPadding] = "CHR2";
constexpr char kCount[kPadding] = "AC";
constexpr char kTotal[kPadding] = "AN";

const VariantRules& rules_of(const Plan& plan) {
  const auto* rules = dynamic_cast<const VariantRules*>(plan.kind_rules.get());
  if (rules == nullptr) throw std::invalid_argument("the plan has no rules for variants");
  return *rules;
}

// <DEL>, <DUP:TANDEM> and their like. An insertion's length is not the reference's.
bool spans_reference(std::string_view allele) {
  if (allele.size() < 5 || allele[0] != '<' || (allele[4] != '>' && allele[4] != ':')) return false;
  const std::string_view kind = allele.substr(1, 3);
  return kind == "DEL" || kind == "DUP" || kind == "INV" || kind == "CNV";
}

// Callers' names for a junction of two places, whose END is the second of them.
bool is_junction(std::string_view kind) { return kind == "TRA" || kind == "BND" || kind == "CTX"; }

bool is_same_contig(std::string_view one, std::string_view other) {
  const auto bare = [](std::string_view name) { return name.substr(name.starts_with("chr") * 3); };
  return bare(one) == bare(other);
}

}  // namespace

Variant::Variant(const VcfRows& rows, const Plan& plan, bool is_original)
    : rows_(rows),
      rules_(rules_of(plan)),
      info_keys_(rows.parser.info, rules_.info_keys),
      end_key_(info_keys_[kEnd]),
      length_key_(info_keys_[kLength]),
      type_key_(info_keys_[kType]),
      other_contig_key_(info_keys_[kOtherContig]),
      count_key_(info_keys_[kCount]),
      total_key_(info_keys_[kTotal]),
      calls_(rows.parser, rules_),
      count_keys_{info_keys_.make("AC"), info_keys_.make("AN"), info_keys_.make("AF")} {
  count_keys_[0]->declaration = {Type::integer, true, true};
  count_keys_[1]->declaration = {Type::integer, false, true};
  count_keys_[2]->declaration = {Type::number, true, true};
  for (const Field& field : plan.fields) {
    const std::string_view name = field.name;
    const std::size_t dot = std::min(name.find('.'), name.size());
    const Member member =
        name.starts_with("trios.") ? Member::calls : member_named(name.substr(0, dot));
    BoundField& bound = fields_.emplace_back(member, field.raw);
    if (dot == name.size()) continue;
    const std::string& padded = key_names_.emplace_back(field.name + std::string(kLanes, '\0'));
    bound.key_name = std::string_view(padded).substr(dot + 1, name.size() - dot - 1);
    if (member == Member::calls) {
      bound.call = CallField(std::string_view(padded).substr(0, name.size()));
      bound.key_name = bound.call.key;
    } else if (member == Member::info) {
      bound.info_key = &info_keys_[bound.key_name];
      const auto part = rows.parser.subfields.find(bound.key_name);
      if (part != rows.parser.subfields.end()) bound.subfield = part->second;
    }
  }
  if (is_original || !rules_.consent) return;
  redactor_.emplace(rows.parser, rules_, calls_.seating());
  if (std::ranges::any_of(plan.fields, &Field::raw)) {
    original_ = std::make_unique<Variant>(rows, plan, true);
  }
}

void Variant::move_to(std::size_t row) {
  columns_ = &rows_.columns[row];
  ++line_number_;
  has_info_ = has_counts_ = has_recounted_ = is_redacted_ = false;
  if (original_) original_->move_to(row);
  calls_.move_to(*columns_);
  if (!made_texts_.empty()) made_texts_.clear();
}

bool Variant::is_in_regions() {
  for (const auto& regions : rules_.regions) {
    const auto needed = regions->end_needed(columns_->chrom, columns_->position);
    if (!needed || (*needed > columns_->position && *needed > end())) return false;
  }
  return true;
}

bool Variant::passes_kind_rules() {
  const Seating& seating = calls_.seating();
  if (rules_.is_subset && seating.permitted.picks.empty() && !seating.is_whole_cohort) return false;
  if (!is_in_regions()) return false;
  if (rules_.carriers_only) {
    count_alleles();
    if (allele_counts_.empty() ||
        std::none_of(allele_counts_.begin() + 1, allele_counts_.end(), std::identity())) {
      return false;
    }
  }
  return !redactor_ || redact();
}

bool Variant::redact() {
  if (rules_.consent->least_count != 0) count_alleles();
  const Columns* const redacted = redactor_->redact(*columns_, allele_counts_);
  if (redacted == nullptr) return false;
  const bool is_trimmed = redacted->alt.data() != columns_->alt.data();
  columns_ = redacted;
  calls_.move_to(*columns_);
  is_redacted_ = true;
  if (has_info_) redact_info();
  // A region must not find the site by the reach of an allele that is gone.
  return !is_trimmed || is_in_regions();
}

void Variant::redact_info() {
  const std::size_t count = raw_info_.size();
  redactor_->redact_info(raw_info_);
  if (raw_info_.size() == count) return;
  ++line_number_;
  for (std::size_t place = 0; place < raw_info_.size(); ++place) {
    Key& key = info_keys_[raw_info_[place].key->name];
    key.line = line_number_;
    key.place = place;
  }
}

// A repeated key keeps its first place and its last value.
std::span<const InfoEntry> Variant::raw_info() {
  if (std::exchange(has_info_, true)) return raw_info_;
  raw_info_.clear();
  const char* const end = columns_->info.data() + columns_->info.size();
  for (const char *at = columns_->info.data(), *stop; at < end; at = stop + 1) {
    stop = find<';'>(at, end);
    const char* const name_end = find<'='>(at, stop);
    const std::string_view name(at, name_end);
    if (at == stop || is_missing({at, stop})) continue;
    Key& key = info_keys_[name];
    const bool has_value = name_end != stop;
    const std::string_view text = has_value ? std::string_view(name_end + 1, stop) : kMissing;
    if (std::exchange(key.line, line_number_) != line_number_) {
      key.place = raw_info_.size();
      raw_info_.emplace_back();
    }
    raw_info_[key.place] = {&key, text, has_value};
  }
  if (is_redacted_) redact_info();
  return raw_info_;
}

const InfoEntry* Variant::find_raw(const Key& key) {
  const std::span<const InfoEntry> entries = raw_info();
  return key.line == line_number_ ? &entries[key.place] : nullptr;
}

std::int64_t Variant::end() {
  const std::int64_t position = columns_->position;
  const std::int64_t last_of_ref = position + std::ssize(columns_->ref) - 1;
  const InfoEntry* const entry = find_raw(end_key_);
  const bool is_symbolic = columns_->alt.find('<') != std::string_view::npos;
  if ((entry == nullptr && !is_symbolic) || joins_another_contig()) return last_of_ref;
  if (const auto given = entry ? parse_integer(entry->text) : std::nullopt) {
    if (*given >= position) return *given;
  }
  return std::max(
      {last_of_ref, position + symbolic_length(), position + reference_block_length() - 1});
}

// A junction that does not say where its other side lies is taken to leave the contig.
bool Variant::joins_another_contig() {
  const std::string_view alt = columns_->alt;
  // A breakend, such as N[14:93000000[.
  if (const std::size_t bracket = alt.find_first_of("[]"); bracket != alt.npos) {
    const std::string_view mate = alt.substr(bracket + 1);
    if (!is_same_contig(mate.substr(0, mate.rfind(':')), columns_->chrom)) return true;
  }
  if (const InfoEntry* other = find_raw(other_contig_key_); other && !is_missing(other->text)) {
    return !is_same_contig(other->text, columns_->chrom);
  }
  const InfoEntry* const type = find_raw(type_key_);
  bool is_unplaced = type && is_junction(type->text) && alt.find_first_of("[]") == alt.npos;
  for_each_name<','>(alt, [&](std::string_view allele) {
    is_unplaced |= allele.starts_with('<') && is_junction(allele.substr(1, 3));
  });
  return is_unplaced;
}

// The greatest LEN of <*>. Under a grant with samples only theirs count, lest it tell of others.
std::int64_t Variant::reference_block_length() {
  bool is_block = false;
  for_each_name<','>(columns_->alt,
                     [&](std::string_view allele) { is_block |= is_placeholder(allele); });
  const CallKey* const key = is_block && !rules_.hides_lengths ? calls_.find_key("LEN") : nullptr;
  if (key == nullptr) return 0;
  std::int64_t longest = 0;
  const auto note = [&](std::string_view text) {
    longest = std::max(longest, parse_integer(text).value_or(0));
  };
  if (rules_.is_subset) {
    std::ranges::for_each(calls_.permitted_texts(*key), note);
    return longest;
  }
  split<'\t'>(columns_->samples, [&](std::string_view call) {
    std::size_t place = 0;
    split<':'>(call, [&](std::string_view text) {
      if (place++ == key->place) note(text);
    });
  });
  return longest;
}

std::int64_t Variant::symbolic_length() {
  const InfoEntry* entry = find_raw(length_key_);
  if (entry == nullptr) return 0;
  std::vector<bool> spans;
  for_each_name<','>(columns_->alt, [&](auto allele) { spans.push_back(spans_reference(allele)); });
  std::vector<std::optional<std::int64_t>> lengths;
  split<','>(entry->text, [&](auto length) { lengths.push_back(parse_integer(length)); });
  // Lengths pair up with alleles where there are as many; otherwise any may be the one meant.
  const bool is_paired = lengths.size() == spans.size();
  if (std::ranges::none_of(spans, std::identity())) return 0;
  std::int64_t longest = 0;
  for (std::size_t index = 0; index < lengths.size(); ++index) {
    if (lengths[index] && (!is_paired || spans[index])) {
      longest = std::max(longest, std::abs(*lengths[index]));
    }
  }
  return longest;
}

bool Variant::is_recounted(std::string_view key) const {
  return rules_.recounts && (key == "AC" || key == "AN" || key == "AF");
}

std::span<const InfoEntry> Variant::info() {
  if (rules_.info_keys.is_everything() && !rules_.recounts) return raw_info();
  sent_info_.clear();
  for (const InfoEntry& entry : rules_.recounts ? recounted() : std::span<const InfoEntry>()) {
    if (entry.key->is_sent) sent_info_.push_back(entry);
  }
  for (const InfoEntry& entry : raw_info()) {
    if (entry.key->is_sent && !is_recounted(entry.key->name)) sent_info_.push_back(entry);
  }
  return sent_info_;
}

}  // namespace streamapi::vcf
