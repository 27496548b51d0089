#include <algorithm>

#include "fuzz/harness.hpp"
#include "parsers/vcf/parser.hpp"
#include "parsers/vcf/rules.hpp"
#include "sinks/ga4gh_sink.hpp"
#include "sinks/vcf_sink.hpp"

using namespace streamapi;
using namespace streamapi::vcf;

namespace {

std::shared_ptr<Roster> roster(std::size_t count) {
  std::vector<std::string> names = {"S1", "1234567", "Patient3"};
  names.resize(count);
  return std::make_shared<Roster>(std::move(names));
}

std::shared_ptr<VcfParser> make_parser(fuzz::Input& input) {
  auto parser = std::make_shared<VcfParser>();
  parser->samples = roster(input.flag() ? 0 : 3);
  parser->has_percent_escapes = input.flag();
  if (input.flag()) return parser;
  const Declaration integer{Type::integer, false, true}, integers{Type::integer, true, true};
  const Declaration numbers{Type::number, true, true}, texts{Type::string, true, true};
  parser->info = {{"AC", integers}, {"AN", integer},     {"AF", numbers},
                  {"END", integer}, {"SVLEN", integers}, {"DB", {Type::boolean, false, true}},
                  {"S", texts}};
  parser->calls = {{"GT", {Type::string, false, true}}, {"DP", integer}, {"GL", numbers}};
  using enum Spread::Kind;
  parser->info_spreads = {
      {"AC", {per_alt}}, {"END", {one}}, {"S", {by_allele_name, 0, 1}}, {"B", {by_change}}};
  parser->call_spreads = {{"DP", {per_allele}}, {"GL", {per_genotype}}};
  return parser;
}

std::shared_ptr<VariantRules> make_rules(fuzz::Input& input, bool has_samples) {
  auto rules = std::make_shared<VariantRules>();
  for (const std::string_view name : kMemberNames) rules->shown.push_back(member_named(name));
  if (input.flag()) std::erase(rules->shown, Member::id);
  rules->sent = rules->shown;
  if (input.flag()) std::erase(rules->sent, Member::info);
  rules->info_keys = {input.flag(), {"AC", "AN", "AF", "END"}};
  rules->call_keys = {input.flag(), {"GT"}};
  if (input.flag()) rules->info_keys = rules->call_keys = {true, {}};
  if (has_samples) {
    using Columns = std::vector<std::uint32_t>;
    rules->recounts = input.flag();
    rules->is_subset = rules->recounts;
    rules->carriers_only = rules->recounts && input.flag();
    rules->permitted = SampleSet(rules->recounts ? Columns{0, 2} : Columns{0, 1, 2});
    rules->chosen = input.flag() ? SampleSet({2, 0}) : rules->permitted;
  } else {
    std::erase(rules->sent, Member::calls);
  }
  if (input.flag()) {
    rules->regions.push_back(std::make_shared<Regions>(
        std::vector<Region>{{"1", 10, 20}, {"1", 500, 1000}, {"X", 1, 1}}));
  }
  if (input.flag()) {
    const bool withholds_rare = input.flag();
    rules->cohort =
        input.flag()
            ? roster(3)
            : std::make_shared<Roster>(std::vector<std::string>{"Patient3", "absent", "S1"});
    rules->consent = std::make_shared<Consent>(
        Consent{withholds_rare ? 2u : 1u, withholds_rare, true, {true}, roster(0), {true, {}}});
  }
  return rules;
}

Expression::Pointer condition(Plan& plan, bool has_samples) {
  std::vector<Expression::Pointer> terms;
  for (const char* name : {"end", "qual", "id", "alt", "filter", "info.AF", "info.S", "info.DB"}) {
    terms.push_back(
        Expression::compare(plan.add_field(name, false), Operator::greater, {"50"}, false));
  }
  if (has_samples) {
    terms.push_back(
        Expression::compare(plan.add_field("calls.GT", false), Operator::glob, {"*1"}, false));
    terms.push_back(
        Expression::compare(plan.add_field("calls.GL", false), Operator::less, {"0"}, false));
  }
  return Expression::any_of(std::move(terms));
}

// The VCF that is written has as many lines as there are records, and reads back without a fault.
void check_vcf_output(const fuzz::Input& input, const std::shared_ptr<VcfParser>& parser,
                      const Plan& plan, std::size_t sample_count, std::ptrdiff_t records) {
  VcfSink sink;
  select(plan, input.block(parser), {}, sink);
  VcfParser written = *parser;
  written.samples = roster(sample_count);
  VcfRows rows(written);
  rows.parse(sink.out.view(), 0, sink.out.size());
  fuzz::require(std::ranges::count(rows.lines, nullptr, &Line::fault) == records,
                "each record is written as a well-formed VCF line");
}

void check_ga4gh_output(const fuzz::Input& input, const std::shared_ptr<VcfParser>& parser,
                        const Plan& plan, std::size_t sample_count) {
  Ga4ghSink sink(/*with_cursors=*/true, "set",
                 std::vector<std::string>(sample_count, R"("callSetId":"c")"));
  select(plan, input.block(parser), {}, sink);
  fuzz::check_records(sink.out.view(), plan);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  fuzz::Input input({data, size});
  const auto parser = make_parser(input);
  const auto rules = make_rules(input, parser->sample_count() > 0);
  Plan plan;
  plan.kind_rules = rules;
  if (input.flag()) plan.query.where = condition(plan, parser->sample_count() > 0);
  const std::string records = fuzz::check_reader(input, parser, plan);
  if (const auto count = std::ranges::count(records, '\n')) {
    check_vcf_output(input, parser, plan, rules->chosen.size(), count);
    check_ga4gh_output(input, parser, plan, rules->chosen.size());
  }
  return 0;
}
