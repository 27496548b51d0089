#include "sinks/batch/batch_sink.hpp"

#include <utility>

namespace streamapi::batch {

namespace {

constexpr std::size_t kSmallBatch = 16 << 10;
constexpr std::size_t kLongOutput = 4 << 20;

}  // namespace

BatchSink::BatchSink(const Encoding& encoding, bool with_cursors)
    : encoding_(encoding), with_cursors_(with_cursors) {}

void BatchSink::add(Record& record, const Line& line, const Locator& locator) {
  if (std::exchange(needs_walk_, false)) {
    vcf::Variant* const variant = record.variant();
    walk_ = variant ? walk_variant(*variant, builder_) : walk_cells(record, builder_);
  }
  const std::size_t earlier_keys = builder_.keys().size();
  write_record(line, locator);
  const std::size_t size = body_.size() + builder_.most_key_bytes + 4 * starts_.size();
  if (size > kFullBatch && starts_.size() > 1) {
    body_.resize(starts_.back());
    starts_.pop_back();
    // Far longer than its text, the output would outgrow the room that it starts with.
    if (out.size() == 0 && size > 2 * std::size_t{line.end}) out.reserve(kLongOutput);
    close_batch(earlier_keys);
    write_record(line, locator);
  }
  record.mended_text |= builder_.is_mended;
}

void BatchSink::flush() {
  if (!starts_.empty()) close_batch(builder_.keys().size());
  body_ = Buffer();  // A follower's sink may now be idle for long.
}

void BatchSink::write_record(const Line& line, const Locator& locator) {
  builder_.start_record();
  OpenFields fields = walk_->fields();
  if (with_cursors_) {
    if (!cursor_key_) cursor_key_ = builder_.key("_cursor");
    cursor_.resize(0);
    write_cursor_after(line, locator, cursor_);
    fields.add(*cursor_key_, builder_.clean_text(cursor_.view()));
  }
  if (starts_.empty()) encoding_.open_body(body_);
  starts_.push_back(static_cast<std::uint32_t>(body_.size()));
  // Past the size of a follower's batches, go to the full size in one step.
  if (body_.size() > kSmallBatch && body_.size() < kFullBatch)
    body_.reserve(kFullBatch - body_.size() + 1);
  body_.reserve(builder_.most_bytes);
  encoding_.write_record(*builder_.close(fields), body_);
}

void BatchSink::close_batch(std::size_t key_count) {
  encoding_.write_batch({std::span(builder_.keys()).first(key_count), body_.view(), starts_}, out);
  body_.resize(0);
  starts_.clear();
  builder_.clear_keys();
  walk_->forget_keys();
  cursor_key_.reset();
}

}  // namespace streamapi::batch
