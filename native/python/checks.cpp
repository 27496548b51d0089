// The checks of one block. Each runs without the GIL: it only reads the block and its own rules.
#include <pybind11/stl.h>

#include "checks/cells.hpp"
#include "checks/variants.hpp"
#include "python/bindings.hpp"

namespace py = pybind11;
using namespace py::literals;

namespace streamapi {
namespace {

using KeyRules = std::unordered_map<std::string, std::tuple<std::string, std::string, bool>>;

// A field's name is the data's own, and need not be UTF-8.
py::list to_python(const std::vector<Fault>& faults) {
  py::list list;
  for (const Fault& fault : faults) {
    const py::object field = py::bytes(fault.field).attr("decode")("utf-8", "replace");
    list.append(py::make_tuple(fault.offset, field, fault.cause, fault.sample));
  }
  return list;
}

int to_count(const std::string& number) {
  if (number == "A") return KeyRule::kPerAlt;
  if (number == "R") return KeyRule::kPerAllele;
  if (number == "G") return KeyRule::kPerGenotype;
  const bool is_count = !number.empty() && number.size() < 10 &&
                        number.find_first_not_of("0123456789") == std::string::npos;
  return is_count ? std::stoi(number) : KeyRule::kAny;
}

StringMap<KeyRule> to_rules(const KeyRules& given) {
  StringMap<KeyRule> rules;
  for (const auto& [key, rule] : given) {
    const auto& [number, type, is_never_negative] = rule;
    const bool is_typed = type == "Integer" || type == "Float" || type == "Character";
    const char initial = type == "Flag" ? '\0' : is_typed ? type[0] : 'S';
    rules[key] = {initial, to_count(number), is_never_negative};
  }
  return rules;
}

}  // namespace

void register_checks(py::module_& module) {
  py::class_<CellChecks>(module, "CellChecks")
      .def(py::init([](std::size_t longest_line, std::vector<std::string> required,
                       const std::unordered_map<std::string, Type>& types,
                       std::optional<std::string> time, const std::vector<std::string>& opened) {
             return CellChecks{longest_line,
                               std::move(required),
                               {types.begin(), types.end()},
                               std::move(time),
                               {opened.begin(), opened.end()}};
           }),
           "longest_line"_a, "required"_a, "types"_a, "time"_a, "opened"_a)
      .def_readwrite("opens_misfits", &CellChecks::opens_misfits)
      .def_readwrite("paths", &CellChecks::paths)
      .def_readwrite("reports_doubts", &CellChecks::reports_doubts)
      .def("run", [](const CellChecks& checks, const Block& block) {
        std::vector<JsonValue> opened;
        const auto faults = [&] {
          const py::gil_scoped_release released;
          return check_cells(checks, block, opened);
        }();
        py::list values;
        for (const JsonValue& value : opened) {
          values.append(py::make_tuple(value.offset, value.field, py::bytes(value.text)));
        }
        return py::make_tuple(to_python(faults), values);
      });

  py::class_<VariantChecks>(module, "VariantChecks")
      .def(py::init([](std::size_t longest_line, bool looks_at_info, bool looks_at_samples,
                       const KeyRules& info, const KeyRules& calls) {
             return VariantChecks{longest_line, looks_at_info, looks_at_samples, to_rules(info),
                                  to_rules(calls)};
           }),
           "longest_line"_a, "looks_at_info"_a, "looks_at_samples"_a, "info"_a, "calls"_a)
      .def("run", [](const VariantChecks& checks, const Block& block) {
        return to_python([&] {
          const py::gil_scoped_release released;
          return check_variants(checks, block);
        }());
      });
}

}  // namespace streamapi
