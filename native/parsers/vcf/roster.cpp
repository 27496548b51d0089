#include "parsers/vcf/roster.hpp"

#include <algorithm>

#include "scan/scalars.hpp"

namespace streamapi::vcf {
namespace {

constexpr std::size_t kShortestDistinctive = 5;

bool is_alphanumeric(char byte) {
  return is_digit(byte) || ((byte | 0x20) >= 'a' && (byte | 0x20) <= 'z');
}

// These stand alone in most lines.
bool is_base_or_digit(std::string_view name) {
  return name.size() == 1 && (is_digit(name[0]) || name.find_first_of("ACGTN") == 0);
}

bool stands_apart(std::string_view text, std::size_t begin, std::size_t end) {
  const std::string_view name = text.substr(begin, end - begin);
  const char before = begin == 0 ? ' ' : text[begin - 1];
  const char after = end == text.size() ? ' ' : text[end];
  if (name.size() < kShortestDistinctive || std::ranges::all_of(name, is_digit)) {
    return !is_alphanumeric(before) && !is_alphanumeric(after) && !is_base_or_digit(name);
  }
  return !(is_digit(name.back()) && is_digit(after));  // Patient10 is not Patient1.
}

}  // namespace

Roster::Roster(std::vector<std::string> names) : names_(std::move(names)) {
  places_.reserve(names_.size());
  for (std::uint32_t place = 0; place < names_.size(); ++place) {
    const std::string& name = names_[place];
    places_.emplace(name, place);
    if (name.empty()) continue;
    is_initial_[static_cast<unsigned char>(name[0])] = true;
    const auto at = std::ranges::lower_bound(lengths_, name.size());
    if (at == lengths_.end() || *at != name.size()) lengths_.insert(at, name.size());
  }
}

std::optional<std::uint32_t> Roster::place_of(std::string_view name) const {
  const auto found = places_.find(name);
  return found == places_.end() ? std::nullopt : std::optional(found->second);
}

bool Roster::is_named_in(std::string_view text, const std::vector<bool>& excepted) const {
  for (std::size_t begin = 0; begin < text.size(); ++begin) {
    if (!is_initial_[static_cast<unsigned char>(text[begin])]) continue;
    for (const std::size_t length : lengths_) {
      if (length > text.size() - begin) break;
      if (!stands_apart(text, begin, begin + length)) continue;
      const auto place = place_of(text.substr(begin, length));
      if (place && !(*place < excepted.size() && excepted[*place])) return true;
    }
  }
  return false;
}

}  // namespace streamapi::vcf
