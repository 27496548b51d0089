// The VCF format, the rules for variants, and the sinks that only take variants.
#include <pybind11/stl.h>

#include "formats/vcf/format.hpp"
#include "formats/vcf/rules.hpp"
#include "python/bindings.hpp"
#include "select/block.hpp"
#include "sinks/ga4gh_sink.hpp"
#include "sinks/vcf_sink.hpp"

namespace py = pybind11;
using namespace py::literals;

namespace streamapi {
namespace {

using namespace vcf;
using Names = std::vector<std::string>;
using Declarations = std::unordered_map<std::string, std::pair<Type, bool>>;

StringMap<Declaration> declare(const Declarations& given) {
  StringMap<Declaration> declarations;
  for (const auto& [key, shape] : given) declarations[key] = {shape.first, shape.second, true};
  return declarations;
}

std::shared_ptr<VcfFormat> make_format(const Declarations& info, const Declarations& calls,
                                       std::size_t sample_count, bool has_percent_escapes) {
  auto format = std::make_shared<VcfFormat>();
  format->info = declare(info);
  format->calls = declare(calls);
  format->sample_count = sample_count;
  format->has_percent_escapes = has_percent_escapes;
  return format;
}

std::vector<Member> members_named(const Names& names) {
  std::vector<Member> members;
  for (const std::string& name : names) members.push_back(member_named(name));
  return members;
}

std::shared_ptr<VariantRules> make_rules(const Names& shown,
                                         const std::vector<std::uint32_t>& permitted, bool recounts,
                                         bool carriers_only, const Names& sent,
                                         std::pair<bool, StringSet> info_keys,
                                         std::pair<bool, StringSet> call_keys,
                                         const std::vector<std::uint32_t>& chosen,
                                         std::vector<std::vector<Region>> regions) {
  auto rules = std::make_shared<VariantRules>();
  rules->shown = members_named(shown);
  rules->permitted = SampleSet(permitted);
  rules->recounts = recounts;
  rules->carriers_only = carriers_only;
  rules->sent = members_named(sent);
  rules->info_keys = {info_keys.first, std::move(info_keys.second)};
  rules->call_keys = {call_keys.first, std::move(call_keys.second)};
  rules->chosen = SampleSet(chosen);
  for (std::vector<Region>& each : regions) rules->regions.emplace_back(std::move(each));
  return rules;
}

py::set find_contigs(const Block& block) {
  VcfRows rows(dynamic_cast<const VcfFormat&>(*block.format));
  {
    // Safe without the GIL: the block is immutable, and the caller's argument keeps it alive.
    py::gil_scoped_release released;
    rows.parse(block.text(), block.begin, block.end);
  }
  py::set contigs;
  std::string_view last;
  for (std::size_t row = 0; row < rows.lines.size(); ++row) {
    if (rows.lines[row].fault == nullptr && rows.columns[row].chrom != last) {
      contigs.add(py::bytes(last = rows.columns[row].chrom));
    }
  }
  return contigs;
}

}  // namespace

void register_variants(py::module_& module) {
  py::class_<VcfFormat, Format, std::shared_ptr<VcfFormat>>(module, "VcfFormat")
      .def(py::init(&make_format), "info"_a, "calls"_a, "sample_count"_a, "has_percent_escapes"_a);
  py::class_<VariantRules, FormatRules, std::shared_ptr<VariantRules>>(module, "VariantRules")
      .def(py::init(&make_rules), py::kw_only(), "shown"_a, "permitted"_a, "recounts"_a,
           "carriers_only"_a, "sent"_a, "info_keys"_a, "call_keys"_a, "chosen"_a, "regions"_a)
      .def_readwrite("hides_lengths", &VariantRules::hides_lengths);
  py::class_<VcfSink, Sink>(module, "VcfSink").def(py::init());
  py::class_<Ga4ghSink, Sink>(module, "Ga4ghSink")
      .def(py::init<bool, std::string, Names>(), "cursors"_a, "set_id"_a, "call_sets"_a);
  module.def("find_contigs", &find_contigs, "block"_a);
}

}  // namespace streamapi
