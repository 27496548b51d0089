#pragma once

#include <string>
#include <vector>

#include "sinks/json_sinks.hpp"

namespace streamapi {

// Variants as the Variant messages of GA4GH 0.6, in proto3's JSON.
//
// A variant's id is the set's, a colon, and its cursor with POS (8 bytes) and CHROM added to the
// prefix: the cursor tells twins apart, and the rest finds it again. So the plan must show both.
// Where cursors are sealed, its identity and address are zero, and a dot and the sealed one follow.
class Ga4ghSink final : public NdjsonSink {
 public:
  // `call_sets` holds the name and id of each chosen sample, as the members of a Call.
  Ga4ghSink(bool with_cursors, std::string set_id, std::vector<std::string> call_sets)
      : NdjsonSink(with_cursors), set_id_(std::move(set_id)), call_sets_(std::move(call_sets)) {}

 protected:
  void write_members(Record& record, const Line& line, const Locator& locator) override;

 private:
  std::string set_id_;
  std::vector<std::string> call_sets_;
  std::string id_prefix_;
};

}  // namespace streamapi
