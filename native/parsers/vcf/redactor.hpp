// Takes out of a line what would tell of people whom the grant hides: the alleles that only they
// carry, and their names. Every query and sink then reads what is left, as if the file said so.
#pragma once

#include "parsers/vcf/alleles.hpp"
#include "parsers/vcf/entries.hpp"
#include "scan/arena.hpp"

namespace streamapi::vcf {

class Redactor {
 public:
  Redactor(const VcfParser& parser, const VariantRules& rules, const Seating& seating);

  // Turns to a line, and gives its columns, all redacted but INFO; or null where the site is
  // withheld. `counts` has one for each allele, or none where they are not known, and is left with
  // those of the alleles that go out. Texts last until the next call.
  const Columns* redact(const Columns& columns, std::vector<std::uint64_t>& counts);
  // Redacts the INFO of the present line. An entry that the grant hides is left as it is.
  void redact_info(std::vector<InfoEntry>& entries);

 private:
  struct Treatment {
    bool is_shown, is_structural, is_place, names_somebody;
    Spread spread;
  };
  // What to do with the calls under one FORMAT column.
  struct CallTreatment {
    struct Part {
      bool is_genotype, is_text, is_dropped;
      Spread spread;
    };
    std::vector<Part> parts;
    std::string_view format;  // without the keys that name somebody
    bool has_text = false, drops_a_key = false;
  };

  bool choose_alleles(std::vector<std::uint64_t>& counts);
  void redact_id();
  void redact_filter();
  void redact_calls();
  bool is_anybody_named_in_calls(const CallTreatment& treatment) const;
  void write_call(std::string_view call, const CallTreatment& treatment);
  bool redact(InfoEntry& entry);
  bool remove_names(InfoEntry& entry, const Treatment& treatment);
  bool names_hidden_sample(std::string_view text) const;
  const Treatment& treatment_of(const Key& key);
  const CallTreatment& treatment_of_calls();

  const VcfParser& parser_;
  const VariantRules& rules_;
  const Consent& consent_;
  const Seating& seating_;
  const bool shows_annotations_;

  Columns columns_{};
  Alleles alleles_;
  bool is_trimmed_ = false, may_name_ = false;
  std::unordered_map<const Key*, Treatment> treatments_;
  std::unordered_map<std::string_view, CallTreatment> call_treatments_;
  std::string text_;
  Arena texts_;
  Arena formats_;  // They outlast the line, since `Calls` remembers the last.
};

}  // namespace streamapi::vcf
