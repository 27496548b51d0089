#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "topics/matcher.hpp"

namespace py = pybind11;

namespace streamapi {

void register_topics(py::module_& module) {
  py::class_<TopicMatcher>(module, "TopicMatcher")
      .def(py::init<>())
      .def("subscribe", &TopicMatcher::subscribe, py::arg("pattern"), py::arg("subscriber"))
      .def("unsubscribe", &TopicMatcher::unsubscribe, py::arg("pattern"), py::arg("subscriber"))
      .def(
          "lookup",
          [](const TopicMatcher& matcher, std::string_view topic) {
            std::vector<TopicMatcher::Subscriber> found;
            matcher.lookup(topic, found);
            return found;
          },
          py::arg("topic"));
}

}  // namespace streamapi
