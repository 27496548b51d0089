// The VCF parser, the rules for variants, and the sinks that only take variants.
#include <pybind11/stl.h>

#include "parsers/vcf/parser.hpp"
#include "parsers/vcf/rules.hpp"
#include "parsers/vcf/sites.hpp"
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

using Spreads = std::unordered_map<std::string, Spread>;

std::shared_ptr<VcfParser> make_parser(const Declarations& info, const Declarations& calls,
                                       const Spreads& info_spreads, const Spreads& call_spreads,
                                       std::shared_ptr<Roster> samples, bool has_percent_escapes) {
  auto parser = std::make_shared<VcfParser>();
  parser->info = declare(info);
  parser->calls = declare(calls);
  parser->info_spreads = {info_spreads.begin(), info_spreads.end()};
  parser->call_spreads = {call_spreads.begin(), call_spreads.end()};
  parser->samples = std::move(samples);
  parser->has_percent_escapes = has_percent_escapes;
  return parser;
}

std::shared_ptr<Consent> make_consent(std::uint64_t least_count, bool withholds_rare,
                                      bool hides_names, const std::vector<std::uint32_t>& named,
                                      Names withdrawn, std::pair<bool, StringSet> shown_info) {
  std::vector<bool> is_named(named.empty() ? 0 : std::ranges::max(named) + std::size_t{1});
  for (const std::uint32_t column : named) is_named[column] = true;
  return std::make_shared<Consent>(Consent{least_count,
                                           withholds_rare,
                                           hides_names,
                                           std::move(is_named),
                                           std::make_shared<Roster>(std::move(withdrawn)),
                                           {shown_info.first, std::move(shown_info.second)}});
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
                                         const std::vector<std::shared_ptr<Regions>>& regions) {
  auto rules = std::make_shared<VariantRules>();
  rules->shown = members_named(shown);
  rules->permitted = SampleSet(permitted);
  rules->recounts = recounts;
  rules->carriers_only = carriers_only;
  rules->sent = members_named(sent);
  rules->info_keys = {info_keys.first, std::move(info_keys.second)};
  rules->call_keys = {call_keys.first, std::move(call_keys.second)};
  rules->chosen = SampleSet(chosen);
  rules->regions.assign(regions.begin(), regions.end());
  return rules;
}

using Person = std::tuple<std::uint32_t, std::string, std::string>;

std::shared_ptr<SampleList> make_sample_list(std::shared_ptr<Roster> cohort,
                                             std::vector<std::uint32_t> columns,
                                             const std::vector<std::array<Person, 3>>& given) {
  std::vector<SampleList::Trio> trios;
  for (const auto& people : given) {
    std::ranges::transform(people, trios.emplace_back().begin(), [](const Person& person) {
      const auto& [place, sex, affected] = person;
      return SampleList::Person{place, sex, affected};
    });
  }
  return std::make_shared<SampleList>(std::move(cohort), std::move(columns), std::move(trios));
}

py::set find_contigs(const Block& block) {
  VcfRows rows(dynamic_cast<const VcfParser&>(*block.parser));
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

py::tuple abridge_block(const Block& block, std::uint64_t address, std::size_t longest_line) {
  Sites sites;
  {
    // Safe without the GIL: the block is immutable, and the caller's argument keeps it alive.
    py::gil_scoped_release released;
    sites = abridge(dynamic_cast<const VcfParser&>(*block.parser), block.text(), block.begin,
                    block.locator, address, longest_line);
  }
  return py::make_tuple(py::bytes(sites.text), py::bytes(sites.places));
}

std::unique_ptr<Block> join_sites(
    const std::vector<std::tuple<std::uint64_t, py::bytes, py::bytes>>& given,
    std::shared_ptr<VcfParser> parser, const py::bytes& prefix) {
  std::vector<Stretch> stretches;
  std::size_t size = 0, place_bytes = 0;
  for (const auto& [address, text, places] : given) {
    stretches.push_back({address, text, places});
    size += stretches.back().text.size();
    place_bytes += stretches.back().places.size();
  }
  Locator locator{prefix, {}};
  // Safe without the GIL: bytes are immutable, and `given` keeps them alive.
  py::gil_scoped_release released;
  locator.segments.reserve(place_bytes / sizeof(std::uint64_t));
  auto buffer = std::make_shared<Buffer>(size);
  for (const Stretch& stretch : stretches) append_sites(stretch, *buffer, locator);
  return std::make_unique<Block>(std::move(buffer), 0, size, std::move(parser), std::move(locator));
}

}  // namespace

