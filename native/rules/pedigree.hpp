// Which of a flight's views a user gets.
//
// A view is a set of sources, held as a bit mask with the most valuable source highest. So a view
// is permitted when it lies inside the grant's mask, and the better of two is the larger number.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace streamapi {

class PedigreeEvaluator {
 public:
  // `sources` come least valuable first.
  PedigreeEvaluator(std::vector<std::string> sources, const std::vector<std::string>& granted);

  // Whether the view `pedigree` is permitted, and no permitted one of `views` is better.
  bool accepts(std::string_view pedigree, std::string_view views) const;

 private:
  // Each moves past the granted sources that `text` starts with, and gives their mask; or 0 where
  // it meets any other.
  std::uint64_t take_view(std::string_view& text) const;
  std::uint64_t take_source(std::string_view& text) const;

  std::vector<std::string> sources_;
  std::uint64_t granted_ = 0;
  std::array<std::uint64_t, 256> granted_by_initial_{};
};

}  // namespace streamapi
