// format=protobuf, flatbuffers and thrift.
#include <pybind11/stl.h>

#include "python/bindings.hpp"
#include "sinks/batch/batch_sink.hpp"

namespace py = pybind11;
using namespace py::literals;

namespace streamapi {

void register_batches(py::module_& module) {
  using namespace batch;
  py::class_<Encoding>(module, "Encoding")
      .def(
          "control",
          [](const Encoding& encoding, int event_field, const std::vector<ControlField>& fields) {
            Buffer out;
            encoding.write_control(event_field, fields, out);
            return py::bytes(out.view());
          },
          "event_field"_a, "fields"_a);
  module.attr("PROTOBUF") = py::cast(&protobuf(), py::return_value_policy::reference);
  module.attr("FLATBUFFERS") = py::cast(&flatbuffers(), py::return_value_policy::reference);
  module.attr("THRIFT") = py::cast(&thrift(), py::return_value_policy::reference);

  py::class_<BatchSink, Sink>(module, "BatchSink")
      .def(py::init<const Encoding&, bool>(), "encoding"_a, "cursors"_a);
}

}  // namespace streamapi
