// What a grant and a query come to for variants. query/variants.py decides; this only holds it.
#pragma once

#include <algorithm>
#include <array>
#include <tuple>

#include "parsers/vcf/sample_list.hpp"
#include "rules/plan.hpp"

namespace streamapi::vcf {

// The members of a variant in JSON.
enum class Member : std::uint8_t { chrom, pos, end, id, ref, alt, qual, filter, info, calls };
inline constexpr std::array<std::string_view, 10> kMemberNames = {
    "chrom", "pos", "end", "id", "ref", "alt", "qual", "filter", "info", "calls"};

// Throws std::invalid_argument for any other name.
Member member_named(std::string_view name);

// Some INFO or FORMAT keys: those listed, or all but those.
struct KeySet {
  bool is_all_but = false;
  StringSet listed;

  bool contains(std::string_view key) const {
    return listed.contains(key) ? !is_all_but : is_all_but && !is_disguise_of(key, listed);
  }
  bool is_everything() const { return is_all_but && listed.empty(); }
};

// 1-based and inclusive.
using Region = std::tuple<std::string, std::int64_t, std::int64_t>;

class Regions {
 public:
  explicit Regions(std::vector<Region> regions);

  // The least end with which a variant at this position overlaps a region, if any would do.
  std::optional<std::int64_t> end_needed(std::string_view contig, std::int64_t position) const;

 private:
  struct Span {
    std::int64_t first, last;
  };
  StringMap<std::vector<Span>> spans_;  // ascending, and apart
};

// What a grant has taken out of each line. Its streams share one.
struct Consent {
  bool hides_name_in(std::string_view text, const Roster& cohort) const {
    return hides_names && (cohort.is_named_in(text, is_named) || withdrawn->is_named_in(text));
  }

  std::uint64_t least_count = 0;  // of an ALT allele that stays; 0 trims nothing
  bool withholds_rare = false;  // min_count: the whole site goes where it would show a lower count
  bool hides_names = false;
  std::vector<bool> is_named;  // the samples of the cohort whose names may go out
  std::shared_ptr<const Roster> withdrawn;
  KeySet shown_info;
};

// As constructed, it lets nothing out.
struct VariantRules final : KindRules {
  bool shows(Member member) const { return std::ranges::count(shown, member) != 0; }
  bool sends(Member member) const { return std::ranges::count(sent, member) != 0; }

  std::shared_ptr<const Seating> seating_in(const std::shared_ptr<const Roster>& file) const {
    return seatings_.in(file, cohort ? *cohort : *file, permitted, chosen);
  }

  // The dataset's samples, whose columns `permitted` and `chosen` count. If null, each file's own.
  std::shared_ptr<const Roster> cohort;

  // The grant.
  std::vector<Member> shown;
  SampleSet permitted;
  std::shared_ptr<const Consent> consent;  // if not null, neither is `cohort`
  bool is_subset = false;      // it has only the permitted samples, and only files that hold one
  bool recounts = false;       // AC, AN and AF come from the permitted calls
  bool carriers_only = false;  // a permitted sample must carry an ALT allele
  bool hides_lengths = false;  // FORMAT LEN must not show through `end`

  // What goes out: the query's choice from what the grant shows.
  std::vector<Member> sent;
  KeySet info_keys;
  KeySet call_keys;
  SampleSet chosen;

  // What `any`, `all` and `count` go through: in the query's own `where`, and in any other.
  std::shared_ptr<const SampleList> asked_list, permitted_list;

  // A variant must overlap each: the grant's, and the query's.
  std::vector<std::shared_ptr<const Regions>> regions;

 private:
  Seatings seatings_;
};

}  // namespace streamapi::vcf
