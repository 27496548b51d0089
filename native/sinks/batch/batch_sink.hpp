#pragma once

#include "select/sink.hpp"
#include "sinks/batch/encoding.hpp"
#include "sinks/batch/walk.hpp"

namespace streamapi::batch {

// Events that each hold a Batch. One is over kFullBatch only if it has a single record, so that
// receivers with a limit on messages get all that they can.
class BatchSink final : public Sink {
 public:
  static constexpr std::size_t kFullBatch = 512 << 10;

  BatchSink(const Encoding& encoding, bool with_cursors);

  void begin_pass() override { needs_walk_ = true; }
  void add(Record& record, const Line& line, const Locator& locator) override;
  // Moves the open batch, if it has records, to `out`. Call it after the last `add`.
  void flush() override;

 private:
  void write_record(const Line& line, const Locator& locator);
  void close_batch(std::size_t key_count);

  const Encoding& encoding_;
  const bool with_cursors_;
  Builder builder_;
  std::unique_ptr<Walk> walk_;
  bool needs_walk_ = true;
  // The keys and the number of records go first and are known last, so records wait here.
  Buffer body_;
  std::vector<std::uint32_t> starts_;
  Buffer cursor_;
  std::optional<std::uint32_t> cursor_key_;
};

}  // namespace streamapi::batch
