// The fan-out of live blocks.
#include "fanout/fanout.hpp"

#include <pybind11/stl.h>

#include "python/bindings.hpp"

namespace py = pybind11;
using namespace py::literals;

namespace streamapi {
namespace {

using SealedBlock = std::pair<const Block*, std::optional<std::shared_ptr<SealedCursors>>>;

RoundReport run_round(Fanout& fanout, const Plan& topics, const std::vector<SealedBlock>& blocks,
                      std::unordered_map<std::size_t, std::string> checkpoints, double time) {
  Round round{&topics, {}, std::move(checkpoints), time};
  for (const auto& [block, cursors] : blocks)
    round.blocks.push_back({block, cursors.value_or(nullptr)});
  // Safe without the GIL: plans and blocks are only read, and one thread owns the rest.
  const py::gil_scoped_release released;
  return fanout.run(round);
}

void register_report(py::module_& module) {
  py::class_<Tally, std::shared_ptr<Tally>>(module, "Tally")
      .def_property_readonly("records", [](const Tally& tally) { return tally.records.load(); })
      .def_property_readonly("bytes", [](const Tally& tally) { return tally.bytes.load(); })
      .def_property_readonly("denied", [](const Tally& tally) { return tally.denied.load(); })
      .def_property_readonly("unmet", [](const Tally& tally) { return tally.search.unmet; })
      .def_property_readonly("witnesses", [](const Tally& tally) { return tally.search.witnesses; })
      .def_property_readonly("sent_at", [](const Tally& tally) { return tally.sent_at.load(); });
  py::class_<RoundReport>(module, "RoundReport")
      .def_readonly("passed_over", &RoundReport::passed_over)
      .def_readonly("costly", &RoundReport::costly)
      .def_property_readonly("shortfalls",
                             [](const RoundReport& report) {
                               py::list all;
                               for (const auto& [wire, sockets] : report.shortfalls) {
                                 all.append(py::make_tuple(py::bytes(wire), sockets));
                               }
                               return all;
                             })
      .def_property_readonly("relayed", [](const RoundReport& report) {
        py::list all;
        for (const auto& [id, body] : report.relayed) {
          all.append(py::make_tuple(id, py::bytes(body)));
        }
        return all;
      });
}

}  // namespace

void register_fanout(py::module_& module) {
  register_report(module);
  py::enum_<Envelope>(module, "Envelope")
      .value("bare", Envelope::bare)
      .value("chunked", Envelope::chunked)
      .value("text_message", Envelope::text_message)
      .value("binary_message", Envelope::binary_message);
  module.attr("TEXT_MESSAGE_BYTES") = kTextMessageBytes;
  py::class_<Budget>(module, "Budget")
      .def(py::init())
      .def("start", &Budget::start)
      .def("charge", &Budget::charge, "bytes"_a);

  py::class_<Fanout>(module, "Fanout")
      .def(py::init<std::size_t>(), "threads"_a)
      .def(
          "add_audience",
          [](Fanout& fanout, AudienceId id, const Plan& plan, Sink& sink,
             std::vector<std::string> patterns, std::size_t checkpoint,
             const std::vector<Notice>& warned, std::vector<Stage*> stages) {
            AudienceOptions options{&plan,      &sink, std::move(patterns),
                                    checkpoint, {},    std::move(stages)};
            for (const Notice& notice : warned)
              options.warned.emplace_back(notice.kind, notice.detail);
            return fanout.add_audience(id, std::move(options));
          },
          "id"_a, "plan"_a, "sink"_a, "patterns"_a, "checkpoint"_a, "warned"_a, "stages"_a)
      .def("remove_audience", &Fanout::remove_audience, "id"_a)
      .def("search", &Fanout::search, "id"_a, "fields"_a, "enough"_a)
      .def("add_socket", &Fanout::add_socket, "id"_a, "socket"_a, "envelope"_a)
      .def("remove_socket", &Fanout::remove_socket, "id"_a, "socket"_a)
      .def("set_relayed", &Fanout::set_relayed, "id"_a, "is_relayed"_a)
      .def("run", &run_round, "topics"_a, "blocks"_a, "checkpoints"_a, "time"_a);
}

}  // namespace streamapi
