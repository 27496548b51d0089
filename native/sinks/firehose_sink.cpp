#include "sinks/firehose_sink.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <utility>

#include "encode/json.hpp"

namespace streamapi {
namespace {

constexpr double kFarthestTime = 1e15;
// A flight's last position that is this far ahead had a wrong time, and must not silence it.
constexpr double kLeapSeconds = 86400;

bool holds(const Expression::Pointer& expression, Record& record) {
  return expression && expression->evaluate(record, nullptr) == Truth::yes;
}

std::string_view text_of(Record& record, std::optional<FieldId> field) {
  return field ? record.text_of(*field) : std::string_view();
}

}  // namespace

double* RecentFlights::find(std::string_view key) {
  if (const auto found = newer_.find(key); found != newer_.end()) return &found->second;
  const auto found = older_.find(key);
  if (found == older_.end()) return nullptr;
  set(key, found->second);
  return &newer_.find(key)->second;
}

void RecentFlights::set(std::string_view key, double value) {
  if (newer_.size() >= kGeneration) older_ = std::exchange(newer_, {});
  newer_.insert_or_assign(std::string(key), value);
}

void RecentFlights::erase(std::string_view key) {
  for (StringMap<double>* flights : {&newer_, &older_}) {
    if (const auto found = flights->find(key); found != flights->end()) flights->erase(found);
  }
}

bool FirehoseSink::send(Record& record) {
  FirehoseFeed& feed = *feed_;
  const std::string_view time_text = text_of(record, feed.time);
  const auto time = time_text.empty() ? std::nullopt : parse_time(time_text, time_notation);
  if (feed.start && !(time && *time >= *feed.start)) return false;
  feed.start.reset();
  if (time) {
    feed.pitr =
        static_cast<std::int64_t>(std::floor(std::clamp(*time, -kFarthestTime, kFarthestTime)));
    feed.has_met_time = true;
  }
  const std::string_view key = text_of(record, feed.key);
  if (!is_selected(record, key) || (feed.events && !holds(feed.events, record))) return false;
  if (!is_due(record, key, time)) return false;

  const std::size_t start = out.size();
  write(record);
  if (out.size() - start <= kLongestMessage) return true;
  out.resize(start);
  ++feed.too_long;
  return false;
}

bool FirehoseSink::is_selected(Record& record, std::string_view key) {
  FirehoseFeed& feed = *feed_;
  if (!feed.boxes) return !feed.flights || holds(feed.flights, record);
  bool is_boxed = feed.boxed.find(key) != nullptr;
  if (!is_boxed && holds(feed.boxes, record)) {
    is_boxed = true;
    if (!key.empty()) feed.boxed.set(key, 0);
  }
  if (is_boxed && holds(feed.is_arrival, record)) feed.boxed.erase(key);
  return is_boxed || holds(feed.flights, record);
}

bool FirehoseSink::is_due(Record& record, std::string_view key, std::optional<double> time) {
  FirehoseFeed& feed = *feed_;
  if (!time || key.empty() || !holds(feed.is_position, record)) return true;
  double* const last = feed.last_positions.find(key);
  if (last == nullptr) {
    feed.last_positions.set(key, *time);
  } else if (*time - *last >= feed.seconds_between || *last - *time > kLeapSeconds) {
    *last = *time;
  } else {
    return false;
  }
  return true;
}

const FirehoseSink::BoundKey& FirehoseSink::bind(Record& record, KeyId key) {
  if (key >= keys_.size()) keys_.resize(key + 1);
  BoundKey& bound = keys_[key];
  if (bound.role == Role::unbound) {
    const std::string name = record.outward_name(key);
    bound.role = name == "type"   ? Role::type
                 : name == "id"   ? Role::id
                 : name == "pitr" ? Role::pitr
                                  : Role::plain;
    bound.type = record.type(key);
    const std::size_t start = out.size();
    record.mended_text |= !write_string(name, out);
    bound.lead.append(",").append(out.view().substr(start)).append(":");
    out.resize(start);
  }
  return bound;
}

void FirehoseSink::write(Record& record) {
  constexpr std::size_t kDigits = 20;
  out.append("{\"pitr\":\"");
  char* const digits = out.reserve(kDigits);
  out.set_end(std::to_chars(digits, digits + kDigits, feed_->pitr).ptr);
  out.append('"');
  bool has_type = false;
  for (const Cell& cell : record.members()) {
    const BoundKey& key = bind(record, cell.key);
    if (key.role == Role::pitr || key.type == Type::null) continue;
    const std::string_view text = cell.text();
    out.append(key.lead);
    has_type |= key.role == Role::type;
    if (key.role == Role::type && (text == "error" || text == "keepalive" || text == "warning")) {
      // No record may pass for the server's own word.
      write_clean_string(std::string("_").append(text), out);
    } else if (key.role == Role::plain && (key.type == Type::json || key.type == Type::nested) &&
               !text.empty()) {
      record.mended_text |= !write_value({text, key.type}, out);
    } else if (cell.is_special()) {
      record.mended_text |= !write_string(text, out);
    } else {
      write_clean_string(text, out);
    }
  }
  out.append(has_type ? "}\n" : ",\"type\":\"unknown\"}\n");
}

}  // namespace streamapi
