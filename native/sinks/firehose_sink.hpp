// Records as Firehose messages, chosen by rules that remember earlier records.
//
// These rules are in a sink, not in the plan, so that they meet only what the grant lets through,
// after its thinning, and meet all of that: an arrival ends a box match whether or not it is sent.
#pragma once

#include <memory>
#include <optional>

#include "rules/expression.hpp"
#include "select/sink.hpp"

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

// One connection's rules and state. Its blocks must come in order, one at a time.
struct FirehoseFeed {
  std::optional<FieldId> time;  // none where the user may not see it
  std::optional<FieldId> key;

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
  std::size_t too_long = 0;  // messages left out for their size
  RecentFlights boxed;
  RecentFlights last_positions;
};

class FirehoseSink final : public Sink {
 public:
  static constexpr std::size_t kLongestMessage = 64 << 10;

  explicit FirehoseSink(std::shared_ptr<FirehoseFeed> feed) : feed_(std::move(feed)) {}
  void add(Record& record, const Line&, const Locator&) override { declined += !send(record); }

 private:
  enum class Role { unbound, plain, id, type, pitr };
  struct BoundKey {
    Role role = Role::unbound;
    Type type = Type::string;
    std::string lead;  // ,"name":
  };

  bool send(Record& record);
  bool is_selected(Record& record, std::string_view key);
  bool is_due(Record& record, std::string_view key, std::optional<double> time);
  const BoundKey& bind(Record& record, KeyId key);
  void write(Record& record);

  const std::shared_ptr<FirehoseFeed> feed_;
  std::vector<BoundKey> keys_;
};

}  // namespace streamapi
