// Arrow batches, handed to Python as the capsules of the C data interface.
#include <pybind11/stl.h>

#include "python/bindings.hpp"
#include "sinks/arrow/arrow_sink.hpp"

namespace py = pybind11;
using namespace py::literals;

namespace streamapi {
namespace {

py::capsule export_array(arrow::ArrowSink& sink) {
  auto* const array = new ArrowArray{};
  py::capsule capsule(array, "arrow_array", [](void* pointer) {
    const std::unique_ptr<ArrowArray> owned(static_cast<ArrowArray*>(pointer));
    if (owned->release != nullptr) owned->release(owned.get());
  });
  sink.move_into(*array);
  return capsule;
}

py::object take(py::object sink) {
  sink.cast<arrow::ArrowSink&>().out = Buffer();
  return sink;
}

}  // namespace

void register_arrow(py::module_& module) {
  using arrow::Shape;
  py::class_<Shape, std::shared_ptr<Shape>>(module, "ArrowShape")
      .def_static("scalar", &Shape::scalar, "type"_a)
      .def_static("list", &Shape::list, "element"_a)
      .def_static("map", &Shape::map, "key"_a, "value"_a)
      .def_static(
          "stored_as",
          [](const py::capsule& type) {
            return Shape::stored_as(*type.get_pointer<ArrowSchema>());
          },
          "type"_a)
      .def_static("struct", &Shape::structure, "members"_a);
  py::class_<arrow::ArrowSink, Sink>(module, "ArrowSink")
      .def(py::init([](std::shared_ptr<Shape> shape, bool for_variants) {
             return (for_variants ? arrow::make_variant_sink : arrow::make_cell_sink)(shape);
           }),
           "shape"_a, "for_variants"_a)
      .def("take", &take)
      .def("__len__", &arrow::ArrowSink::byte_count)
      .def("export", &export_array);
}

}  // namespace streamapi
