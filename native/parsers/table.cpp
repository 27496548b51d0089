#include "parsers/table.hpp"

#include <algorithm>
#include <array>
#include <stdexcept>

#include "parsers/delimited.hpp"

namespace streamapi {
namespace {

constexpr char kEscape = '\x1B';
constexpr const char* kHeaderAgain = "the header again";
constexpr std::string_view kDoubtMark = "\x1B?";
constexpr const char* kOneRowOrSeveral =
    "one quoted cell with line breaks, or several rows with stray quotes; set quoted = true or "
    "false";
// These are in the order of sources/tabular/rows.py's Fault.
constexpr std::array kPackedFaults = {
    "a quote is not closed, or text follows it; if quotes are plain text, set quoted = false",
    kOneRowOrSeveral,
    "not text in the file's encoding; set encoding",
    "a backslash comes before a quote; if it escapes the quote, set escape",
    "the row goes on past an escaped line end, and then breaks off",
};

class TableRows final : public DelimitedRows {
 public:
  explicit TableRows(const TableParser& table)
      : DelimitedRows(table, {table.delimiter, false}, table.comments), table_(table) {
    for (const PaddedName& name : table.columns) {
      const KeyId key = keys_.intern(name.view());
      const bool is_number = type(key) == Type::integer || type(key) == Type::number;
      if (is_number && !table.marks.are_plain()) marked_columns_.push_back(shape_.size());
      shape_.push_back({key, 1});
    }
  }

 private:
  const char* split(const SplitLine& line) override {
    const bool may_have_escapes =
        table_.is_packed &&
        std::ranges::any_of(line.bounds.subspan(1), [](auto end) { return end & kSpecial; });
    if (const char* fault = may_have_escapes ? packed_fault(line) : nullptr) return fault;
    if (const char* fault = table_.is_ragged ? nullptr : width_fault(line)) return fault;

    const std::size_t count = shape_.size(), filled = std::min(count, line.cell_count());
    const ShapedCells cells{line.base, line.bounds.data(), std::span(shape_).first(filled)};
    if (!may_have_escapes && filled == count && marked_columns_.empty() && !has_null(cells)) {
      if (is_header(cells)) return kHeaderAgain;
      keep_shaped(line, shape_);
      return nullptr;
    }
    const std::span<Cell> row(room_for(count), count);
    copy_cells(cells, row.data());
    for (std::size_t column = filled; column < count; ++column) {
      row[column] = {line.base, 0, shape_[column].key};
    }
    if (may_have_escapes) unpack(row);
    if (is_header(row)) return kHeaderAgain;
    interpret(row);
    keep_cells(row.data() + count);
    return nullptr;
  }

  const char* width_fault(const SplitLine& line) const {
    const std::size_t count = shape_.size(), cell_count = line.cell_count();
    if (cell_count == count) return nullptr;
    const bool are_spare =
        cell_count > count && line.end + 1 - line.start_of(count) == cell_count - count;
    if (are_spare && cell_count == table_.width) return nullptr;
    if (line.base[line.begin] == '#') return "not a row; if it is a comment, set comment";
    if (cell_count < count) return "fewer cells than the header has; to allow that, set ragged";
    return are_spare ? "empty cells past the last column; to allow that, set ragged"
                     : "more cells than the header has";
  }

  bool is_null(const Cell& cell) const {
    return std::ranges::find(table_.nulls, cell.text()) != table_.nulls.end();
  }

  bool has_null(const ShapedCells& cells) const {
    if (table_.nulls.empty()) return false;
    for (std::size_t column = 0; column < cells.size(); ++column) {
      if (is_null(cells[column])) return true;
    }
    return false;
  }

  void interpret(std::span<Cell> row) {
    for (Cell& cell : table_.nulls.empty() ? row.first(0) : row) {
      if (is_null(cell)) cell = {cell.data, 0, typed_key(cell.key, Type::null)};
    }
    for (const std::size_t column : marked_columns_) {
      if (const auto plain = without_marks(row[column].text(), table_.marks, texts_)) {
        row[column].data = plain->data();
        row[column].size_and_flag = static_cast<std::uint32_t>(plain->size());
      }
    }
  }

  static const char* packed_fault(const SplitLine& line) {
    if (line.end - line.begin != 2 || line.base[line.begin] != kEscape) return nullptr;
    const auto cause = static_cast<std::size_t>(line.base[line.begin + 1] - '0');
    return cause < kPackedFaults.size() ? kPackedFaults[cause] : nullptr;
  }

  void unpack(std::span<Cell> row) {
    if (row[0].text().starts_with(kDoubtMark)) {
      doubt_ = kOneRowOrSeveral;
      row[0].data += kDoubtMark.size();
      row[0].size_and_flag -= kDoubtMark.size();
    }
    for (Cell& cell : row) {
      const std::string_view packed = cell.text();
      if (!cell.is_special() || packed.find(kEscape) == std::string_view::npos) continue;
      char* const first = texts_.take<char>(packed.size());
      char* out = first;
      for (std::size_t at = 0; at < packed.size(); ++at) {
        const bool is_escape = packed[at] == kEscape && at + 1 < packed.size();
        *out++ = is_escape ? static_cast<char>(packed[++at] ^ 0x40) : packed[at];
      }
      cell = Cell::special({first, out}, cell.key);
    }
  }

  // Files that were joined with cat repeat their header among the rows.
  bool is_header(const auto& cells) const {
    for (std::size_t column = 0; column < cells.size(); ++column) {
      if (cells[column].text() != table_.columns[column].view()) return false;
    }
    return cells.size() > 1;
  }

  const TableParser& table_;
  Shape shape_;
  std::vector<std::size_t> marked_columns_;
};

}  // namespace

TableParser::TableParser(const std::vector<std::string>& names, std::size_t row_width,
                         char cell_delimiter, bool packed)
    : columns(names.begin(), names.end()),
      width(row_width),
      delimiter(cell_delimiter),
      is_packed(packed) {
  if (names.empty()) throw std::invalid_argument("a table has at least one column");
}

std::unique_ptr<Rows> TableParser::make_rows() const { return std::make_unique<TableRows>(*this); }

}  // namespace streamapi
