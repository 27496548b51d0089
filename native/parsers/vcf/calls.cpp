#include "parsers/vcf/calls.hpp"

#include <stdexcept>
#include <utility>

#include "parsers/vcf/values.hpp"

namespace streamapi::vcf {
namespace {

// Takes the next value off a sample's column. `at` is past `end` once there are no more.
std::string_view take_value(const char*& at, const char* end) {
  if (at > end) return kMissing;
  const char* const begin = std::exchange(at, find<':'>(at, end) + 1);
  return {begin, at - 1};
}

}  // namespace

Calls::Calls(const VcfParser& parser, const VariantRules& rules)
    : rules_(rules),
      seating_(rules.seating_in(parser.samples)),
      column_count_(parser.sample_count()),
      sends_all_samples_(seating_->chosen.size() == column_count_ &&
                         !seating_->chosen.has_absentees() && seating_->chosen.is_in_order),
      known_(parser.calls, rules.call_keys) {}

void Calls::read_keys() {
  if (std::exchange(has_keys_, true) || format_ == columns_->format) return;
  format_ = columns_->format;
  ++formats_read_;
  place_count_ = 0;
  all_keys_.clear();
  for_each_name<':'>(*format_, [&](std::string_view name) {
    Key& key = known_[name];
    if (std::exchange(key.line, formats_read_) != formats_read_) {
      key.place = all_keys_.size();
      all_keys_.emplace_back();
    }
    all_keys_[key.place] = {&key, place_count_++};
  });
  sent_keys_.clear();
  for (const CallKey& entry : all_keys_) {
    if (entry.key->is_sent) sent_keys_.push_back(entry);
  }
}

std::span<const CallKey> Calls::keys() {
  read_keys();
  return sent_keys_;
}

const CallKey* Calls::find_key(std::string_view name) {
  read_keys();
  const auto found =
      std::ranges::find(all_keys_, name, [](const CallKey& entry) { return entry.key->name; });
  return found == all_keys_.end() ? nullptr : &*found;
}

void Calls::pick(const SampleSet& samples, std::vector<std::string_view>& picked) const {
  picked.resize(samples.size());
  if (samples.has_absentees()) std::ranges::fill(picked, kMissing);
  const char* at = columns_->samples.data();
  const auto is_tab = [](Lanes bytes) { return bytes == '\t'; };
  if (samples.picks.size() > kLanes && are_triples(columns_->samples, column_count_, is_tab)) {
    for (const auto [column, place] : samples.picks)
      picked[place] = {at + std::size_t{4} * column, 3};
    return;
  }
  const char* const end = at + columns_->samples.size();
  std::size_t next_column = 0;
  for (const auto [column, place] : samples.picks) {
    if (column != next_column) at = skip_tabs(at, end, column - next_column);
    const char* const stop = find<'\t'>(at, end);
    picked[place] = {at, stop};
    at = stop + 1;
    next_column = column + 1;
  }
}

std::span<const std::string_view> Calls::texts(const CallKey& key) {
  if (!key.key->is_sent) throw std::logic_error("a sink asked for a key that is not sent");
  const std::size_t count = rules_.chosen.size();
  if (!std::exchange(has_cells_, true)) {
    pick(seating_->chosen, chosen_);
    const std::size_t places = std::ranges::max(sent_keys_, {}, &CallKey::place).place + 1;
    cells_.resize(places * count);
    for (std::size_t sample = 0; sample < count; ++sample) {
      const char* at = chosen_[sample].data();
      const char* const end = at + chosen_[sample].size();
      for (std::size_t place = 0; place < places; ++place) {
        cells_[place * count + sample] = take_value(at, end);
      }
    }
  }
  return std::span(cells_).subspan(key.place * count, count);
}

std::span<const std::string_view> Calls::permitted_texts(const CallKey& key) {
  if (!std::exchange(has_permitted_, true)) pick(seating_->permitted, permitted_);
  permitted_texts_.resize(permitted_.size());
  std::ranges::transform(permitted_, permitted_texts_.begin(), [&](std::string_view column) {
    const char* at = column.data();
    const char* const end = at + column.size();
    for (std::size_t place = 0; place < key.place; ++place) take_value(at, end);
    return take_value(at, end);
  });
  return permitted_texts_;
}

}  // namespace streamapi::vcf
