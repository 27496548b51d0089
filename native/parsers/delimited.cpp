#include "parsers/delimited.hpp"

#include <algorithm>
#include <utility>

#include "scan/names.hpp"

namespace streamapi {
namespace {

constexpr std::size_t kLargestKeptIndex = 1 << 20;

bool is_blank(const SplitLine& line, char delimiter) {
  return std::all_of(line.base + line.begin, line.base + line.end,
                     [&](char byte) { return byte == delimiter || byte == ' ' || byte == '\t'; });
}

void trim_marks(SplitLine& line) {
  while (line.end > line.begin && line.base[line.end - 1] == '\r') --line.end;
  const std::string_view text(line.base + line.begin, line.end - line.begin);
  line.begin += static_cast<std::uint32_t>(size_of_line_marks(text));
}

}  // namespace

void DelimitedRows::parse(std::string_view block, std::size_t begin, std::size_t end) {
  thread_local Separators kept_index;
  Separators large_index;
  Separators& index = end - begin <= kLargestKeptIndex ? kept_index : large_index;
  index.scan(block.substr(begin, end - begin), delimiting_);

  base_ = block.data() + begin;
  clear_rows();
  if (index.line_count == 0) return;
  bounds_.reserve(index.line_ends[index.line_count - 1] + 1 + index.line_count);

  const std::uint32_t* ends = index.ends.get();
  std::uint32_t line_begin = 0;
  for (const std::uint32_t last : std::span(index.line_ends.get(), index.line_count)) {
    const std::uint32_t* const after = index.ends.get() + last + 1;
    const std::uint32_t newline = after[-1] & ~kSpecial;
    SplitLine line{base_, line_begin, newline, {}};
    trim_marks(line);
    if (!is_blank(line, delimiting_.delimiter) &&
        !is_comment({base_ + line.begin, base_ + line.end}, comments_)) {
      const std::size_t first = bounds_.size();
      bounds_.push_back(line.begin - 1);
      bounds_.insert(bounds_.end(), ends, after);
      bounds_.back() -= newline - line.end;
      line.bounds = std::span(bounds_).subspan(first);
      add_row();
      const char* const fault = split(line);
      if (!std::exchange(needs_bounds_, false)) bounds_.resize(first);
      lines.push_back({static_cast<std::uint32_t>(begin + line_begin),
                       static_cast<std::uint32_t>(begin + newline + 1), fault,
                       std::exchange(doubt_, nullptr)});
    }
    ends = after;
    line_begin = newline + 1;
  }
}

}  // namespace streamapi
