// What must hold of any reader, whatever its input. An input is lines of text, after three bytes
// whose bits choose the parser's settings and the plan's rules.
#pragma once

#include <cstdint>
#include <span>

#include "parsers/cells.hpp"
#include "select/select.hpp"

namespace streamapi::fuzz {

class Input {
 public:
  explicit Input(std::span<const std::uint8_t> bytes);

  // The next bit.
  bool flag();
  Block block(std::shared_ptr<Parser> parser) const;

  std::string text;  // ends in a newline

 private:
  std::uint32_t flags_ = 0;
};

// Aborts, so that the fuzzer keeps the input.
void require(bool condition, const char* claim);

// Checks that each line is a JSON object with a cursor and no hidden key.
void check_records(std::string_view lines, const Plan& plan);

// Checks that every kernel, shared rows, and resuming after each record give the same records and
// notices, and then the records themselves. Returns the records.
std::string check_reader(const Input& input, const std::shared_ptr<Parser>& parser,
                         const Plan& plan, bool thins = false);

// Gives a feed or table types, extracts and rules as the input's bits say, and checks it.
void check_cells(Input& input, const std::shared_ptr<CellParser>& parser);

}  // namespace streamapi::fuzz
