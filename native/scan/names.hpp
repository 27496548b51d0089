// Names that a person would read as others, such as a key behind a control character.
#pragma once

#include <string_view>

#include "scan/strings.hpp"

namespace streamapi {

// Whether `name` has spaces at an end or invisible characters, and without them is one of `names`.
// An invisible character may also be where a cut line ends, so whatever precedes one is ignored.
bool is_disguise_of(std::string_view name, const StringSet& names);

// The size of the BOMs and NULs that start a line. Files that were joined with cat have the first,
// and a power cut or logrotate's copytruncate leaves the second.
inline std::size_t size_of_line_marks(std::string_view line) {
  for (std::size_t size = 0;;) {
    if (line.substr(size).starts_with("\xEF\xBB\xBF")) {
      size += 3;
    } else if (line.substr(size).starts_with('\0')) {
      ++size;
    } else {
      return size;
    }
  }
}

}  // namespace streamapi
