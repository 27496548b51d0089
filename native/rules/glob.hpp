#pragma once

#include <string_view>

namespace streamapi {

// A case-sensitive match of all of `text`, by characters: *, ?, [abc], [a-z] and [!abc].
bool glob_matches(std::string_view pattern, std::string_view text);

}  // namespace streamapi
