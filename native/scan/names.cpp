#include "scan/names.hpp"

#include <algorithm>
#include <string>
#include <utility>

#include "scan/utf8.hpp"

namespace streamapi {
namespace {

// Controls, spaces other than U+0020, and the format characters that editors and web pages leave.
constexpr std::pair<char32_t, char32_t> kInvisible[] = {
    {0, 0x1F},        {0x7F, 0xA0},     {0xAD, 0xAD},
    {0x34F, 0x34F},   {0x61C, 0x61C},   {0x1680, 0x1680},
    {0x180E, 0x180E}, {0x2000, 0x200F}, {0x2028, 0x202F},
    {0x205F, 0x206F}, {0x3000, 0x3000}, {0xFE00, 0xFE0F},
    {0xFEFF, 0xFEFF}, {0xFFF9, 0xFFFF}, {0xE0000, CodePoint::kInvalid}};
// A BOM that was read as Latin-1, and saved as UTF-8.
constexpr std::string_view kMisreadMark = "\xC3\xAF\xC2\xBB\xC2\xBF";

bool is_invisible(char32_t character) {
  return std::ranges::any_of(kInvisible, [&](const auto& range) {
    return character >= range.first && character <= range.second;
  });
}

}  // namespace

bool is_disguise_of(std::string_view name, const StringSet& names) {
  const auto is_plain = [](char byte) { return byte > ' ' && byte < '\x7F'; };
  if (names.empty() || std::ranges::all_of(name, is_plain)) return false;
  std::string visible;
  for (std::string_view rest = name; !rest.empty();) {
    if (rest.starts_with(kMisreadMark)) {
      rest.remove_prefix(kMisreadMark.size());
      continue;
    }
    const auto [character, size] = decode_utf8(rest);
    if (!is_invisible(character)) visible += rest.substr(0, size);
    rest.remove_prefix(size);
  }
  const bool has_invisible = visible.size() < name.size();
  visible.erase(visible.find_last_not_of(' ') + 1).erase(0, visible.find_first_not_of(' '));
  if (!has_invisible) return visible.size() < name.size() && names.contains(visible);
  return !names.contains(name) && std::ranges::any_of(names, [&](const std::string& known) {
    return !known.empty() && visible.ends_with(known);
  });
}

}  // namespace streamapi
