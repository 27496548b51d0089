// What a grant and a query come to for variants. query/variants.py decides; this only holds it.
#pragma once

#include <algorithm>
#include <array>
#include <tuple>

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

// Sample columns in any order, arranged to be picked up in one walk along a line.
struct SampleSet {
  struct Pick {
    std::uint32_t column, place;
  };

  SampleSet() = default;
  // Throws std::invalid_argument for a column that is given twice.
  explicit SampleSet(const std::vector<std::uint32_t>& columns);

  std::size_t size() const { return picks.size(); }

  std::vector<Pick> picks;  // by column
  bool is_in_order = true;
};

// As constructed, it lets nothing out.
struct VariantRules final : FormatRules {
  bool shows(Member member) const { return std::ranges::count(shown, member) != 0; }
  bool sends(Member member) const { return std::ranges::count(sent, member) != 0; }

  // The grant.
  std::vector<Member> shown;
  SampleSet permitted;
  bool recounts = false;       // AC, AN and AF come from the permitted calls
  bool carriers_only = false;  // a permitted sample must carry an ALT allele
  bool hides_lengths = false;  // FORMAT LEN must not show through `end`

  // What goes out: the query's choice from what the grant shows.
  std::vector<Member> sent;
  KeySet info_keys;
  KeySet call_keys;
  SampleSet chosen;

  // A variant must overlap each: the grant's, and the query's.
  std::vector<Regions> regions;
};

}  // namespace streamapi::vcf
