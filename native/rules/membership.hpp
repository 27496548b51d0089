// The values that `=` and `in` test against. Any number of plans can share one set.
#pragma once

#include <memory>
#include <span>
#include <string_view>
#include <unordered_set>

#include "rules/expression.hpp"
#include "scan/text_set.hpp"

namespace streamapi {

class Membership {
 public:
  explicit Membership(std::span<const std::string_view> literals);

  Truth holds(const Value& value) const;

 private:
  TextSet texts_;
  std::unordered_set<double> numbers_;
  std::unordered_set<std::string> long_integers_;
  std::unordered_set<double> short_numbers_;  // the numbers that are not among those
  std::unordered_set<bool> truths_;
};

// `op` is equal or not_equal.
Expression::Pointer test_membership(FieldId field, Operator op,
                                    std::shared_ptr<const Membership> members);

}  // namespace streamapi
