#include "sinks/outline_sink.hpp"

#include <algorithm>

#include "scan/scalars.hpp"
#include "sketches/bloom.hpp"

namespace streamapi {

void OutlineSink::add(Record& record, const Line&, const Locator&) {
  if (const std::string_view text = time_ ? record.text_of(*time_) : ""; !text.empty()) {
    const std::optional<double> time = parse_time(text, time_notation);
    if (time) times.widen(*time);
    has_unparsed |= !time;
  }
  if (key_) {
    for (const Value& value : record.values(*key_)) key_hashes_.push_back(bloom_hash(value.text));
  }
  if (place_) add_place(record);
}

void OutlineSink::add_place(Record& record) {
  const std::string_view contig = record.text_of(place_->contig);
  auto known = places.find(contig);
  if (known == places.end()) known = places.emplace(contig, Range{}).first;
  for (const FieldId field : {place_->first, place_->last}) {
    const std::optional<double> position = parse_number(record.text_of(field));
    if (position) known->second.widen(*position);
    has_unparsed |= !position;
  }
}

std::string OutlineSink::key_filter(std::size_t most_bytes) {
  std::ranges::sort(key_hashes_);
  key_hashes_.erase(std::unique(key_hashes_.begin(), key_hashes_.end()), key_hashes_.end());
  return make_bloom(key_hashes_, most_bytes);
}

}  // namespace streamapi
