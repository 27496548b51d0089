// Containers of strings that are looked up by view, without a copy.
#pragma once

#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>

namespace streamapi {

struct StringHash : std::hash<std::string_view> {
  using is_transparent = void;
};

using StringSet = std::unordered_set<std::string, StringHash, std::equal_to<>>;

template <typename Mapped>
using StringMap = std::unordered_map<std::string, Mapped, StringHash, std::equal_to<>>;

}  // namespace streamapi
