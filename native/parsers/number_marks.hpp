// Numbers as other countries and spreadsheets write them, such as 1.234,5 and 37,000.
#pragma once

#include <optional>
#include <string>

#include "scan/arena.hpp"

namespace streamapi {

struct NumberMarks {
  char decimal = '.';
  std::string thousands;

  bool are_plain() const { return decimal == '.' && thousands.empty(); }
};

// The number with a point and no groups. Nothing where the text is no number with these marks, or
// needs no change.
std::optional<std::string_view> without_marks(std::string_view text, const NumberMarks& marks,
                                              Arena& arena);

}  // namespace streamapi
