#pragma once

#include "checks/fault.hpp"
#include "scan/strings.hpp"

namespace streamapi {

// What the header, or else the specification, says of an INFO or FORMAT key.
struct KeyRule {
  static constexpr int kAny = -1, kPerAlt = -2, kPerAllele = -3, kPerGenotype = -4;

  char type;  // the initial of Integer, Float, Character or String; 0 for a flag
  int count;
  bool is_never_negative;
};

struct VariantChecks {
  std::size_t longest_line;
  bool looks_at_info;
  bool looks_at_samples;
  StringMap<KeyRule> info;
  StringMap<KeyRule> calls;
};

std::vector<Fault> check_variants(const VariantChecks& checks, const Block& block);

}  // namespace streamapi
