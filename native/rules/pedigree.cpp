#include "rules/pedigree.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <stdexcept>

namespace streamapi {
namespace {

// Names are too short for a call of memcmp to repay itself. Two loads that overlap cover them.
template <typename Word>
bool same_ends(const char* one, const char* other, std::size_t size) {
  const auto differs_at = [&](std::size_t offset) {
    Word left, right;
    std::memcpy(&left, one + offset, sizeof(Word));
    std::memcpy(&right, other + offset, sizeof(Word));
    return left ^ right;
  };
  return (differs_at(0) | differs_at(size - sizeof(Word))) == 0;
}

bool starts_with(std::string_view text, std::string_view name) {
  const std::size_t size = name.size();
  if (size > text.size()) return false;
  if (size < 4 || size > 16) return text.starts_with(name);
  return size <= 8 ? same_ends<std::uint32_t>(text.data(), name.data(), size)
                   : same_ends<std::uint64_t>(text.data(), name.data(), size);
}

}  // namespace

PedigreeEvaluator::PedigreeEvaluator(std::vector<std::string> sources,
                                     const std::vector<std::string>& granted)
    : sources_(std::move(sources)) {
  if (sources_.size() > 64) throw std::invalid_argument("there can be at most 64 sources");
  for (const std::string& source : sources_) {
    if (source.empty() || source.find_first_of("+ \t\r\n") != std::string::npos) {
      throw std::invalid_argument("source '" + source + "' is empty, or holds a + or white space");
    }
    if (std::ranges::count(sources_, source) > 1) {
      throw std::invalid_argument("source '" + source + "' is listed twice");
    }
  }
  for (const std::string& source : granted) {
    const auto listed = std::ranges::find(sources_, source);
    if (listed == sources_.end()) {
      throw std::invalid_argument("granted source '" + source + "' is not among the sources");
    }
    const std::uint64_t bit = std::uint64_t{1} << (listed - sources_.begin());
    granted_ |= bit;
    granted_by_initial_[static_cast<unsigned char>(source.front())] |= bit;
  }
}

inline std::uint64_t PedigreeEvaluator::take_source(std::string_view& text) const {
  if (text.empty()) return 0;
  for (std::uint64_t candidates = granted_by_initial_[static_cast<unsigned char>(text.front())];
       candidates != 0; candidates &= candidates - 1) {
    const int index = std::countr_zero(candidates);
    const std::size_t size = sources_[index].size();
    if (starts_with(text, sources_[index]) &&
        (size == text.size() || text[size] == '+' || text[size] == ' ')) {
      text.remove_prefix(size);
      return std::uint64_t{1} << index;
    }
  }
  return 0;
}

inline std::uint64_t PedigreeEvaluator::take_view(std::string_view& text) const {
  for (std::uint64_t mask = 0;; text.remove_prefix(1)) {
    const std::uint64_t bit = take_source(text);
    if (bit == 0) return 0;
    mask |= bit;
    if (text.empty() || text.front() != '+') return mask;
  }
}

bool PedigreeEvaluator::accepts(std::string_view pedigree, std::string_view views) const {
  const std::uint64_t own = take_view(pedigree);
  if (own == 0 || !pedigree.empty()) return false;
  if (own == granted_) return true;
  while (take_view(views) <= own) {
    const std::size_t space = views.empty() || views.front() != ' ' ? views.find(' ') : 0;
    if (space == std::string_view::npos) return true;
    views.remove_prefix(space + 1);
  }
  return false;
}

}  // namespace streamapi
