#pragma once

#include <cstdio>
#include <cstdlib>
#include <string>
#include <string_view>

namespace streamapi::bench {

// Ends the program at once, from any thread, unless the claim holds.
inline void require(bool holds, std::string_view claim, std::string_view detail = {}) {
  if (holds) return;
  std::fprintf(stderr, "failed: %s %.200s\n", std::string(claim).c_str(),
               std::string(detail).c_str());
  std::_Exit(1);
}

}  // namespace streamapi::bench
