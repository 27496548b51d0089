// The stages, but for Firehose's.
#include <pybind11/stl.h>

#include "python/bindings.hpp"
#include "stages/clocks.hpp"
#include "stages/latest.hpp"
#include "stages/throttle.hpp"

namespace py = pybind11;
using namespace py::literals;

namespace streamapi {

void register_stages(py::module_& module) {
  py::class_<Stage, std::shared_ptr<Stage>>(module, "Stage");
  py::class_<Throttle, Stage, std::shared_ptr<Throttle>>(module, "Throttle")
      .def(py::init([](double seconds, double max_lateness, bool of_grant) {
             const auto place = of_grant ? Stage::Place::granted : Stage::Place::selected;
             return std::make_shared<Throttle>(place, seconds, max_lateness);
           }),
           "seconds"_a, "max_lateness"_a, "of_grant"_a)
      .def_property_readonly("held_bytes", &Throttle::held_bytes);
  py::class_<Pace, Stage, std::shared_ptr<Pace>>(module, "Pace")
      .def(py::init())
      .def_readwrite("horizon", &Pace::horizon)
      .def_readwrite("excuses_next", &Pace::excuses_next);
  py::class_<Delay, Stage, std::shared_ptr<Delay>>(module, "Delay")
      .def(py::init<double>(), "seconds"_a)
      .attr("FARTHEST_LEAD") = Delay::kFarthestLead;

  // Safe without the GIL: one thread fills a Latest, and no pass has it until it is closed.
  using Released = py::call_guard<py::gil_scoped_release>;
  py::class_<KeySink, Sink>(module, "KeySink")
      .def(py::init<FieldId>(), "key"_a)
      .def("take", [](py::object self) { return self; })
      .def("__len__", [](const KeySink& sink) { return sink.keys.held_bytes(); });
  py::class_<Latest, Stage, std::shared_ptr<Latest>>(module, "Latest")
      .def(py::init())
      .def("absorb", &Latest::absorb, "keys"_a, "prefix"_a, "reached"_a, Released())
      .def("close", &Latest::close, Released())
      .def_property_readonly("held_bytes", &Latest::held_bytes)
      .def("has_any", &Latest::has_any, "prefix"_a, "after"_a, "until"_a)
      .def(
          "position_before",
          [](const Latest& latest, std::size_t count) -> py::object {
            const auto found = latest.position_before(count);
            if (!found) return py::none();
            return py::make_tuple(py::bytes(found->first), found->second);
          },
          "count"_a);
}

}  // namespace streamapi
