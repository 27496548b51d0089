#include "rules/pedigree.hpp"

#include <algorithm>
#include <bit>
#include <stdexcept>

namespace streamapi {
namespace {

// Names are too short for memchr to repay its call.
std::string_view up_to(char delimiter, std::string_view text) {
  return {text.begin(), std::ranges::find(text, delimiter)};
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

std::uint64_t PedigreeEvaluator::granted_bit(std::string_view source) const {
  if (source.empty()) return 0;
  for (std::uint64_t candidates = granted_by_initial_[static_cast<unsigned char>(source.front())];
       candidates != 0; candidates &= candidates - 1) {
    const int index = std::countr_zero(candidates);
    if (sources_[index] == source) return std::uint64_t{1} << index;
  }
  return 0;
}

std::uint64_t PedigreeEvaluator::permitted_mask(std::string_view pedigree) const {
  for (std::uint64_t mask = 0;;) {
    const std::string_view source = up_to('+', pedigree);
    const std::uint64_t bit = granted_bit(source);
    if (bit == 0) return 0;
    mask |= bit;
    if (source.size() == pedigree.size()) return mask;
    pedigree.remove_prefix(source.size() + 1);
  }
}

bool PedigreeEvaluator::accepts(std::string_view pedigree, std::string_view views) const {
  const std::uint64_t own = permitted_mask(pedigree);
  if (own == 0) return false;
  if (own == granted_) return true;
  while (!views.empty()) {
    const std::string_view view = up_to(' ', views);
    if (view != pedigree && permitted_mask(view) > own) return false;
    views.remove_prefix(std::min(view.size() + 1, views.size()));
  }
  return true;
}

}  // namespace streamapi
