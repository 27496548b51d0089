// What rules and sinks see of a row, whatever its format: its fields, through one plan.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "encode/value.hpp"
#include "scan/buffer.hpp"

namespace streamapi {

using FieldId = std::uint32_t;  // an index into Plan::fields

class Record {
 public:
  virtual ~Record() = default;

  // Turns to a well-formed line of the Rows.
  virtual void move_to(std::size_t row) = 0;
  // Whether the plan's rules for this format alone (Plan::format_rules) let the row through.
  virtual bool passes_format_rules() { return true; }
  // None for a missing field, one for a scalar, or a list's elements. The span lasts until the
  // next call, and the texts until the next move.
  virtual std::span<const Value> values(FieldId field) = 0;
  // Appends the masked, projected record's members, each led by a comma.
  virtual void write_members(Buffer& out) = 0;
  // The names of the fields that the grant shows, where no header lists them.
  virtual std::vector<std::string> shown_names() { return {}; }

  // The first value's text, which is empty where there is none.
  std::string_view text_of(FieldId field) {
    const std::span<const Value> all = values(field);
    return all.empty() ? std::string_view() : all[0].text;
  }

  // Set by whoever writes U+FFFD for bytes of this record, so that the caller can warn.
  bool mended_text = false;
};

}  // namespace streamapi
