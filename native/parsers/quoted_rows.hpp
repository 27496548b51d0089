// Packs the quoted rows whose reading is beyond doubt, as parsers/table.hpp describes.
//
// This is a shortcut. sources/tabular/rows.py defines what a row is, and reads all the others.
#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "scan/buffer.hpp"

namespace streamapi {

// These settings are explained in sources/tabular/dialect.py.
struct Quoting {
  char delimiter;
  std::size_t width;
  std::size_t line_bytes;
  bool has_quotes = true;
  bool is_aligned = false;  // runs of spaces and tabs part the cells
  bool is_ragged = false;
  char escape = '\0';  // if there is one
  bool escapes_bare_cells = false;
  std::vector<std::string> comments = {};
};

// Whether any of these lines may hold a quoted cell or an escape. If not, each is one row.
bool has_quoting(std::string_view lines, const Quoting& quoting);

struct PackedRows {
  Buffer lines;
  // Offsets in `lines`, with their addresses in the file.
  std::vector<std::pair<std::size_t, std::uint64_t>> segments;
  std::size_t consumed = 0;
};

// Goes up to the first row that is in doubt. `lines` lie at `address`, and end in a newline.
PackedRows pack_rows(std::string_view lines, std::uint64_t address, const Quoting& quoting);

}  // namespace streamapi
