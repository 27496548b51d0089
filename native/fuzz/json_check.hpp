// A strict JSON reader that shares no code with the writer that it judges.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

namespace streamapi::fuzz {

// The keys, as written, of a JSON object in UTF-8 with no white space between its tokens and no
// character at which a line reader might split. Nothing for any other text.
std::optional<std::vector<std::string_view>> object_keys(std::string_view text);

}  // namespace streamapi::fuzz
