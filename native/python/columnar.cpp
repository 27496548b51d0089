// Record batches that Python has read, taken over through the capsules of the C data interface.
#include <pybind11/stl.h>

#include "parsers/columnar/extremes.hpp"
#include "parsers/columnar/parser.hpp"
#include "parsers/vcf/rules.hpp"
#include "parsers/vcf/sites.hpp"
#include "python/bindings.hpp"
#include "rules/mask.hpp"

namespace py = pybind11;
using namespace py::literals;

namespace streamapi {
namespace {

struct WantedTexts {
  StringSet texts;
};

std::shared_ptr<columnar::ColumnarParser> import_batch(const py::object& batch) {
  const py::tuple capsules = batch.attr("__arrow_c_array__")();
  return std::make_shared<columnar::ColumnarParser>(
      *capsules[0].cast<py::capsule>().get_pointer<ArrowSchema>(),
      *capsules[1].cast<py::capsule>().get_pointer<ArrowArray>());
}

// Which of a file's columns a rule of the plan reads, or, if it `sends`, the plan lets out.
std::vector<std::string> needed_columns(const Plan& plan, std::vector<std::string> names,
                                        bool sends) {
  if (dynamic_cast<const vcf::VariantRules*>(plan.kind_rules.get())) {
    if (!vcf::needs_calls(plan, sends)) std::erase(names, "calls");
    return names;
  }
  const Mask mask(plan, /*projects=*/true);
  std::erase_if(names, [&](const std::string& name) {
    if (sends && mask.sight(name, 0) != Sight::nothing) return false;
    return !is_disguise_of(name, plan.tested) &&
           std::ranges::none_of(plan.fields, [&](const Field& field) {
             return json::path_after(name, field.name).has_value();
           });
  });
  return names;
}

py::list column_extremes(std::string_view footer, std::size_t column) {
  py::list groups;
  for (const columnar::Extremes& found : columnar::extremes_of(footer, column)) {
    groups.append(found ? py::make_tuple(py::bytes(found->first), py::bytes(found->second))
                        : py::object(py::none()));
  }
  return groups;
}

}  // namespace

void register_columnar(py::module_& module) {
  using columnar::ColumnarParser;
  module.attr("ROW_BYTES") = columnar::kRowBytes;
  module.def("row_filler", &columnar::filler);
  module.def("needed_columns", &needed_columns, "plan"_a, "names"_a, "sends"_a);
  module.def("column_extremes", &column_extremes, "footer"_a, "column"_a);
  py::class_<WantedTexts>(module, "WantedTexts").def(py::init<StringSet>(), "texts"_a);
  py::class_<ColumnarParser, CellParser, std::shared_ptr<ColumnarParser>>(module, "ColumnarParser")
      .def(py::init(&import_batch), "batch"_a)
      .def(
          "keep_only",
          [](ColumnarParser& parser, std::size_t column, const WantedTexts& set) {
            return parser.keep_only(column, set.texts);
          },
          "column"_a, "texts"_a);
}

}  // namespace streamapi
