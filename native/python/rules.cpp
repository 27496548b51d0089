// Expressions and plans: what a grant and a query compile to.
#include <pybind11/stl.h>

#include <algorithm>

#include "python/bindings.hpp"
#include "rules/mask.hpp"
#include "rules/membership.hpp"

namespace py = pybind11;
using namespace py::literals;

namespace streamapi {
namespace {

void register_expressions(py::module_& module) {
  py::enum_<Operator>(module, "Operator")
      .value("equal", Operator::equal)
      .value("not_equal", Operator::not_equal)
      .value("less", Operator::less)
      .value("less_or_equal", Operator::less_or_equal)
      .value("greater", Operator::greater)
      .value("greater_or_equal", Operator::greater_or_equal)
      .value("glob", Operator::glob);
  py::class_<Membership, std::shared_ptr<Membership>>(module, "Membership")
      .def(py::init([](const std::vector<std::string_view>& texts) { return Membership(texts); }))
      .def(py::init([](const py::bytes& lines) {
        std::string_view rest = lines;
        std::vector<std::string_view> texts;
        texts.reserve(static_cast<std::size_t>(std::ranges::count(rest, '\n')));
        for (std::size_t end; (end = rest.find('\n')) != rest.npos; rest.remove_prefix(end + 1)) {
          texts.push_back(rest.substr(0, end));
        }
        return Membership(texts);
      }))
      .def("test", [](std::shared_ptr<Membership> self, FieldId field, Operator op) {
        return test_membership(field, op, std::move(self));
      });
  py::class_<Expression, Expression::Pointer>(module, "Expression")
      .def_static("compare", &Expression::compare)
      .def_static("has", &Expression::has)
      .def_static("all_of", &Expression::all_of)
      .def_static("any_of", &Expression::any_of)
      .def_static("negate", &Expression::negate)
      .def_static("any_item", &Expression::any_item)
      .def_static("all_items", &Expression::all_items)
      .def_static("count_items", &Expression::count_items);
}

void set_topics(Filter& filter, const std::vector<std::string>& patterns) {
  filter.topics = std::make_shared<TopicMatcher>();
  for (const std::string& pattern : patterns) filter.topics->subscribe(pattern, 0);
}

void set_projection(Plan& plan, const std::vector<std::string>& names) {
  auto& ranks = plan.projection.emplace();
  for (const std::string& name : names) {
    ranks.try_emplace(name, static_cast<std::uint32_t>(ranks.size()));
  }
}

}  // namespace

void register_rules(py::module_& module) {
  register_expressions(module);

  py::class_<KindRules, std::shared_ptr<KindRules>>(module, "KindRules");
  py::class_<Filter>(module, "Filter")
      .def_readwrite("where", &Filter::where)
      .def_readwrite("needle", &Filter::needle)
      .def_readwrite("since", &Filter::since)
      .def_readwrite("until", &Filter::until)
      .def("set_topics", &set_topics);
  py::class_<Plan>(module, "Plan")
      .def(py::init())
      .def("copy", [](const Plan& plan) { return plan; })
      .def("add_field", &Plan::add_field, "name"_a, "raw"_a)
      .def_readwrite("time", &Plan::time)
      .def_readwrite("key", &Plan::key)
      .def_readwrite("topic", &Plan::topic)
      .def_readwrite("throttled", &Plan::throttled)
      .def_readwrite("longest_line", &Plan::longest_line)
      .def_readwrite("is_restricted", &Plan::is_restricted)
      .def_readwrite("doubtful_from", &Plan::doubtful_from)
      .def_readwrite("skimmed_needle", &Plan::skimmed_needle)
      .def_readwrite("skimmed", &Plan::skimmed)
      .def_readwrite("tested", &Plan::tested)
      .def_readwrite("hidden", &Plan::hidden)
      .def_readwrite("allowed", &Plan::allowed)
      .def_readwrite("orders_fields", &Plan::orders_fields)
      .def_readwrite("kind_rules", &Plan::kind_rules)
      .def_readonly("grant", &Plan::grant)
      .def_readonly("query", &Plan::query)
      .def_readonly("witnesses", &Plan::witnesses)
      .def("hides", &Plan::hides, "name"_a)
      .def("set_projection", &set_projection)
      .def("set_pedigrees",
           [](Plan& plan, std::shared_ptr<PedigreeEvaluator> evaluator) {
             plan.pedigrees = std::move(evaluator);
             plan.pedigree = plan.add_field("pedigree", true);
             plan.views = plan.add_field("views", true);
           })
      .def("set_shard", [](Plan& plan, std::uint32_t index, std::uint32_t count) {
        plan.shard = {index, count};
      });

  py::enum_<Sight>(module, "Sight")
      .value("nothing", Sight::nothing)
      .value("some", Sight::some)
      .value("most", Sight::most)
      .value("whole", Sight::whole);
  // The plan's names must not change while the mask is in use.
  py::class_<Mask>(module, "Mask")
      .def(py::init<const Plan&, bool>(), "plan"_a, "projects"_a, py::keep_alive<1, 2>())
      .def("sight", &Mask::sight, "path"_a, "root_size"_a);
}

}  // namespace streamapi
