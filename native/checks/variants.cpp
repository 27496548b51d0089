#include "checks/variants.hpp"

#include <algorithm>
#include <charconv>

#include "parsers/vcf/parser.hpp"
#include "scan/lanes.hpp"
#include "scan/scalars.hpp"
#include "scan/utf8.hpp"

namespace streamapi {
namespace {

constexpr auto kNowhere = std::string_view::npos;
// Integers are 32 bits wide, and BCF reserves the eight lowest.
constexpr double kLeastInteger = -2147483640.0, kMostInteger = 2147483647.0;

bool has(std::string_view text, std::string_view bytes) {
  return text.find_first_of(bytes) != kNowhere;
}

bool is_bases(std::string_view text) {
  return !text.empty() && text.find_first_not_of("ACGTNacgtn") == kNowhere;
}

bool is_symbol(std::string_view text) {
  return text.size() > 2 && text.front() == '<' && text.back() == '>' &&
         !has(text.substr(1, text.size() - 2), "<> ");
}

// Bases on one side of a mate's place in brackets, as in G]17:198982], or of a dot.
bool is_breakend(std::string_view text) {
  const std::size_t open = text.find_first_of("[]");
  if (open == kNowhere) {
    return (text.starts_with('.') && is_bases(text.substr(1))) ||
           (text.ends_with('.') && is_bases(text.substr(0, text.size() - 1)));
  }
  const std::size_t close = text.rfind(text[open]);
  const std::string_view mate = text.substr(open, close - open);
  const std::string_view bases = open == 0 ? text.substr(close + 1) : text.substr(0, open);
  const std::size_t colon = mate.rfind(':');
  return (open == 0 || close + 1 == text.size()) && (is_bases(bases) || bases == ".") &&
         colon != kNowhere && colon > 1 && colon + 1 < mate.size() &&
         std::ranges::all_of(mate.substr(colon + 1), is_digit);
}

bool is_key(std::string_view text) {
  const auto is_letter = [](char byte) { return (byte | 0x20) >= 'a' && (byte | 0x20) <= 'z'; };
  return !text.empty() && (is_letter(text[0]) || text[0] == '_') &&
         std::ranges::all_of(text, [&](char byte) {
           return is_letter(byte) || is_digit(byte) || byte == '_' || byte == '.';
         });
}

const char* value_fault(std::string_view text, const KeyRule& rule) {
  if (text == "." || rule.type == 'S') return nullptr;
  if (rule.type == 'C') {
    const bool is_escape = text.size() == 3 && text[0] == '%';
    const bool is_one = !text.empty() && decode_utf8(text).size == text.size();
    return is_one || is_escape ? nullptr : "not one character";
  }
  const auto decimal = split_decimal(text);
  if (rule.type == 'F' && !decimal) return parse_non_finite(text) ? nullptr : "not a number";
  if (rule.type == 'I') {
    if (!decimal || !decimal->is_integer()) return "not an integer";
    const double value = text.size() < 10 ? 0 : *parse_number(text);
    if (value < kLeastInteger || value > kMostInteger) return "outside the range of an Integer";
  }
  const bool is_too_low = rule.is_never_negative && decimal->negative && *parse_number(text) < 0;
  return is_too_low ? "negative" : nullptr;
}

class Checker {
 public:
  Checker(const VariantChecks& checks, Faults& faults) : checks_(checks), faults_(faults) {}

  void check(const vcf::Columns& columns, bool has_samples) {
    if (!is_symbol(columns.chrom) && has(columns.chrom, " ,<>[]")) {
      faults_.add("CHROM", "has a space, comma or bracket");
    }
    check_names("ID", columns.id);
    if (!is_bases(columns.ref)) faults_.add("REF", "not a run of A, C, G, T and N");
    check_alt(columns.alt);
    if (const char* fault = value_fault(columns.qual, {'F', 1, true})) faults_.add("QUAL", fault);
    check_names("FILTER", columns.filter);
    if (std::ranges::count(names_, "0") != 0) faults_.add("FILTER", "0 is reserved");
    check_info(columns.info);
    if (!has_samples) return;
    check_format(columns.format);
    if (!checks_.looks_at_samples) return;
    int sample = 0;
    std::optional<std::string_view> sound;
    split<'\t'>(columns.samples, [&](std::string_view column) {
      // Most samples of a cohort are like the one before.
      if (column != sound && check_sample(column, sample)) sound = column;
      ++sample;
    });
  }