void register_variants(py::module_& module) {
  py::class_<Roster, std::shared_ptr<Roster>>(module, "Roster").def(py::init<Names>(), "names"_a);
  py::enum_<Spread::Kind>(module, "SpreadKind")
      .value("unknown", Spread::Kind::unknown)
      .value("one", Spread::Kind::one)
      .value("fixed", Spread::Kind::fixed)
      .value("per_alt", Spread::Kind::per_alt)
      .value("per_allele", Spread::Kind::per_allele)
      .value("per_genotype", Spread::Kind::per_genotype)
      .value("by_allele_name", Spread::Kind::by_allele_name)
      .value("by_change", Spread::Kind::by_change);
  py::class_<Spread>(module, "Spread")
      .def(py::init<Spread::Kind, std::size_t, std::optional<std::size_t>>(), "kind"_a,
           "place"_a = 0, "number_place"_a = py::none());
  py::class_<VcfParser, Parser, std::shared_ptr<VcfParser>>(module, "VcfParser")
      .def(py::init(&make_parser), "info"_a, "calls"_a, "info_spreads"_a, "call_spreads"_a,
           "samples"_a.none(false), "has_percent_escapes"_a)
      .def("abridged",
           [](const VcfParser& parser) {
             auto copy = std::make_shared<VcfParser>(parser);
             copy->is_abridged = true;
             return copy;
           })
      .def_readwrite("subfields", &VcfParser::subfields)
      .def_readwrite("is_ragged", &VcfParser::is_ragged);
  py::class_<SampleList, std::shared_ptr<SampleList>>(module, "SampleList")
      .def(py::init(&make_sample_list), "cohort"_a.none(false), "columns"_a, "trios"_a);
  py::class_<Regions, std::shared_ptr<Regions>>(module, "Regions")
      .def(py::init<std::vector<Region>>(), "regions"_a);
  py::class_<Consent, std::shared_ptr<Consent>>(module, "Consent")
      .def(py::init(&make_consent), py::kw_only(), "least_count"_a, "withholds_rare"_a,
           "hides_names"_a, "named"_a, "withdrawn"_a, "shown_info"_a)
      .def("hides_name_in", &Consent::hides_name_in, "text"_a, "cohort"_a);
  py::class_<VariantRules, KindRules, std::shared_ptr<VariantRules>>(module, "VariantRules")
      .def(py::init(&make_rules), py::kw_only(), "shown"_a, "permitted"_a, "recounts"_a,
           "carriers_only"_a, "sent"_a, "info_keys"_a, "call_keys"_a, "chosen"_a, "regions"_a)
      .def(
          "set_cohort",
          [](VariantRules& rules, std::shared_ptr<Roster> cohort,
             std::shared_ptr<Consent> consent) {
            rules.cohort = std::move(cohort);
            rules.consent = std::move(consent);
          },
          "cohort"_a.none(false), "consent"_a)
      .def(
          "set_lists",
          [](VariantRules& rules, std::shared_ptr<SampleList> asked,
             std::shared_ptr<SampleList> permitted) {
            rules.asked_list = std::move(asked);
            rules.permitted_list = std::move(permitted);
          },
          "asked"_a, "permitted"_a)
      .def_readwrite("is_subset", &VariantRules::is_subset)
      .def_readwrite("hides_lengths", &VariantRules::hides_lengths);
  py::class_<VcfSink, Sink>(module, "VcfSink").def(py::init());
  py::class_<Ga4ghSink, Sink>(module, "Ga4ghSink")
      .def(py::init<bool, std::string, Names>(), "cursors"_a, "set_id"_a, "call_sets"_a);
  module.def("abridge", &abridge_block, "block"_a, "address"_a, "longest_line"_a);
  module.def("join_sites", &join_sites, "stretches"_a, "parser"_a, "prefix"_a);
  module.def("find_contigs", &find_contigs, "block"_a);
}

}  // namespace streamapi
