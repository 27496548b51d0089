// A compiled `where` rule, with SQL's three truth values.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <unordered_set>
#include <vector>

#include "rules/record.hpp"
#include "scan/strings.hpp"

namespace streamapi {

// Ordered so that `and` is the minimum and `or` the maximum.
enum class Truth : std::uint8_t { no, unknown, yes };

enum class Operator { equal, not_equal, less, less_or_equal, greater, greater_or_equal, glob };

class Expression {
 public:
  using Pointer = std::shared_ptr<Expression>;

  // Equality takes any number of literals, as `in` does; the rest take one. Ordering is numeric
  // when the literal is a number and not `quoted`.
  static Pointer compare(FieldId field, Operator op, const std::vector<std::string>& literals,
                         bool quoted);
  static Pointer has(FieldId field);
  static Pointer all_of(std::vector<Pointer> terms);
  static Pointer any_of(std::vector<Pointer> terms);
  static Pointer negate(Pointer term);
  // Each tests a list's items one by one; see Record::enter_list. Without the list, it is unknown.
  static Pointer any_item(FieldId list, Pointer term);
  static Pointer all_items(FieldId list, Pointer term);
  static Pointer count_items(FieldId list, Pointer term, Operator op, double bound);

  virtual ~Expression() = default;

  // Fields where a numeric ordering met text are added to `met_text`, if given.
  virtual Truth evaluate(Record& record, std::unordered_set<FieldId>* met_text) const = 0;
};

}  // namespace streamapi
