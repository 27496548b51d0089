// A sink takes the records that one pass chooses. The pass knows it by this class alone.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "encode/cursor.hpp"
#include "parsers/parser.hpp"

namespace streamapi {

class SealedCursors;

// A field with values that a sink's output could not hold.
struct Loss {
  std::size_t offset;  // of the first line that had one
  std::string field;   // empty for several together
  std::size_t count;
  const char* cause;  // as said of the field
};

// This base class only lets records be counted.
class Sink {
 public:
  virtual ~Sink() = default;
  // One sink may take several passes. What it knew of the last one's Record no longer holds.
  virtual void begin_pass() {}
  virtual void add(Record&, const Line&, const Locator&) {}
  // Moves to `out` whatever it has held back.
  virtual void flush() {}
  virtual std::vector<Loss> losses() const { return {}; }

  Buffer out;
  TimeNotation time_notation;  // the block's; set before the first record
  std::size_t declined = 0;    // records that its output had no room for

  // Where the dataset has a secret, this gives the cursors of the block in hand.
  std::shared_ptr<SealedCursors> sealed_cursors;

 protected:
  void write_cursor_after(const Line& line, const Locator& locator, Buffer& to);
};

}  // namespace streamapi
