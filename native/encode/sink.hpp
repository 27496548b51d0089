#pragma once

#include "encode/cursor.hpp"
#include "formats/format.hpp"

namespace streamapi {

// Takes the records chosen from one block. This base class only lets them be counted.
class Sink {
 public:
  virtual ~Sink() = default;
  virtual void add(Record&, const Line&, const Locator&) {}

  Buffer out;
};

}  // namespace streamapi
