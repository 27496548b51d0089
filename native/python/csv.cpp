#include <pybind11/stl.h>

#include "python/bindings.hpp"
#include "sinks/csv_sink.hpp"

namespace py = pybind11;
using namespace py::literals;

namespace streamapi {

void register_csv(py::module_& module) {
  py::class_<CsvLayout, std::shared_ptr<CsvLayout>>(module, "CsvLayout")
      .def(py::init())
      .def("add", &CsvLayout::add, "path"_a, "elements"_a = py::none())
      .def("row_of", &CsvLayout::row_of, "texts"_a)
      .def_readwrite("with_cursors", &CsvLayout::with_cursors)
      .def_readwrite("escapes_formulas", &CsvLayout::escapes_formulas)
      .def_readwrite("joins_lists", &CsvLayout::joins_lists);
  py::class_<CsvSink, Sink>(module, "CsvSink")
      .def(py::init<std::shared_ptr<CsvLayout>>(), "layout"_a);
}

}  // namespace streamapi
