// The FORMAT and sample columns of one line. A sample that no rule or output needs is only
// stepped over.
#pragma once

#include "parsers/vcf/entries.hpp"

namespace streamapi::vcf {

class Calls {
 public:
  Calls(const VcfParser& parser, const VariantRules& rules);

  void move_to(const Columns& columns) {
    columns_ = &columns;
    has_keys_ = has_cells_ = has_permitted_ = false;
  }

  const Seating& seating() const { return *seating_; }

  // For sinks: what goes out.

  // The line's FORMAT keys that are sent, each once.
  std::span<const CallKey> keys();
  // One key's text for each chosen sample, in their order; a dot where a sample leaves it out,
  // or the file lacks the sample.
  std::span<const std::string_view> texts(const CallKey& key);
  // The line's sample columns as they are, where all are chosen, in their order. Of their keys,
  // some may not be sent.
  std::optional<std::string_view> whole_columns() const {
    return sends_all_samples_ ? std::optional(columns_->samples) : std::nullopt;
  }

  // For rules: what is permitted, whether or not it goes out.

  // A key by name, or null where the line lacks it.
  const CallKey* find_key(std::string_view name);
  // Its text for each permitted sample. The span lasts until the next call.
  std::span<const std::string_view> permitted_texts(const CallKey& key);
  // The whole column of each of these samples, by its place.
  void pick(const SampleSet& samples, std::vector<std::string_view>& picked) const;

 private:
  void read_keys();

  const VariantRules& rules_;
  const std::shared_ptr<const Seating> seating_;
  const std::size_t column_count_;
  const bool sends_all_samples_;
  const Columns* columns_ = nullptr;
  Keys known_;
  bool has_keys_ = false, has_cells_ = false, has_permitted_ = false;

  std::optional<std::string_view> format_;  // that the keys were read from
  std::size_t formats_read_ = 0;
  std::size_t place_count_ = 0;
  std::vector<CallKey> all_keys_, sent_keys_;

  std::vector<std::string_view> chosen_, permitted_;  // whole columns
  std::vector<std::string_view> cells_;               // by place, then by chosen sample
  std::vector<std::string_view> permitted_texts_;
};

}  // namespace streamapi::vcf
