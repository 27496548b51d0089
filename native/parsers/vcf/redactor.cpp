#include "parsers/vcf/redactor.hpp"

#include <algorithm>
#include <utility>

#include "parsers/vcf/values.hpp"

namespace streamapi::vcf {
namespace {

// A number of fewer digits is likelier a measure than the name of a sample.
constexpr std::size_t kShortestNumericName = 5;
// It stands for the filters that name somebody, so that a site which failed does not seem to pass.
constexpr std::string_view kRedactedFilter = "redacted";

Spread spread_of(const StringMap<Spread>& spreads, std::string_view key) {
  const auto found = spreads.find(key);
  return found == spreads.end() ? Spread() : found->second;
}

bool is_measure(std::string_view text, Type type) {
  if (type != Type::integer && type != Type::number) return false;
  bool is_each = true;
  split<','>(text, [&](std::string_view part) {
    is_each &= part.find_first_not_of("0123456789+-.eE") == part.npos &&
               (type == Type::number || part.size() < kShortestNumericName);
  });
  return is_each;
}

// Visits the column of each of these samples, and says how many columns on from the last it lies.
void for_each_call(std::string_view columns, const SampleSet& samples, auto visit) {
  const char* at = columns.data();
  const char* const end = at + columns.size();
  std::size_t last_column = 0;
  for (const SampleSet::Pick pick : samples.picks) {
    const std::size_t step = pick.column - std::exchange(last_column, pick.column);
    at = skip_tabs(at, end, step);
    visit(std::string_view(at, find<'\t'>(at, end)), step);
  }
}

}  // namespace

Redactor::Redactor(const VcfParser& parser, const VariantRules& rules, const Seating& seating)
    : parser_(parser),
      rules_(rules),
      consent_(*rules.consent),
      seating_(seating),
      shows_annotations_(std::ranges::any_of(parser.info_spreads, [&](const auto& pair) {
        return pair.second.is_annotation() && consent_.shown_info.contains(pair.first);
      })) {}

const Columns* Redactor::redact(const Columns& columns, std::vector<std::uint64_t>& counts) {
  texts_.clear();
  columns_ = columns;
  if (consent_.least_count != 0 && !choose_alleles(counts)) return nullptr;
  is_trimmed_ = consent_.least_count != 0 && !alleles_.are_all_kept();
  if (is_trimmed_) {
    text_.clear();
    columns_.alt = alleles_.write_alt(text_) ? texts_.keep(text_) : kMissing;
  }
  redact_id();
  redact_filter();
  if (rules_.shows(Member::calls) && !columns_.format.empty()) redact_calls();
  return &columns_;
}

bool Redactor::choose_alleles(std::vector<std::uint64_t>& counts) {
  if (counts.empty()) {
    alleles_.keep_all(columns_);
    return !consent_.withholds_rare;
  }
  alleles_.choose(columns_, counts, consent_.least_count);
  const auto is_rare = [&] { return counts[0] != 0 && counts[0] < consent_.least_count; };
  if (consent_.withholds_rare && (!alleles_.is_any_alt_kept() || is_rare())) return false;
  // Dropped alleles count as REF: a smaller AN would give their number away.
  std::size_t kept = 1;
  for (std::size_t allele = 1; allele < counts.size(); ++allele) {
    if (alleles_.is_kept(allele)) {
      counts[kept++] = counts[allele];
    } else {
      counts[0] += counts[allele];
    }
  }
  counts.resize(kept);
  // Where nobody carries REF, what AC leaves of AN is that number again.
  return !(consent_.withholds_rare && is_rare());
}

void Redactor::redact_id() {
  if (is_trimmed_ && alleles_.drops_a_variant()) {
    columns_.id = kMissing;  // An ID spells an allele or looks one up, and does not say which.
  } else if (names_hidden_sample(columns_.id)) {
    text_.clear();
    split<';'>(columns_.id, [&](std::string_view id) {
      if (!names_hidden_sample(id)) text_.append(text_.empty() ? "" : ";").append(id);
    });
    columns_.id = text_.empty() ? kMissing : texts_.keep(text_);
  }
}

void Redactor::redact_filter() {
  if (columns_.filter == "PASS" || !names_hidden_sample(columns_.filter)) return;
  text_.clear();
  split<';'>(columns_.filter, [&](std::string_view filter) {
    if (!names_hidden_sample(filter)) text_.append(filter).push_back(';');
  });
  columns_.filter = texts_.keep(text_.append(kRedactedFilter));
}

// Where it changes anything, the columns of samples that are not permitted are left empty.
void Redactor::redact_calls() {
  if (!is_trimmed_ && (!consent_.hides_names || columns_.format == "GT")) return;
  if (parser_.sample_count() == 0) return;
  const CallTreatment& treatment = treatment_of_calls();
  if (!is_trimmed_ && !treatment.drops_a_key && !is_anybody_named_in_calls(treatment)) return;
  text_.clear();
  std::size_t tabs_left = parser_.sample_count() - 1;
  for_each_call(columns_.samples, seating_.permitted, [&](std::string_view call, std::size_t step) {
    text_.append(step, '\t');
    tabs_left -= step;
    write_call(call, treatment);
  });
  columns_.samples = texts_.keep(text_.append(tabs_left, '\t'));
  columns_.format = treatment.format;
}

bool Redactor::is_anybody_named_in_calls(const CallTreatment& treatment) const {
  if (!treatment.has_text) return false;
  bool is_named = false;
  for_each_call(columns_.samples, seating_.permitted, [&](std::string_view call, std::size_t) {
    auto part = treatment.parts.begin();
    split<':'>(call, [&](std::string_view value) {
      if (part != treatment.parts.end() && (part++)->is_text)
        is_named |= names_hidden_sample(value);
    });
  });
  return is_named;
}

void Redactor::write_call(std::string_view call, const CallTreatment& treatment) {
  auto next = treatment.parts.begin();
  bool is_empty = true;
  split<':'>(call, [&](std::string_view value) {
    if (next == treatment.parts.end()) return;
    const CallTreatment::Part& part = *next++;
    if (part.is_dropped) return;
    if (!std::exchange(is_empty, false)) text_.push_back(':');
    if (part.is_text && names_hidden_sample(value)) {
      text_.push_back('.');
    } else if (!is_trimmed_) {
      text_.append(value);
    } else if (part.is_genotype) {
      alleles_.write_genotype(value, text_);
    } else if (!alleles_.write_value(value, part.spread, text_)) {
      text_.push_back('.');
    }
  });
  if (is_empty) text_.push_back('.');
}

void Redactor::redact_info(std::vector<InfoEntry>& entries) {
  // Where only a few keys are shown, it is quicker to search those than the whole column.
  may_name_ =
      consent_.shown_info.is_all_but ? names_hidden_sample(columns_.info) : consent_.hides_names;
  if (!may_name_ && !is_trimmed_ && !(consent_.least_count != 0 && shows_annotations_)) return;
  std::size_t kept = 0;
  for (InfoEntry entry : entries) {
    if (redact(entry)) entries[kept++] = entry;
  }
  entries.resize(kept);
}

bool Redactor::redact(InfoEntry& entry) {
  const Treatment& treatment = treatment_of(*entry.key);
  if (!treatment.is_shown) return true;
  if (treatment.names_somebody) return false;
  if (!entry.has_value) return true;
  const Spread& spread = treatment.spread;
  if (is_trimmed_ || (consent_.least_count != 0 && spread.is_annotation())) {
    if (treatment.is_structural && alleles_.drops_the_structure()) return false;
    // REF's share, taken from AN with the others', would leave the dropped alleles'.
    const bool has_share_of_ref =
        spread.kind == Spread::Kind::per_allele || spread.kind == Spread::Kind::per_genotype;
    if (has_share_of_ref && consent_.withholds_rare && alleles_.drops_a_variant()) return false;
    text_.clear();
    if (!alleles_.write_value(entry.text, spread, text_)) return false;
    if (text_ != entry.text) entry.text = texts_.keep(text_);
  }
  return !may_name_ || treatment.is_place || remove_names(entry, treatment);
}

// An open list loses the elements that name somebody. Any other value goes as a whole.
bool Redactor::remove_names(InfoEntry& entry, const Treatment& treatment) {
  const Declaration declaration = entry.key->declaration;
  if (is_measure(entry.text, declaration.type) || !names_hidden_sample(entry.text)) return true;
  const bool is_open =
      treatment.spread.kind == Spread::Kind::unknown || treatment.spread.is_annotation();
  if (!declaration.is_list || !is_open) return false;
  text_.clear();
  split<','>(entry.text, [&](std::string_view part) {
    if (!names_hidden_sample(part)) text_.append(text_.empty() ? "" : ",").append(part);
  });
  entry.text = texts_.keep(text_);
  return !text_.empty() && !names_hidden_sample(text_);  // A name may itself hold a comma.
}

bool Redactor::names_hidden_sample(std::string_view text) const {
  const auto holds_name = [&](std::string_view spelt) {
    return consent_.hides_name_in(spelt, *rules_.cohort) ||
           (seating_.newcomers && seating_.newcomers->is_named_in(spelt));
  };
  if (!consent_.hides_names) return false;
  return holds_name(text) ||
         (text.find('%') != text.npos && holds_name(decode_percent_escapes(text)));
}

const Redactor::Treatment& Redactor::treatment_of(const Key& key) {
  const auto [found, is_new] = treatments_.try_emplace(&key);
  if (is_new) {
    const std::string_view name = key.name;
    const bool is_place = name == "END" || name == "SVLEN" || name == "CHR2";
    found->second = {
        .is_shown = consent_.shown_info.contains(name),
        .is_structural = is_place || name == "SVTYPE" || name == "CIPOS" || name == "CIEND",
        .is_place = is_place,
        .names_somebody = !is_place && names_hidden_sample(name),
        .spread = spread_of(parser_.info_spreads, name)};
  }
  return found->second;
}

const Redactor::CallTreatment& Redactor::treatment_of_calls() {
  const auto [found, is_new] = call_treatments_.try_emplace(columns_.format);
  CallTreatment& treatment = found->second;
  if (!is_new) return treatment;
  text_.clear();
  for_each_name<':'>(columns_.format, [&](std::string_view key) {
    const auto declared = parser_.calls.find(key);
    const bool is_genotype = key == "GT";
    const CallTreatment::Part part{
        .is_genotype = is_genotype,
        .is_text = !is_genotype &&
                   (declared == parser_.calls.end() || declared->second.type == Type::string),
        .is_dropped = !is_genotype && names_hidden_sample(key),
        .spread = spread_of(parser_.call_spreads, key)};
    treatment.parts.push_back(part);
    treatment.has_text |= part.is_text;
    treatment.drops_a_key |= part.is_dropped;
    if (!part.is_dropped) text_.append(text_.empty() ? "" : ":").append(key);
  });
  treatment.format = text_.empty() ? kMissing : formats_.keep(text_);
  return treatment;
}

}  // namespace streamapi::vcf
