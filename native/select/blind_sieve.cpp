#include "select/blind_sieve.hpp"

#include <algorithm>
#include <stdexcept>
#include <utility>

namespace streamapi {
namespace {

std::vector<std::string_view> skimmed_names(const Plan& plan) {
  std::vector<std::string_view> names;
  for (const FieldId field : plan.skimmed) names.push_back(plan.fields.at(field).name);
  return names;
}

}  // namespace

BlindSieve::BlindSieve(const Plan& plan) : plan_(plan), skim_(skimmed_names(plan)) {}

std::vector<LineRun> BlindSieve::sieve(std::string_view block, std::size_t begin, std::size_t end) {
  std::vector<LineRun> runs;
  std::size_t denied = 0;
  const auto keep = [&](std::size_t line_end) {
    if (!runs.empty() && runs.back().end == begin) {
      runs.back().end = line_end;
    } else {
      runs.push_back({begin, line_end, std::exchange(denied, 0)});
    }
  };
  skim_.start(block, begin, end);
  while (const auto line_end = skim_.next()) {
    if (!is_granted()) {
      ++denied;
    } else if (skim_.value(0).value_or("").find(plan_.skimmed_needle) != block.npos) {
      keep(*line_end);
    }
    begin = *line_end;
  }
  keep(end);
  return runs;
}

bool BlindSieve::is_granted() {
  return !plan_.grant.where || plan_.grant.where->evaluate(*this, nullptr) == Truth::yes;
}

std::span<const Value> BlindSieve::values(FieldId field) {
  const auto place = std::ranges::find(plan_.skimmed, field);
  if (place == plan_.skimmed.end()) throw std::invalid_argument("a grant's field is not skimmed");
  const auto text = skim_.value(static_cast<std::size_t>(place - plan_.skimmed.begin()));
  if (!text) return {};
  value_ = typed_value(*text, Type::string);
  return {&value_, 1};
}

}  // namespace streamapi
