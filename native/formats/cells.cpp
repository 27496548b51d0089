#include "formats/cells.hpp"

#include <algorithm>

#include "formats/cell_record.hpp"

namespace streamapi {
namespace {

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
constexpr std::size_t kLargestKeptIndex = 1 << 20;

bool is_blank(const SplitLine& line, char delimiter) {
  return std::all_of(line.base + line.begin, line.base + line.end,
                     [&](char byte) { return byte == delimiter || byte == ' ' || byte == '\t'; });
}

// A BOM may start any line of files that were joined with cat.
void trim_marks(SplitLine& line) {
  while (line.end > line.begin && line.base[line.end - 1] == '\r') --line.end;
  if (std::string_view(line.base + line.begin, line.end - line.begin).starts_with(kByteOrderMark)) {
    line.begin += kByteOrderMark.size();
  }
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

CellRows::CellRows(const CellFormat& format, char delimiter)
    : format_(format), delimiter_(delimiter) {
  for (const Extract& extract : format.extracts) {
    const KeyId field = keys_.intern(extract.field.view());
    extract_keys_.emplace_back(field, keys_.intern(extract.origin.view()));
  }
}

void CellRows::parse(std::string_view block, std::size_t begin, std::size_t end) {
  thread_local Separators kept_index;
  Separators large_index;
  Separators& index = end - begin <= kLargestKeptIndex ? kept_index : large_index;
  index.scan(block.substr(begin, end - begin), delimiter_);

  lines.clear();
  first_cells_.assign(1, 0);
  if (index.line_count == 0) return;
  const std::size_t most_cells =
      index.line_ends[index.line_count - 1] + 1 + index.line_count * extract_keys_.size();
  if (most_cells > cell_capacity_) {
    cell_capacity_ = most_cells + most_cells / 8;
    cells_.reset(new Cell[cell_capacity_]);
  }

  Cell* next_cell = cells_.get();
  const std::uint32_t* separator = index.offsets.get();
  const std::uint32_t* special = index.specials.get();
  std::uint32_t line_begin = 0;
  for (std::size_t number = 0; number < index.line_count; ++number) {
    const std::uint32_t* newline = index.offsets.get() + index.line_ends[number];
    const std::uint32_t* first_special = special;
    while (*special < *newline) ++special;
    SplitLine line{
        block.data() + begin, line_begin, *newline, {separator, newline}, {first_special, special}};
    if (special != first_special) trim_marks(line);
    if (!is_blank(line, delimiter_)) {
      const Split result = split(line, next_cell);
      if (result.fault == nullptr) {
        next_cell = extract_keys_.empty() ? result.end : add_extracts(next_cell, result.end);
      }
      lines.push_back({static_cast<std::uint32_t>(begin + line_begin),
                       static_cast<std::uint32_t>(begin + *newline + 1), result.fault});
      first_cells_.push_back(static_cast<std::size_t>(next_cell - cells_.get()));
    }
    separator = newline + 1;
    line_begin = *newline + 1;
  }
}

void CellRows::flag_special_cells(const SplitLine& line, std::span<Cell> cells) {
  auto cell = cells.begin();
  for (const std::uint32_t offset : line.specials) {
    // A run that starts in a BOM may go on into the first cell.
    const char* byte = line.base + std::max(offset, line.begin);
    cell = std::partition_point(cell, cells.end(), [&](const Cell& candidate) {
      return candidate.data + candidate.text().size() <= byte;
    });
    if (cell == cells.end()) return;
    if (cell->data <= byte) cell->size_and_flag |= Cell::kSpecial;
  }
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
    const std::uint32_t flag = source->size_and_flag & Cell::kSpecial;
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
