// A sieve for a restricted user's filter, whose time tells nothing of what the grant withholds.
//
// It skims the grant's fields and the filter's one, and asks the grant of every line. Only then
// does it look for the needle, in that field of a granted line.
#pragma once

#include "rules/plan.hpp"
#include "scan/sieve.hpp"
#include "scan/skim.hpp"

namespace streamapi {

class BlindSieve final : private Record {
 public:
  explicit BlindSieve(const Plan& plan);

  // This works as `sieve_lines` does, but a run counts only denied lines as passed over.
  std::vector<LineRun> sieve(std::string_view block, std::size_t begin, std::size_t end);

 private:
  bool is_granted();

  std::span<const Value> values(FieldId field) override;
  void move_to(std::size_t) override {}
  std::span<const Cell> members() override { return {}; }
  std::string_view name(KeyId) const override { return {}; }
  Type type(KeyId) const override { return Type::string; }
  void write_members(Buffer&) override {}

  const Plan& plan_;
  Skim skim_;
  Value value_;
};

}  // namespace streamapi
