#include "parsers/number_marks.hpp"

#include "scan/scalars.hpp"

namespace streamapi {

std::optional<std::string_view> without_marks(std::string_view text, const NumberMarks& marks,
                                              Arena& arena) {
  if (std::ranges::all_of(text, is_digit)) return std::nullopt;
  char* const first = arena.take<char>(text.size());
  char* out = first;
  const auto copy_digits = [&] {
    const char* const start = out;
    for (; !text.empty() && is_digit(text.front()); text.remove_prefix(1)) *out++ = text.front();
    return out - start;
  };
  if (text.starts_with('-') || text.starts_with('+')) {
    *out++ = text.front();
    text.remove_prefix(1);
  }
  const bool may_have_groups = !marks.thousands.empty() && !text.starts_with('0');
  auto group = copy_digits();
  if (may_have_groups && text.starts_with(marks.thousands)) {
    if (group < 1 || group > 3) return std::nullopt;
    // In India, all groups but the last have two digits.
    do {
      text.remove_prefix(marks.thousands.size());
      group = copy_digits();
    } while ((group == 2 || group == 3) && text.starts_with(marks.thousands));
    if (group != 3) return std::nullopt;
  }
  if (text.starts_with(marks.decimal)) {
    *out++ = '.';
    text.remove_prefix(1);
    copy_digits();
  }
  if (!text.empty() && (text.front() | 0x20) != 'e') return std::nullopt;
  const std::string_view plain(first, std::ranges::copy(text, out).out);
  return split_decimal(plain) ? std::optional(plain) : std::nullopt;
}

}  // namespace streamapi
