// Firehose's selectors, which remember earlier records.
//
// They meet only what the grant lets through, after its thinning, and meet all of that: an arrival
// ends a box match whether or not it is sent.
#pragma once

#include "select/stage.hpp"

namespace streamapi {

// A number for each of the flights seen most recently. Some never arrive, so the rest are dropped.
class RecentFlights {
 public:
  double* find(std::string_view key);
  void set(std::string_view key, double value);
  void erase(std::string_view key);

 private:
  static constexpr std::size_t kGeneration = 100'000;

  StringMap<double> newer_;
  StringMap<double> older_;
};

// One connection's rules and state.
class FirehoseFeed final : public Stage {
 public:
  FirehoseFeed() : Stage(Place::selected) {}
  Verdict judge(Candidate& candidate) override;

  bool shows_time = false;  // whether the user may see it

  // Each is null where it does not apply.
  Expression::Pointer events;
  Expression::Pointer flights;
  Expression::Pointer boxes;
  Expression::Pointer is_arrival;
  Expression::Pointer is_position;
  double seconds_between = 0;

  std::optional<double> start;  // nothing is sent until a record's time reaches it
  std::int64_t pitr = 0;        // of the last record that had a time, sent or not
  bool has_met_time = false;
  std::size_t too_long = 0;  // messages that the sink left out for their size

 private:
  bool is_selected(Candidate& candidate);
  bool is_due(Candidate& candidate, std::optional<double> time);

  RecentFlights boxed_;
  RecentFlights last_positions_;
};

}  // namespace streamapi
