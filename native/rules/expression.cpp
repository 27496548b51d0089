#include "rules/expression.hpp"

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "rules/glob.hpp"
#include "rules/membership.hpp"
#include "scan/scalars.hpp"

namespace streamapi {
namespace {

using MetText = std::unordered_set<FieldId>*;

Truth to_truth(bool holds) { return holds ? Truth::yes : Truth::no; }

Truth opposite(Truth truth) {
  return truth == Truth::unknown ? truth : to_truth(truth == Truth::no);
}

std::optional<double> number_in(const Value& value) {
  const auto number = parse_number(value.text);
  return number || value.type != Type::number ? number : parse_non_finite(value.text);
}

// A test of one field, which any element of a list may pass.
template <typename Test>
class FieldTest final : public Expression {
 public:
  FieldTest(FieldId field, Test test) : field_(field), test_(std::move(test)) {}

  Truth evaluate(Record& record, MetText met_text) const override {
    const std::span<const Value> values = record.values(field_);
    Truth result = values.empty() ? Truth::unknown : Truth::no;
    for (const Value& value : values) {
      result = std::max(result, value.type == Type::null ? Truth::unknown : test_(value, met_text));
      if (result == Truth::yes) break;
    }
    return result;
  }

 private:
  FieldId field_;
  Test test_;
};

template <typename Test>
Expression::Pointer field_test(FieldId field, Test test) {
  return std::make_shared<FieldTest<Test>>(field, std::move(test));
}

// A double cannot tell such integers apart, and identifiers are often that long.
std::optional<std::string> long_integer(std::string_view text) {
  constexpr std::size_t kExactDigits = 15;
  const auto decimal = text.size() > kExactDigits ? split_decimal(text) : std::nullopt;
  if (!decimal || !decimal->is_integer()) return std::nullopt;
  std::string_view digits = decimal->whole;
  digits.remove_prefix(std::min(digits.find_first_not_of('0'), digits.size()));
  if (digits.size() <= kExactDigits) return std::nullopt;
  return std::string(decimal->negative, '-').append(digits);
}

Truth is_ordered(Operator op, std::partial_ordering order) {
  if (order == std::partial_ordering::unordered) return Truth::unknown;
  if (order == 0)
    return to_truth(op == Operator::less_or_equal || op == Operator::greater_or_equal);
  return to_truth((order < 0) == (op == Operator::less || op == Operator::less_or_equal));
}

class Presence final : public Expression {
 public:
  explicit Presence(FieldId field) : field_(field) {}

  Truth evaluate(Record& record, MetText) const override {
    return to_truth(std::ranges::any_of(
        record.values(field_), [](const Value& value) { return value.type != Type::null; }));
  }

 private:
  FieldId field_;
};

// `and` or `or`: one term that is `decisive` settles it.
Truth join(Truth decisive, std::size_t count, auto test) {
  Truth result = opposite(decisive);
  for (std::size_t term = 0; term < count; ++term) {
    const Truth truth = test(term);
    if (truth == decisive) return truth;
    if (truth == Truth::unknown) result = truth;
  }
  return result;
}

class Junction final : public Expression {
 public:
  Junction(std::vector<Pointer> terms, Truth decisive)
      : terms_(std::move(terms)), decisive_(decisive) {}

  Truth evaluate(Record& record, MetText met_text) const override {
    return join(decisive_, terms_.size(),
                [&](std::size_t term) { return terms_[term]->evaluate(record, met_text); });
  }

 private:
  std::vector<Pointer> terms_;
  Truth decisive_;
};

class Negation final : public Expression {
 public:
  explicit Negation(Pointer term) : term_(std::move(term)) {}

  Truth evaluate(Record& record, MetText met_text) const override {
    return opposite(term_->evaluate(record, met_text));
  }

 private:
  Pointer term_;
};

// `judge` is given the number of items, and a function that tests one.
template <typename Judge>
class ListTest final : public Expression {
 public:
  ListTest(FieldId list, Pointer term, Judge judge)
      : list_(list), term_(std::move(term)), judge_(judge) {}

  Truth evaluate(Record& record, MetText met_text) const override {
    const std::optional<std::size_t> count = record.enter_list(list_);
    if (!count) return Truth::unknown;
    const Truth truth = judge_(*count, [&](std::size_t item) {
      record.move_to_item(item);
      return term_->evaluate(record, met_text);
    });
    record.leave_list();
    return truth;
  }

