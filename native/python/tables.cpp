// The table format.
#include <pybind11/stl.h>

#include "formats/table.hpp"
#include "python/bindings.hpp"

namespace py = pybind11;
using namespace py::literals;

namespace streamapi {

void register_tables(py::module_& module) {
  py::class_<TableFormat, CellFormat, std::shared_ptr<TableFormat>>(module, "TableFormat")
      .def(py::init<const std::vector<std::string>&, std::size_t, char, bool>(), "columns"_a,
           "width"_a, "delimiter"_a, "is_packed"_a);
  // Keeps the GIL: a block takes microseconds, and getting it back can take milliseconds.
  module.def(
      "has_quoted_cell",
      [](const Buffer& lines, std::size_t end, char delimiter) {
        return has_quoted_cell(lines.view().substr(0, end), delimiter);
      },
      "lines"_a, "end"_a, "delimiter"_a);
}

}  // namespace streamapi
