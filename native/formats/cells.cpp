#include "formats/cells.hpp"

#include <algorithm>
#include <utility>

#include "formats/cell_record.hpp"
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

// Words are parted by spaces and by the braces of Tcl lists.
std::string_view nth_word(std::string_view text, std::size_t word) {
  const auto parts_words = [](char byte) { return byte == ' ' || byte == '{' || byte == '}'; };
  for (auto end = text.begin();; --word) {
    const auto begin = std::find_if_not(end, text.end(), parts_words);
    end = std::find_if(begin, text.end(), parts_words);
    if (word == 0 || begin == end) return {begin, end};
  }
}

}  // namespace

CellRows::CellRows(const CellFormat& format, Delimiting delimiting)
    : format_(format), delimiting_(delimiting) {
  for (const Extract& extract : format.extracts) {
    const KeyId field = keys_.intern(extract.field.view());
    extract_keys_.emplace_back(field, keys_.intern(extract.origin.view()));
  }
}

void CellRows::parse(std::string_view block, std::size_t begin, std::size_t end) {
  thread_local Separators kept_index;
  Separators large_index;
  Separators& index = end - begin <= kLargestKeptIndex ? kept_index : large_index;
  index.scan(block.substr(begin, end - begin), delimiting_);

  base_ = block.data() + begin;
  lines.clear();
  rows_.clear();
  bounds_.clear();
  cell_count_ = 0;
  if (index.line_count == 0) return;
  bounds_.reserve(index.line_ends[index.line_count - 1] + 1 + index.line_count);

  const std::uint32_t* ends = index.ends.get();
  std::uint32_t line_begin = 0;
  for (const std::uint32_t last : std::span(index.line_ends.get(), index.line_count)) {
    const std::uint32_t* const after = index.ends.get() + last + 1;
    const std::uint32_t newline = after[-1] & ~kSpecial;
    SplitLine line{base_, line_begin, newline, {}};
    trim_marks(line);
    if (!is_blank(line, delimiting_.delimiter)) {
      const std::size_t first = bounds_.size();
      bounds_.push_back(line.begin - 1);
      bounds_.insert(bounds_.end(), ends, after);
      bounds_.back() -= newline - line.end;
      line.bounds = std::span(bounds_).subspan(first);
      rows_.emplace_back();
      const char* const fault = split(line);
      if (rows_.back().places == nullptr) bounds_.resize(first);
      lines.push_back({static_cast<std::uint32_t>(begin + line_begin),
                       static_cast<std::uint32_t>(begin + newline + 1), fault,
                       std::exchange(doubt_, nullptr)});
    }
    ends = after;
    line_begin = newline + 1;
  }
}

void CellRows::keep_shaped(const SplitLine& line, const Shape& shape) {
  if (extract_keys_.empty()) {
    rows_.back() = {shape.data(), static_cast<std::uint32_t>(line.bounds.data() - bounds_.data()),
                    static_cast<std::uint32_t>(shape.size())};
  } else {
    keep_cells(copy_cells(ShapedCells{base_, line.bounds.data(), shape}, room_for(shape.size())));
  }
}

Cell* CellRows::room_for(std::size_t count) {
  const std::size_t needed = cell_count_ + count + extract_keys_.size();
  if (needed > cells_.size()) cells_.resize(needed + needed / 2);
  return cells_.data() + cell_count_;
}

void CellRows::keep_cells(Cell* end) {
  Cell* const first = cells_.data() + cell_count_;
  if (!extract_keys_.empty()) end = add_extracts(first, end);
  rows_.back() = {nullptr, static_cast<std::uint32_t>(cell_count_),
                  static_cast<std::uint32_t>(end - first)};
  cell_count_ += rows_.back().count;
}

Cell* CellRows::add_extracts(Cell* first, Cell* end) {
  // All are read before any is written, since a field may replace its own origin.
  extracted_.clear();
  for (std::size_t rule = 0; rule < extract_keys_.size(); ++rule) {
    const auto [field, origin] = extract_keys_[rule];
    const Cell* source = std::ranges::find(first, end, origin, &Cell::key);
    if (source == end) continue;
    const std::string_view word = nth_word(source->text(), format_.extracts[rule].word);
    if (word.empty() && field != origin) continue;
    const std::uint32_t flag = source->size_and_flag & kSpecial;
    extracted_.push_back({word.data(), static_cast<std::uint32_t>(word.size()) | flag, field});
  }
  for (const Cell& cell : extracted_) {
    Cell* place = std::ranges::find(first, end, cell.key, &Cell::key);
    *place = cell;
    if (place == end) ++end;
  }
  return end;
}

std::unique_ptr<Record> CellRows::bind(const Plan& plan) const {
  return std::make_unique<CellRecord>(*this, plan);
}

}  // namespace streamapi