 private:
  std::optional<std::string_view> repeated_name() {
    std::ranges::sort(names_);
    const auto found = std::ranges::adjacent_find(names_);
    return found == names_.end() ? std::nullopt : std::optional(*found);
  }

  void check_names(std::string_view field, std::string_view text) {
    names_.clear();
    split<';'>(text, [&](std::string_view name) { names_.push_back(name); });
    if (has(text, " ")) {
      faults_.add(field, "has a space");
    } else if (std::ranges::count(names_, "") != 0) {
      faults_.add(field, "has an empty name");
    } else if (names_.size() > 1 && std::ranges::count(names_, ".") != 0) {
      faults_.add(field, "has a dot beside a name");
    } else if (repeated_name()) {
      faults_.add(field, "has a name twice");
    }
  }

  void check_alt(std::string_view text) {
    alts_ = 0;
    if (text == ".") return;
    split<','>(text, [&](std::string_view allele) {
      ++alts_;
      if (!(is_bases(allele) || allele == "*" || is_symbol(allele) || is_breakend(allele))) {
        faults_.add("ALT", "allele " + std::to_string(alts_) +
                               " is not bases, *, a <symbol> or a breakend");
      }
    });
  }

  void check_info(std::string_view text) {
    if (text == ".") return;
    names_.clear();
    split<';'>(text, [&](std::string_view entry) {
      const std::size_t equals = entry.find('=');
      const std::string_view key = entry.substr(0, equals);
      if (key.empty() || has(key, " ")) {
        return faults_.add("INFO", "has a key that is empty or has a space");
      }
      names_.push_back(key);
      const auto rule = checks_.looks_at_info ? checks_.info.find(key) : checks_.info.end();
      if (rule == checks_.info.end()) return;
      const std::string_view value = equals == kNowhere ? "" : entry.substr(equals + 1);
      std::string fault;
      if (rule->second.type == 0) {
        if (equals != kNowhere && value != "0" && value != "1") fault = "a flag, but has a value";
      } else {
        fault = equals == kNowhere ? "has no value" : list_fault(value, rule->second, 0);
      }
      if (!fault.empty()) faults_.add("INFO." + std::string(key), fault);
    });
    if (const auto key = repeated_name()) faults_.add("INFO." + std::string(*key), "given twice");
  }

  void check_format(std::string_view text) {
    keys_.clear();
    split<':'>(text, [&](std::string_view key) {
      const auto rule = checks_.calls.find(key);
      const bool is_known = rule != checks_.calls.end();
      if (!is_known && !is_key(key) && text != ".") faults_.add("FORMAT", "has an invalid key");
      if (key == "GT" && !keys_.empty()) faults_.add("FORMAT", "GT is not first");
      keys_.emplace_back(key, is_known ? &rule->second : nullptr);
    });
    names_.clear();
    for (const auto& [key, rule] : keys_) names_.push_back(key);
    if (repeated_name()) faults_.add("FORMAT", "has a key twice");
  }

  bool check_sample(std::string_view column, int sample) {
    std::size_t place = 0, ploidy = 0;
    bool is_sound = true;
    split<':'>(column, [&](std::string_view text) {
      if (place++ >= keys_.size()) return;
      const auto& [key, rule] = keys_[place - 1];
      // From VCF 4.5, a list may be empty.
      const std::string fault = key == "GT"             ? genotype_fault(text, ploidy)
                                : !rule || text.empty() ? ""
                                                        : list_fault(text, *rule, ploidy);
      if (fault.empty()) return;
      faults_.add(key, fault, sample);
      is_sound = false;
    });
    if (place > keys_.size()) faults_.add("", "has more values than FORMAT has keys", sample);
    return is_sound && place <= keys_.size();
  }

