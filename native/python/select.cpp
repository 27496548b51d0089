// Sinks, and the one call that takes a block through a plan.
#include "select/select.hpp"

#include <pybind11/stl.h>

#include <algorithm>
#include <utility>

#include "python/bindings.hpp"
#include "select/sealed_cursors.hpp"
#include "select/times.hpp"
#include "select/topic.hpp"
#include "sinks/json_sinks.hpp"

namespace py = pybind11;
using namespace py::literals;

namespace streamapi {
namespace {

// Under this size a pass is quicker than handing the GIL over and waiting to get it back.
constexpr std::size_t kWorthReleasing = 32 << 10;

Outcome run_pass(const Plan& plan, const Block& block, Sink& sink, const Pass& pass,
                 bool is_costly) {
  const bool uses_time = plan.doubtful_from || plan.grant.since || plan.grant.until ||
                         plan.query.since || plan.query.until ||
                         std::ranges::any_of(pass.stages, &Stage::warns_of_bad_times);
  if ((uses_time && !plan.time) || (plan.shard && !plan.key)) {
    throw py::value_error("the plan lacks a time or key field that its rules need");
  }
  for (const FieldId field : pass.watched) {
    if (field >= plan.fields.size()) throw py::value_error("the plan lacks a watched field");
  }
  // Safe without the GIL: plan and block are only read, and the caller's arguments keep them
  // alive; the sink, and any stage that changes, belong to this one call.
  std::optional<py::gil_scoped_release> released;
  if (is_costly || block.end - block.begin >= kWorthReleasing) released.emplace();
  return select(plan, block, pass, sink);
}

// The result holds Python objects, so it must be dropped with the GIL.
std::shared_ptr<SealedCursors> seal_cursors(py::object block, py::function seal) {
  return std::make_shared<SealedCursors>(
      block.cast<const Block&>(),
      [block, seal](const std::string& prefix, std::span<const std::uint64_t> addresses) {
        const py::gil_scoped_acquire held;
        const py::bytes packed(reinterpret_cast<const char*>(addresses.data()),
                               addresses.size_bytes());
        const py::tuple sealed = seal(py::bytes(prefix), packed);
        return SealedCursors::Sealed{sealed[0].cast<std::string>(), sealed[1].cast<std::string>()};
      });
}

void register_sinks(py::module_& module) {
  py::class_<SealedCursors, std::shared_ptr<SealedCursors>>(module, "SealedCursors")
      .def(py::init(&seal_cursors), "block"_a, "seal"_a);
  py::class_<Sink> base(module, "Sink");
  base.def(py::init()).def_readwrite("sealed_cursors", &Sink::sealed_cursors);
  base.def("take", [](Sink& sink) -> py::object {
    sink.flush();
    // Small results are copied, so that an idle follower pins no recycled buffer.
    if (sink.out.size() < kWorthReleasing) return py::bytes(sink.out.view());
    return py::memoryview(py::cast(std::make_shared<Buffer>(std::exchange(sink.out, Buffer()))));
  });
  py::class_<NdjsonSink, Sink>(module, "NdjsonSink").def(py::init<bool>(), "cursors"_a);
  py::class_<EventSink, Sink>(module, "EventSink")
      .def(py::init<bool, std::string>(), "cursors"_a, "id_suffix"_a);
}

void register_outcome(py::module_& module) {
  py::class_<Notice>(module, "Notice")
      .def_property_readonly("code",
                             [](const Notice& notice) {
                               static constexpr const char* kCodes[] = {
                                   "malformed_line", "invalid_utf8", "not_a_number", "not_a_time"};
                               return kCodes[static_cast<int>(notice.kind)];
                             })
      .def_readonly("offset", &Notice::offset)
      .def_readonly("detail", &Notice::detail)
      .def_property_readonly("line", [](const Notice& notice) { return py::bytes(notice.line); });
  py::class_<Outcome>(module, "Outcome")
      .def_property_readonly("stop",
                             [](const Outcome& outcome) {
                               static constexpr const char* kNames[] = {
                                   "block_end", "full", "limit", "wait", "end", "malformed"};
                               return kNames[static_cast<int>(outcome.stop)];
                             })
      .def_readonly("consumed", &Outcome::consumed)
      .def_readonly("records", &Outcome::records)
      .def_readonly("denied", &Outcome::denied)
      .def_readonly("next_time", &Outcome::next_time)
      .def_readonly("admitted", &Outcome::admitted)
      .def_readonly("notices", &Outcome::notices)
      .def_readonly("met", &Outcome::met)
      .def_readonly("witnesses", &Outcome::witnesses)
      .def_property_readonly("first_witness_names",
                             [](const Outcome& outcome) {
                               const auto& names = outcome.first_witness_names;
                               return std::vector<py::bytes>(names.begin(), names.end());
                             })
      .def("end_of",
           [](const Outcome& outcome, std::size_t record) {
             const RecordEnd& end = outcome.ends.at(record);
             return std::pair(end.in_output, end.in_block);
           })
      .def("addresses",
           [](const Outcome& outcome, const Block& block) {
             std::vector<std::uint64_t> addresses;
             for (const RecordEnd& end : outcome.ends) {
               addresses.push_back(block.locator.address_after(end.in_block));
             }
             return addresses;
           })
      .def_property_readonly("losses", [](const Outcome& outcome) {
        py::list losses;
        for (const auto& [offset, field, count, cause] : outcome.losses) {
          losses.append(py::make_tuple(offset, py::bytes(field), count, cause));
        }
        return losses;
      });
}

}  // namespace

void register_select(py::module_& module) {
  register_sinks(module);
  register_outcome(module);
  module.def(
      "select",
      [](const Plan& plan, const Block& block, Sink& sink, std::size_t begin,
         std::optional<std::size_t> limit, bool look_ahead, bool stop_at_malformed,
         std::vector<Stage*> stages, std::size_t end, std::vector<FieldId> watched, bool is_costly,
         double seconds) {
        return run_pass(plan, block, sink,
                        {begin, end, limit.value_or(SIZE_MAX), look_ahead, stop_at_malformed,
                         std::move(stages), std::move(watched), seconds},
                        is_costly);
      },
      "plan"_a, "block"_a, "sink"_a, "begin"_a = 0, "limit"_a = py::none(), "look_ahead"_a = false,
      "stop_at_malformed"_a = false, "stages"_a = py::tuple(), "end"_a = SIZE_MAX,
      "watched"_a = std::vector<FieldId>(), "is_costly"_a = false, "seconds"_a = Pass().seconds);
  module.def("line_times", &line_times, "plan"_a, "block"_a);
  module.def("median_time", &median_time, "plan"_a, "block"_a, "end"_a);
  module.def("find_subscribers", &find_subscribers, "plan"_a, "block"_a, "matcher"_a);
}

}  // namespace streamapi
