// What the core needs in order to read one kind of input.
//
// A Parser turns text into Rows, which do not depend on who is asking, so that followers can
// share them. A Record reads Rows through one Plan, a row at a time.
#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "rules/record.hpp"
#include "scan/time.hpp"

namespace streamapi {

struct Plan;

// A line that is not blank, by its offsets in the block. `end` is just past the newline.
struct Line {
  bool is_longer_than(std::size_t limit) const { return end - begin - 1 > limit; }

  std::uint32_t begin;
  std::uint32_t end;
  const char* fault;  // why it is malformed, or null; never quotes the line
  // Why it may hold parts of several records, or null. Such a line is malformed for a restricted
  // user, whose grant would be tested on only one of them.
  const char* doubt = nullptr;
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
class Parser {
 public:
  virtual ~Parser() = default;
  virtual std::unique_ptr<Rows> make_rows() const = 0;

  TimeNotation time_notation;
};

}  // namespace streamapi