  // Leaves `ploidy` at 0 where the genotype does not tell it.
  const char* genotype_fault(std::string_view text, std::size_t& ploidy) const {
    if (text == ".") return "";
    const auto is_phasing = [](char byte) { return byte == '/' || byte == '|'; };
    const char* at = text.data();
    const char* const end = at + text.size();
    // From VCF 4.4, the first allele may have its phasing too.
    if (at != end && is_phasing(*at)) ++at;
    for (std::size_t count = 1;; ++count) {
      std::size_t allele = 0;
      const auto [stop, error] = std::from_chars(at, end, allele);
      if (error == std::errc::invalid_argument && (at == end || *at != '.')) break;
      if (error == std::errc::result_out_of_range || allele > std::max<std::size_t>(alts_, 1)) {
        return "names an allele that the variant lacks";
      }
      at = stop == at ? at + 1 : stop;
      if (at == end) {
        ploidy = count;
        return "";
      }
      if (!is_phasing(*at++)) break;
    }
    return "not a genotype";
  }

  std::string list_fault(std::string_view text, const KeyRule& rule, std::size_t ploidy) const {
    // The specification's own examples take commas between quotes as text.
    const bool is_quoted = rule.type == 'S' && text.starts_with('"') && text.ends_with('"');
    if (text == "." || is_quoted) return "";
    std::size_t count = 0;
    const char* fault = nullptr;
    split<','>(text, [&](std::string_view value) {
      ++count;
      if (fault == nullptr) fault = value_fault(value, rule);
    });
    if (fault != nullptr) return fault;
    const std::optional<double> wanted = wanted_count(rule.count, ploidy);
    if (!wanted || *wanted == static_cast<double>(count)) return "";
    return "has " + std::to_string(count) + (count == 1 ? " value" : " values") + ", not " +
           std::to_string(static_cast<std::uint64_t>(std::min(*wanted, 1e18)));
  }

  // Writers disagree on what a variant with no ALT has for each allele.
  std::optional<double> wanted_count(int count, std::size_t ploidy) const {
    if (count >= 0) return count;
    if (count == KeyRule::kAny || alts_ == 0) return std::nullopt;
    if (count != KeyRule::kPerGenotype) return alts_ + (count == KeyRule::kPerAllele);
    if (ploidy == 0) return std::nullopt;
    double genotypes = 1;
    for (std::size_t copy = 1; copy <= ploidy; ++copy) {
      genotypes = genotypes * static_cast<double>(alts_ + copy) / static_cast<double>(copy);
    }
    return genotypes;
  }

  const VariantChecks& checks_;
  Faults& faults_;
  std::size_t alts_ = 0;
  std::vector<std::string_view> names_;
  std::vector<std::pair<std::string_view, const KeyRule*>> keys_;
};

}  // namespace

std::vector<Fault> check_variants(const VariantChecks& checks, const Block& block) {
  const std::unique_ptr<Rows> made = block.parser->make_rows();
  auto& rows = dynamic_cast<vcf::VcfRows&>(*made);
  Faults faults;
  Checker checker(checks, faults);
  faults.visit(block, checks.longest_line, rows, [&](std::size_t row) {
    const Line& line = rows.lines[row];
    const std::string_view text = block.text().substr(line.begin, line.end - line.begin);
    const bool is_ascii = !has_any(text, [](Lanes bytes) { return bytes < 0; });
    if (!is_ascii && !is_utf8(text)) faults.add("", "not UTF-8");
    checker.check(rows.columns[row], rows.parser.sample_count() != 0);
  });
  return std::move(faults.found);
}

}  // namespace streamapi