 private:
  FieldId list_;
  Pointer term_;
  Judge judge_;
};

template <typename Judge>
Expression::Pointer list_test(FieldId list, Expression::Pointer term, Judge judge) {
  return std::make_shared<ListTest<Judge>>(list, std::move(term), judge);
}

}  // namespace

Membership::Membership(std::span<const std::string_view> literals) : texts_(literals) {
  for (const std::string_view literal : literals) {
    if (const auto number = parse_number(literal)) {
      numbers_.insert(*number);
      if (auto digits = long_integer(literal)) {
        long_integers_.insert(std::move(*digits));
      } else {
        short_numbers_.insert(*number);
      }
    }
    if (const auto truth = parse_boolean(literal)) truths_.insert(*truth);
  }
}

Truth Membership::holds(const Value& value) const {
  if ((value.type == Type::integer || value.type == Type::number) && !numbers_.empty()) {
    const auto number = number_in(value);
    if (const auto digits = long_integers_.empty() ? std::nullopt : long_integer(value.text)) {
      return to_truth(long_integers_.contains(*digits) || short_numbers_.contains(*number));
    }
    const bool is_known = number && !std::isnan(*number);
    if (is_known && numbers_.contains(*number)) return Truth::yes;
    // A literal that is no number may still be the value's text.
    if (!(is_known && std::isfinite(*number)) && texts_.contains(value.text)) return Truth::yes;
    return is_known ? Truth::no : Truth::unknown;
  }
  if (value.type == Type::boolean && !truths_.empty()) {
    const auto truth = parse_boolean(value.text);
    if (truth) return to_truth(truths_.contains(*truth));
    return texts_.contains(value.text) ? Truth::yes : Truth::unknown;
  }
  return to_truth(texts_.contains(value.text));
}

Expression::Pointer test_membership(FieldId field, Operator op,
                                    std::shared_ptr<const Membership> members) {
  return field_test(field, [op, set = std::move(members)](const Value& value, MetText) {
    const Truth is_member = set->holds(value);
    return op == Operator::equal ? is_member : opposite(is_member);
  });
}

Expression::Pointer Expression::compare(FieldId field, Operator op,
                                        const std::vector<std::string>& literals, bool quoted) {
  if (op == Operator::equal || op == Operator::not_equal) {
    const std::vector<std::string_view> texts(literals.begin(), literals.end());
    return test_membership(field, op, std::make_shared<Membership>(texts));
  }
  if (literals.size() != 1) throw std::invalid_argument("this operator takes one literal");
  const std::string& literal = literals.front();
  if (op == Operator::glob) {
    return field_test(field, [literal](const Value& value, MetText) {
      return to_truth(glob_matches(literal, value.text));
    });
  }
  if (const auto bound = parse_number(literal); bound && !quoted) {
    return field_test(field, [field, op, bound = *bound](const Value& value, MetText met_text) {
      if (const auto number = number_in(value)) return is_ordered(op, *number <=> bound);
      if (met_text != nullptr && !value.text.empty()) met_text->insert(field);
      return Truth::unknown;
    });
  }
  return field_test(field, [op, literal](const Value& value, MetText) {
    return is_ordered(op, value.text <=> std::string_view(literal));
  });
}

Expression::Pointer Expression::has(FieldId field) { return std::make_shared<Presence>(field); }

Expression::Pointer Expression::all_of(std::vector<Pointer> terms) {
  return std::make_shared<Junction>(std::move(terms), Truth::no);
}

Expression::Pointer Expression::any_of(std::vector<Pointer> terms) {
  return std::make_shared<Junction>(std::move(terms), Truth::yes);
}

Expression::Pointer Expression::negate(Pointer term) {
  return std::make_shared<Negation>(std::move(term));
}

Expression::Pointer Expression::any_item(FieldId list, Pointer term) {
  return list_test(list, std::move(term),
                   [](std::size_t count, auto test) { return join(Truth::yes, count, test); });
}

Expression::Pointer Expression::all_items(FieldId list, Pointer term) {
  return list_test(list, std::move(term),
                   [](std::size_t count, auto test) { return join(Truth::no, count, test); });
}

Expression::Pointer Expression::count_items(FieldId list, Pointer term, Operator op, double bound) {
  if (op == Operator::glob) throw std::invalid_argument("a count is compared with a number");
  return list_test(list, std::move(term), [op, bound](std::size_t count, auto test) {
    // Once the bound is passed, no further item changes the answer.
    double passed = 0;
    for (std::size_t item = 0; item < count && passed <= bound; ++item) {
      passed += test(item) == Truth::yes;
    }
    if (op != Operator::equal && op != Operator::not_equal) return is_ordered(op, passed <=> bound);
    return to_truth((passed == bound) == (op == Operator::equal));
  });
}

}  // namespace streamapi
