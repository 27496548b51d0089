// Rows of cells under a header.
//
// A file's own lines are read as they lie, with no quoting. What Python's csv module and codecs
// have read comes packed instead: a row a line, with tabs between the cells, and
//
//   ESC, byte ^ 0x40   for a tab, newline, carriage return or ESC in a cell
//   ESC, a digit       as the whole line, for a malformed row; the digit picks the cause
//   ESC, ?             before a row that may be several, which stray quotes have joined
#pragma once

#include "parsers/cells.hpp"
#include "parsers/number_marks.hpp"

namespace streamapi {

class TableParser final : public CellParser {
 public:
  // A row has a cell for each name, or `row_width` cells of which the unnamed last ones are empty.
  TableParser(const std::vector<std::string>& names, std::size_t row_width, char cell_delimiter,
              bool packed);

  std::unique_ptr<Rows> make_rows() const override;

  std::vector<PaddedName> columns;
  const std::size_t width;
  const char delimiter;
  const bool is_packed;

  bool is_ragged = false;             // a row may have any number of cells
  std::vector<std::string> comments;  // what such lines start with
  std::vector<std::string> nulls;
  NumberMarks marks;
};

}  // namespace streamapi
