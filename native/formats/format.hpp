// What rules and sinks know of a file format.
//
// A Format turns text into Rows, which do not depend on who is asking, so that followers can
// share them. A Record reads Rows through one Plan, a row at a time.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "scan/buffer.hpp"
#include "scan/time.hpp"

namespace streamapi {

struct Plan;
using FieldId = std::uint32_t;  // an index into Plan::fields

enum class Type : std::uint8_t { string, integer, number, boolean, json, null };

// Text as written, with its declared type; the text need not parse as that type.
struct Value {
  std::string_view text;
  Type type;
};

// A line that is not blank, by its offsets in the block. `end` is just past the newline.
struct Line {
  std::uint32_t begin;
  std::uint32_t end;
  const char* fault;  // why it is malformed, or null; never quotes the line
};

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

  // Set by whoever writes U+FFFD for bytes of this record, so that the caller can warn.
  bool mended_text = false;
};

class Rows {
 public:
  virtual ~Rows() = default;

  // Replaces the rows with the lines of block[begin, end), which ends in a newline. Every call
  // is given the same block, which lies in a Buffer.
  virtual void parse(std::string_view block, std::size_t begin, std::size_t end) = 0;
  // The record stays usable across later calls of `parse`.
  virtual std::unique_ptr<Record> bind(const Plan& plan) const = 0;

  std::vector<Line> lines;
};

// One file's layout and types. Immutable, and shared between threads.
class Format {
 public:
  virtual ~Format() = default;
  virtual std::unique_ptr<Rows> make_rows() const = 0;

  DateOrder date_order = DateOrder::unknown;
};

}  // namespace streamapi
