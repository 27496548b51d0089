// The stage and the sink of the Firehose listener.
#include <pybind11/stl.h>

#include "python/bindings.hpp"
#include "sinks/firehose_sink.hpp"

namespace py = pybind11;
using namespace py::literals;

namespace streamapi {

void register_firehose(py::module_& module) {
  using Feed = FirehoseFeed;
  py::class_<Feed, Stage, std::shared_ptr<Feed>>(module, "FirehoseFeed")
      .def(py::init())
      .def_readwrite("shows_time", &Feed::shows_time)
      .def_readwrite("events", &Feed::events)
      .def_readwrite("flights", &Feed::flights)
      .def_readwrite("boxes", &Feed::boxes)
      .def_readwrite("is_arrival", &Feed::is_arrival)
      .def_readwrite("is_position", &Feed::is_position)
      .def_readwrite("seconds_between", &Feed::seconds_between)
      .def_readwrite("start", &Feed::start)
      .def_readwrite("pitr", &Feed::pitr)
      .def_readonly("has_met_time", &Feed::has_met_time)
      .def_readwrite("too_long", &Feed::too_long);
  py::class_<FirehoseSink, Sink>(module, "FirehoseSink")
      .def(py::init<std::shared_ptr<Feed>>(), "feed"_a.none(false));
}

}  // namespace streamapi
