// The table parser.
#include <pybind11/stl.h>

#include "parsers/quoted_rows.hpp"
#include "parsers/table.hpp"
#include "python/bindings.hpp"
#include "select/block.hpp"

namespace py = pybind11;
using namespace py::literals;

namespace streamapi {

void register_tables(py::module_& module) {
  py::class_<TableParser, CellParser, std::shared_ptr<TableParser>>(module, "TableParser")
      .def(py::init<const std::vector<std::string>&, std::size_t, char, bool>(), "columns"_a,
           "width"_a, "delimiter"_a, "is_packed"_a)
      .def_readwrite("is_ragged", &TableParser::is_ragged)
      .def_readwrite("comments", &TableParser::comments)
      .def_readwrite("nulls", &TableParser::nulls)
      .def(
          "set_marks",
          [](TableParser& parser, char decimal, std::string thousands) {
            parser.marks = {decimal, std::move(thousands)};
          },
          "decimal"_a, "thousands"_a);
  py::class_<Quoting>(module, "Quoting")
      .def(py::init([](char delimiter, std::size_t width, std::size_t line_bytes, bool has_quotes,
                       bool is_aligned, bool is_ragged, char escape, bool escapes_bare_cells,
                       std::vector<std::string> comments) {
             return Quoting{delimiter, width,  line_bytes,         has_quotes,         is_aligned,
                            is_ragged, escape, escapes_bare_cells, std::move(comments)};
           }),
           py::kw_only(), "delimiter"_a, "width"_a, "line_bytes"_a, "has_quotes"_a, "is_aligned"_a,
           "is_ragged"_a, "escape"_a, "escapes_bare_cells"_a, "comments"_a)
      .def_readonly("is_aligned", &Quoting::is_aligned);
  // Keeps the GIL: a block takes microseconds, and getting it back can take milliseconds.
  module.def(
      "has_quoting",
      [](const Buffer& lines, std::size_t end, const Quoting& quoting) {
        return has_quoting(lines.view().substr(0, end), quoting);
      },
      "lines"_a, "end"_a, "quoting"_a);
  module.def(
      "pack_rows",
      [](const Buffer& lines, std::size_t end, const Quoting& quoting,
         const std::shared_ptr<TableParser>& parser, std::string prefix, std::uint64_t address) {
        auto packed = pack_rows(lines.view().substr(0, end), address, quoting);
        std::unique_ptr<Block> block;
        if (const std::size_t size = packed.lines.size()) {
          block =
              std::make_unique<Block>(std::make_shared<Buffer>(std::move(packed.lines)), 0, size,
                                      parser, Locator{prefix, std::move(packed.segments)});
        }
        return std::pair(std::move(block), packed.consumed);
      },
      "lines"_a, "end"_a, "quoting"_a, "parser"_a.none(false), "prefix"_a, "address"_a,
      py::call_guard<py::gil_scoped_release>());
}

}  // namespace streamapi
