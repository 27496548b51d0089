// One pass over a block: parse, apply the plan's rules in their order, feed the sink.
#pragma once

#include <limits>

#include "rules/plan.hpp"
#include "select/block.hpp"
#include "select/sink.hpp"
#include "select/stage.hpp"

namespace streamapi {

// What changes from one block of a stream to the next.
struct Pass {
  std::size_t begin = 0;
  std::size_t end = SIZE_MAX;  // at a line end, or past the block
  std::size_t limit = SIZE_MAX;
  // Stop before the first record past the limit, not after the last within it.
  bool look_ahead = false;
  bool stop_at_malformed = false;
  std::vector<Stage*> stages = {};
  // Fields to look for among the plan's witnesses; see query/unknown_fields.py.
  std::vector<FieldId> watched = {};
  // After this much processor time the pass stops as if full, though never within a record.
  double seconds = std::numeric_limits<double>::infinity();
};

enum class Stop { block_end, full, limit, wait, end, malformed };

enum class NoticeKind { malformed_line, invalid_utf8, not_a_number, not_a_time };

struct Notice {
  NoticeKind kind;
  std::size_t offset;  // of the line
  std::string detail;  // the fault, or the field's name
  std::string line;    // a malformed one, with its newline
};

// Where a record ends, so that a pass's output can be cut after it.
struct RecordEnd {
  std::size_t in_output;
  std::size_t in_block;
};

struct Outcome {
  Stop stop = Stop::block_end;
  std::size_t consumed = 0;         // where the next pass begins
  std::size_t records = 0;          // that the sink accepted
  std::size_t denied = 0;           // by the grant
  std::optional<double> next_time;  // of the record at which a stage stopped it
  // The end of the last line that the stages at Place::read let through; 0 if there was none.
  std::size_t admitted = 0;
  std::vector<Notice> notices;
  std::vector<Loss> losses;
  std::vector<FieldId> met;   // of the watched fields
  std::size_t witnesses = 0;  // until all were met
  std::vector<std::string> first_witness_names;
  std::vector<RecordEnd> ends;  // of each record given to the sink
};

Outcome select(const Plan& plan, const Block& block, const Pass& pass, Sink& sink);

}  // namespace streamapi
