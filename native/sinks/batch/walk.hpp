// A walk turns a Record into the items that give the same values as its JSON.
#pragma once

#include <memory>

#include "sinks/batch/builder.hpp"

namespace streamapi::batch {

// Serves one Record, whichever row it has moved to.
class Walk {
 public:
  virtual ~Walk() = default;
  // The masked, projected record, with room for one more field.
  virtual OpenFields fields() = 0;
  // The builder's keys have been cleared.
  virtual void forget_keys() = 0;
};

std::unique_ptr<Walk> walk_cells(Record& record, Builder& builder);
// A variant's INFO and calls become records and arrays, with no JSON in between.
std::unique_ptr<Walk> walk_variant(vcf::Variant& variant, Builder& builder);

}  // namespace streamapi::batch
