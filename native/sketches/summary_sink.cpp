#include <cmath>

#include "encode/json.hpp"
#include "scan/scalars.hpp"
#include "scan/utf8.hpp"
#include "sketches/summary.hpp"

namespace streamapi {
namespace {

// Tells the number 7 from the string "7".
constexpr std::uint64_t kNoStringSalt = 0x9E3779B97F4A7C15;

// Gives nothing unless the text is ASCII that JSON takes as it is.
std::optional<std::uint64_t> hash_if_clean(std::string_view text) {
  constexpr std::uint64_t kOnes = 0x0101010101010101;
  std::uint64_t odd = 0;
  // Subtracting sets a top bit at a control character, a quote or a backslash.
  const std::uint64_t hash = hash_words(text, [&](std::uint64_t word) {
    odd |= word | (word - kOnes * ' ') | ((word ^ kOnes * '"') - kOnes) |
           ((word ^ kOnes * '\\') - kOnes);
  });
  return odd & kOnes * 0x80 ? std::nullopt : std::optional(hash);
}

// The whole characters that fit.
std::string_view cut(std::string_view text, std::size_t most) {
  std::size_t size = 0;
  while (size < text.size()) {
    const std::size_t next = size + decode_utf8(text.substr(size)).size;
    if (next > most) break;
    size = next;
  }
  return text.substr(0, size);
}

}  // namespace

void SummarySink::add(Record& record, const Line&, const Locator&) {
  const bool is_own = own_->evaluate(record, nullptr) == Truth::yes;
  const bool is_versus = versus_->evaluate(record, nullptr) == Truth::yes;
  if (is_own) digest::put(out, digest::kRecord);
  digest::TallyId tally = 0;
  for (const auto& [measure, field] : questions_) {
    const bool has_two_sides = measure == Measure::overlap;
    if (is_own || (is_versus && has_two_sides)) {
      const auto values = record.sent_values(field);
      if (is_own) note(tally, measure, record, values);
      if (is_versus && has_two_sides) note(tally + 1, measure, record, values);
    }
    tally += 1 + has_two_sides;
  }
}

void SummarySink::note(digest::TallyId tally, Measure measure, Record& record,
                       std::span<const Value> values) {
  std::optional<std::uint64_t> hash_of_all;
  const auto take = [&](const Value& value, Sent sent) {
    if (measure == Measure::repeats) {
      hash_of_all = mix(hash_of_all.value_or(0)) ^ sent.hash;
    } else if (measure != Measure::top) {
      digest::put(out, tally, sent.hash);
    } else {
      if (sent.text.size() > Summary::kLongestLabel) sent = shortened(value, sent);
      const auto size = static_cast<digest::LabelSize>(sent.text.size() + 2 * sent.is_string);
      digest::put(out, tally, sent.hash, size);
      sent.is_string ? write_clean_string(sent.text, out) : out.append(sent.text);
    }
  };
  for (const Value& value : values) {
    if (measure == Measure::histogram || measure == Measure::timeline) {
      if (value.type == Type::null || value.text.empty()) continue;
      const std::optional<double> number = measure == Measure::timeline
                                               ? parse_time(value.text, time_notation)
                                               : parse_number(value.text);
      digest::put(out, tally, number.value_or(std::nan("")));
    } else if (const auto hash =
                   value.type == Type::string ? hash_if_clean(value.text) : std::nullopt) {
      take(value, {value.text, true, *hash});
    } else if (const std::optional<Sent> sent = as_sent(value, record)) {
      take(value, *sent);
    }
  }
  if (hash_of_all) digest::put(out, tally, *hash_of_all);
}

SummarySink::Sent SummarySink::shortened(const Value& value, Sent sent) {
  if (value.text.size() <= Summary::kLongestLabel) return sent;
  const bool is_nested =
      (value.type == Type::json || value.type == Type::nested) && !sent.is_string;
  const std::string start(cut(is_nested ? sent.text : value.text, Summary::kLongestLabel));
  json_.resize(0);
  write_string(start, json_);
  json_.append(Summary::kCut);
  return {json_.view(), false, sent.hash};
}

// Two values are the same when a stream would show them alike. Null is no value.
std::optional<SummarySink::Sent> SummarySink::as_sent(const Value& value, Record& record) {
  json_.resize(0);
  record.mended_text |= !write_value(value, json_);
  const std::string_view json = json_.view();
  if (json == "null") return std::nullopt;
  if (json[0] != '"') return Sent{json, false, hash_text(json) ^ kNoStringSalt};
  const std::string_view inside = json.substr(1, json.size() - 2);
  return Sent{inside, true, hash_text(inside)};
}

}  // namespace streamapi
