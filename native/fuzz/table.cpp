#include "parsers/table.hpp"

#include "fuzz/harness.hpp"
#include "parsers/quoted_rows.hpp"

using namespace streamapi;

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  fuzz::Input input({data, size});
  std::vector<std::string> names = {"j"};
  if (input.flag()) names.insert(names.end(), {"t", "k"});
  if (input.flag()) names.insert(names.end(), {"i", "n", "b", "s"});
  if (input.flag())
    names.insert(names.end(), {"pedigree", "views", "_stream", "a \"long\" name é"});
  const std::size_t width = names.size() + (input.flag() ? 2 : 0);
  const bool is_packed = input.flag();
  const char delimiter = input.flag() && !is_packed ? ',' : '\t';
  Quoting quoting{delimiter, width, 64};
  const auto parser = std::make_shared<TableParser>(names, width, delimiter, is_packed);
  quoting.is_aligned = input.flag();
  if (input.flag()) {
    quoting.escape = '\\';
    quoting.escapes_bare_cells = quoting.is_ragged = parser->is_ragged = true;
    quoting.comments = parser->comments = {"#"};
    parser->nulls = {"a", "\\N"};
    parser->marks = {',', "."};
  }
  const PackedRows packed = pack_rows(input.text, 0, quoting);
  fuzz::require(
      input.text.substr(0, packed.consumed).ends_with('\n') == packed.lines.view().ends_with('\n'),
      "whole rows are packed into whole lines");
  fuzz::check_cells(input, parser);
  return 0;
}
