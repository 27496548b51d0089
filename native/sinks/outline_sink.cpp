#include "sinks/outline_sink.hpp"

#include <algorithm>

#include "scan/scalars.hpp"
#include "sketches/bloom.hpp"

namespace streamapi {

namespace {

std::uint64_t hash_of_number(double number) {
  number += 0.0;  // -0 equals 0
  return bloom_hash({reinterpret_cast<const char*>(&number), sizeof number});
}

}  // namespace

std::vector<std::uint64_t> hashes_equal_to(std::string_view literal) {
  std::vector<std::uint64_t> hashes{bloom_hash(literal)};
  if (const auto number = parse_number(literal)) hashes.push_back(hash_of_number(*number));
  if (const auto truth = parse_boolean(literal))
    hashes.push_back(bloom_hash(*truth ? "true" : "false"));
  return hashes;
}

void OutlineSink::add(Record& record, const Line&, const Locator&) {
  if (const std::string_view text = time_ ? record.text_of(*time_) : ""; !text.empty()) {
    const std::optional<double> time = parse_time(text, time_notation);
    if (time) times.widen(*time);
    has_unparsed |= !time;
  }
  if (key_) {
    for (const Value& value : record.values(*key_)) {
      const bool is_number = value.type == Type::integer || value.type == Type::number;
      const auto number = is_number ? parse_number(value.text) : std::nullopt;
      key_hashes_.push_back(bloom_hash(value.text));
      if (number) key_hashes_.push_back(hash_of_number(*number));
    }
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
