// What the block index needs of the core: a block's outline, and probes of its key filter.
#include <pybind11/stl.h>

#include <algorithm>
#include <array>

#include "python/bindings.hpp"
#include "sinks/outline_sink.hpp"
#include "sketches/bloom.hpp"

namespace py = pybind11;
using namespace py::literals;

namespace streamapi {
namespace {

struct KeyProbe {
  std::vector<std::uint64_t> hashes;
};

py::tuple bounds(const OutlineSink::Range& range) {
  return py::make_tuple(range.least, range.most);
}

}  // namespace

void register_index(py::module_& module) {
  py::class_<OutlineSink, Sink>(module, "OutlineSink")
      .def(py::init([](const Plan& plan, std::optional<std::array<FieldId, 3>> place) {
             std::optional<OutlineSink::PlaceFields> fields;
             if (place) fields = {(*place)[0], (*place)[1], (*place)[2]};
             return std::make_unique<OutlineSink>(plan, fields);
           }),
           "plan"_a, "place"_a)
      .def_readonly("has_unparsed", &OutlineSink::has_unparsed)
      .def("times", [](const OutlineSink& sink) { return bounds(sink.times); })
      .def("places",
           [](const OutlineSink& sink) {
             py::dict places;
             for (const auto& [contig, range] : sink.places) {
               places[py::bytes(contig)] = bounds(range);
             }
             return places;
           })
      .def(
          "key_filter",
          [](OutlineSink& sink, std::size_t most_bytes) {
            return py::bytes(sink.key_filter(most_bytes));
          },
          "most_bytes"_a);

  py::class_<KeyProbe>(module, "KeyProbe")
      .def(py::init([](const std::vector<std::string>& keys) {
             KeyProbe probe;
             for (const std::string& key : keys) {
               std::ranges::copy(hashes_equal_to(key), std::back_inserter(probe.hashes));
             }
             return probe;
           }),
           "keys"_a)
      .def("may_be_in", [](const KeyProbe& probe, const py::bytes& bytes) {
        const std::string_view filter(bytes);
        return std::ranges::any_of(
            probe.hashes, [&](std::uint64_t hash) { return bloom_may_hold(filter, hash); });
      });
}

}  // namespace streamapi
