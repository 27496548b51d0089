#include "stages/firehose.hpp"

#include <algorithm>
#include <cmath>

namespace streamapi {
namespace {

constexpr double kFarthestTime = 1e15;
// A flight's last position that is this far ahead had a wrong time, and must not silence it.
constexpr double kLeapSeconds = 86400;

bool holds(const Expression::Pointer& expression, Candidate& candidate) {
  return expression && expression->evaluate(candidate.record, nullptr) == Truth::yes;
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

Verdict FirehoseFeed::judge(Candidate& candidate) {
  const std::optional<double> time = shows_time ? candidate.time() : std::nullopt;
  if (start && !(time && *time >= *start)) return Verdict::drop;
  start.reset();
  if (time) {
    pitr = static_cast<std::int64_t>(std::floor(std::clamp(*time, -kFarthestTime, kFarthestTime)));
    has_met_time = true;
  }
  const bool is_sent =
      is_selected(candidate) && (!events || holds(events, candidate)) && is_due(candidate, time);
  return is_sent ? Verdict::pass : Verdict::drop;
}

bool FirehoseFeed::is_selected(Candidate& candidate) {
  if (!boxes) return !flights || holds(flights, candidate);
  const std::string_view key = candidate.key();
  bool is_boxed = boxed_.find(key) != nullptr;
  if (!is_boxed && holds(boxes, candidate)) {
    is_boxed = true;
    if (!key.empty()) boxed_.set(key, 0);
  }
  if (is_boxed && holds(is_arrival, candidate)) boxed_.erase(key);
  return is_boxed || holds(flights, candidate);
}

bool FirehoseFeed::is_due(Candidate& candidate, std::optional<double> time) {
  if (!time || !holds(is_position, candidate)) return true;
  const std::string_view key = candidate.key();
  if (key.empty()) return true;
  double* const last = last_positions_.find(key);
  if (last == nullptr) {
    last_positions_.set(key, *time);
  } else if (*time - *last >= seconds_between || *last - *time > kLeapSeconds) {
    *last = *time;
  } else {
    return false;
  }
  return true;
}

}  // namespace streamapi
