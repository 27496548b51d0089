// A stage is a rule that a plan cannot hold, because it depends on earlier records or on the clock.
#pragma once

#include <utility>

#include "rules/plan.hpp"
#include "select/block.hpp"

namespace streamapi {

// The well-formed line in hand, as stages see it.
class Candidate {
 public:
  Candidate(const Plan& its_plan, const Block& its_block, Record& its_record)
      : plan(its_plan), block(its_block), record(its_record) {}

  void move_to(std::size_t row, const Line& to) {
    record.move_to(row);
    line = &to;
    is_time_read_ = false;
  }

  // This is empty where the record has none.
  std::string_view key() { return plan.key ? record.text_of(*plan.key) : std::string_view(); }

  std::optional<double> time() {
    if (!std::exchange(is_time_read_, true)) {
      const std::string_view text = plan.time ? record.text_of(*plan.time) : std::string_view();
      time_ = text.empty() ? std::nullopt : parse_time(text, block.parser->time_notation);
    }
    return time_;
  }

  const Plan& plan;
  const Block& block;
  Record& record;
  const Line* line = nullptr;
  bool is_granted = false;
  bool is_wanted = false;  // by the query's filters; known from Place::granted on

 private:
  bool is_time_read_ = false;
  std::optional<double> time_;
};

enum class Verdict {
  pass,
  drop,
  wait,  // The pass stops before this record, which a later pass brings up again.
  end,   // As `wait`, but for now the data ends here.
};

// A stage that changes as it judges must get its passes one at a time, in order.
class Stage {
 public:
  // Which records it meets. The stages of one place act in the order in which they are listed.
  enum class Place {
    read,      // all, whether or not they are granted
    granted,   // those that the grant's filters let through, whatever the query asks
    selected,  // those that would otherwise be sent
  };
  static constexpr std::size_t kPlaces = 3;

  explicit Stage(Place its_place) : place(its_place) {}
  virtual ~Stage() = default;

  virtual Verdict judge(Candidate& candidate) = 0;
  // Whether the user should hear of times that cannot be read, since it drops their records.
  virtual bool warns_of_bad_times() const { return false; }

  const Place place;
};

}  // namespace streamapi
