#include "parsers/vcf/sites.hpp"

#include <cstring>
#include <stdexcept>

#include "parsers/vcf/rules.hpp"

namespace streamapi::vcf {
namespace {

struct Place {
  std::uint64_t gap, length;
};

// Any name that is not known to lie in the first eight columns is taken to need the rest.
bool is_of_site(const Field& field) {
  const std::string_view member = std::string_view(field.name).substr(0, field.name.find('.'));
  const auto of_site = std::span(kMemberNames).first(static_cast<std::size_t>(Member::info) + 1);
  return std::ranges::count(of_site, member) != 0;
}

bool may_end_by_calls(const Columns& columns) {
  return columns.alt.find('<') != std::string_view::npos &&
         columns.format.find("LEN") != std::string_view::npos;
}

// A malformed line must not pass for an abridged one. Its fault is the same with another byte.
void append_whole(std::string_view line, bool is_malformed, std::string& text) {
  text.append(line);
  const std::size_t last = line.find_last_not_of("\r\n");
  if (is_malformed && last != line.npos && last > 0 && line[last - 1] == '\t' &&
      line[last] == kNoCalls) {
    text[text.size() - line.size() + last] = '?';
  }
}

}  // namespace

bool needs_calls(const Plan& plan, bool sends) {
  const auto* rules = dynamic_cast<const VariantRules*>(plan.kind_rules.get());
  return rules == nullptr || (sends && rules->sends(Member::calls)) || rules->is_subset ||
         rules->recounts || rules->carriers_only ||
         (rules->consent && rules->consent->least_count != 0) ||
         !std::ranges::all_of(plan.fields, is_of_site);
}

Sites abridge(const VcfParser& parser, std::string_view text, std::size_t begin,
              const Locator& locator, std::uint64_t address, std::size_t longest_line) {
  if (parser.sample_count() == 0) throw std::invalid_argument("the file has no calls");
  VcfRows rows(parser);
  rows.parse(text, begin, text.size());
  Sites sites;
  for (std::size_t row = 0, end; begin < text.size(); begin = end) {
    const bool is_blank = row == rows.lines.size() || rows.lines[row].begin != begin;
    end = is_blank ? text.find('\n', begin) + 1 : rows.lines[row].end;
    const std::string_view line = text.substr(begin, end - begin);
    const bool is_malformed = !is_blank && rows.lines[row].fault;
    const bool is_too_long = line.size() - 1 > longest_line;
    if (is_blank || is_malformed || is_too_long || may_end_by_calls(rows.columns[row])) {
      append_whole(line, is_malformed, sites.text);
    } else {
      const std::string_view info = rows.columns[row].info;
      sites.text.append(line.data(), info.data() + info.size()).append({'\t', kNoCalls, '\n'});
    }
    row += !is_blank;
    const std::uint64_t start = locator.address_of(begin);
    const Place place{start - address, locator.address_after(end) - start};
    sites.places.append(reinterpret_cast<const char*>(&place), sizeof place);
    address = start + place.length;
  }
  return sites;
}

void append_sites(const Stretch& stretch, Buffer& text, Locator& locator) {
  const std::size_t base = text.size();
  std::uint64_t address = stretch.address;
  std::size_t begin = 0;
  for (std::size_t at = 0; at + sizeof(Place) <= stretch.places.size(); at += sizeof(Place)) {
    Place place;
    std::memcpy(&place, stretch.places.data() + at, sizeof place);
    const std::size_t newline = stretch.text.find('\n', begin);
    if (newline == std::string_view::npos) throw std::invalid_argument("a place has no line");
    locator.segments.emplace_back(base + begin, address += place.gap);
    locator.segments.emplace_back(base + newline, (address += place.length) - 1);
    begin = newline + 1;
  }
  if (begin != stretch.text.size()) throw std::invalid_argument("a line has no place");
  text.append(stretch.text);
}

}  // namespace streamapi::vcf
