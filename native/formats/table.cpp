#include "formats/table.hpp"

#include <algorithm>
#include <array>
#include <deque>
#include <stdexcept>

#include "formats/delimited.hpp"

namespace streamapi {
namespace {

constexpr char kEscape = '\x1B';
constexpr const char* kHeaderAgain = "the header again";
constexpr std::string_view kDoubtMark = "\x1B?";
constexpr const char* kOneRowOrSeveral =
    "one quoted cell with line breaks, or several rows with stray quotes; set quoted = true or "
    "false";
// In the order of sources/tabular/rows.py's Fault.
constexpr std::array kPackedFaults = {
    "a quote is not closed, or text follows it; if quotes are plain text, set quoted = false",
    kOneRowOrSeveral,
    "not text in the file's encoding; set encoding",
};

class TableRows final : public DelimitedRows {
 public:
  explicit TableRows(const TableFormat& table)
      : DelimitedRows(table, {table.delimiter, false}), table_(table) {
    for (const PaddedName& name : table.columns) shape_.push_back({keys_.intern(name.view()), 1});
  }

 private:
  const char* split(const SplitLine& line) override {
    const bool may_have_escapes =
        table_.is_packed &&
        std::ranges::any_of(line.bounds.subspan(1), [](auto end) { return end & kSpecial; });
    if (const char* fault = may_have_escapes ? packed_fault(line) : nullptr) return fault;
    const std::size_t count = shape_.size(), cell_count = line.cell_count();
    if (cell_count < count) return "fewer cells than the header has";
    if (cell_count > count &&
        (cell_count != table_.width || line.end + 1 - line.start_of(count) != cell_count - count)) {
      return "more cells than the header has";
    }

    const ShapedCells cells{line.base, line.bounds.data(), shape_};
    if (!may_have_escapes) {
      if (is_header(cells)) return kHeaderAgain;
      keep_shaped(line, shape_);
      return nullptr;
    }
    const std::span<Cell> unpacked(room_for(count), count);
    copy_cells(cells, unpacked.data());
    if (unpacked[0].text().starts_with(kDoubtMark)) {
      doubt_ = kOneRowOrSeveral;
      unpacked[0].data += kDoubtMark.size();
      unpacked[0].size_and_flag -= kDoubtMark.size();
    }
    for (Cell& cell : unpacked) unpack(cell);
    if (is_header(unpacked)) return kHeaderAgain;
    keep_cells(unpacked.data() + count);
    return nullptr;
  }

  static const char* packed_fault(const SplitLine& line) {
    if (line.end - line.begin != 2 || line.base[line.begin] != kEscape) return nullptr;
    const auto cause = static_cast<std::size_t>(line.base[line.begin + 1] - '0');
    return cause < kPackedFaults.size() ? kPackedFaults[cause] : nullptr;
  }

  void unpack(Cell& cell) {
    const std::string_view packed = cell.text();
    if (!cell.is_special() || packed.find(kEscape) == std::string_view::npos) return;
    std::string& text = unpacked_.emplace_back();
    for (std::size_t at = 0; at < packed.size(); ++at) {
      const bool is_escape = packed[at] == kEscape && at + 1 < packed.size();
      text += is_escape ? static_cast<char>(packed[++at] ^ 0x40) : packed[at];
    }
    cell.size_and_flag = static_cast<std::uint32_t>(text.size()) | kSpecial;
    cell.data = text.append(kPadding, '\0').data();
  }

  // As in files that were joined with cat.
  bool is_header(const auto& cells) const {
    for (std::size_t column = 0; column < cells.size(); ++column) {
      if (cells[column].text() != table_.columns[column].view()) return false;
    }
    return cells.size() > 1;
  }

  const TableFormat& table_;
  Shape shape_;
  std::deque<std::string> unpacked_;
};

}  // namespace

TableFormat::TableFormat(const std::vector<std::string>& names, std::size_t row_width,
                         char cell_delimiter, bool packed)
    : columns(names.begin(), names.end()),
      width(row_width),
      delimiter(cell_delimiter),
      is_packed(packed) {
  if (names.empty()) throw std::invalid_argument("a table has at least one column");
}

std::unique_ptr<Rows> TableFormat::make_rows() const { return std::make_unique<TableRows>(*this); }

bool has_quoted_cell(std::string_view lines, char delimiter) {
  for (auto at = lines.find('"'); at != std::string_view::npos; at = lines.find('"', at + 1)) {
    if (at == 0 || lines[at - 1] == delimiter || lines[at - 1] == '\n') return true;
    if (lines[at - 1] == '\0' || lines.substr(0, at).ends_with("\xEF\xBB\xBF")) return true;
  }
  return false;
}

}  // namespace streamapi
