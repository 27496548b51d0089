#pragma once

#include <optional>

#include "checks/fault.hpp"
#include "scan/strings.hpp"

namespace streamapi {

// What to ask of the rows of any kind but variants, beyond their structure.
struct CellChecks {
  std::size_t longest_line;
  std::vector<std::string> required;
  StringMap<Type> types;
  std::optional<std::string> time;
  StringSet opened;                     // json fields whose values the caller wants to look into
  bool reports_doubts = false;          // see Line::doubt
  std::vector<std::string> paths = {};  // those of the names above that reach into values
  // Whether values that their types do not fit, or would strip of leading zeros, are handed to
  // the caller in place of faults.
  bool opens_misfits = false;
};

struct JsonValue {
  std::size_t offset;  // of the line
  std::string field;
  std::string text;
};

std::vector<Fault> check_cells(const CellChecks& checks, const Block& block,
                               std::vector<JsonValue>& opened);

}  // namespace streamapi
