#include "parsers/vcf/rules.hpp"

#include <stdexcept>

namespace streamapi::vcf {

Member member_named(std::string_view name) {
  const auto found = std::ranges::find(kMemberNames, name);
  if (found == kMemberNames.end()) throw std::invalid_argument("a variant has no such field");
  return static_cast<Member>(found - kMemberNames.begin());
}

Regions::Regions(std::vector<Region> regions) {
  std::ranges::sort(regions);
  for (const auto& [contig, first, last] : regions) {
    std::vector<Span>& spans = spans_[contig];
    if (!spans.empty() && first <= spans.back().last) {
      spans.back().last = std::max(spans.back().last, last);
    } else {
      spans.push_back({first, last});
    }
  }
}

std::optional<std::int64_t> Regions::end_needed(std::string_view contig,
                                                std::int64_t position) const {
  const auto found = spans_.find(contig);
  if (found == spans_.end()) return std::nullopt;
  const auto span = std::ranges::lower_bound(found->second, position, {}, &Span::last);
  return span == found->second.end() ? std::nullopt : std::optional(span->first);
}

}  // namespace streamapi::vcf
