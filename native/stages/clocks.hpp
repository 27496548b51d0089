// The stages that hold records back until their time has come.
#pragma once

#include <atomic>
#include <chrono>
#include <limits>

#include "select/stage.hpp"

namespace streamapi {

// This is `speed`. It lies before the grant's throttle, so that a pass stops with that untouched.
class Pace final : public Stage {
 public:
  Pace() : Stage(Place::granted) {}

  Verdict judge(Candidate& candidate) override {
    const std::optional<double> time = candidate.is_wanted ? candidate.time() : std::nullopt;
    const bool is_due = !time || *time <= horizon || std::exchange(excuses_next, false);
    return is_due ? Verdict::pass : Verdict::wait;
  }

  double horizon = -std::numeric_limits<double>::infinity();
  bool excuses_next = false;  // The next record beyond the horizon passes all the same.
};

// A grant's `delay`. It keeps nothing but the clock's reading, so passes may share it.
class Delay final : public Stage {
 public:
  // A record further ahead of the clock has a wrong time, and must not hold the stream up.
  static constexpr double kFarthestLead = 3600;

  explicit Delay(double seconds) : Stage(Place::read), seconds_(seconds) {}

  Verdict judge(Candidate& candidate) override {
    const std::optional<double> time = candidate.time();
    if (!time) return Verdict::drop;
    if (*time + seconds_ <= now_.load(std::memory_order_relaxed)) return Verdict::pass;
    const auto since_epoch = std::chrono::system_clock::now().time_since_epoch();
    const double now = std::chrono::duration<double>(since_epoch).count();
    now_.store(now, std::memory_order_relaxed);
    if (*time + seconds_ <= now) return Verdict::pass;
    // A hidden record that held the stream up would show that it is there.
    return candidate.is_granted && *time <= now + kFarthestLead ? Verdict::end : Verdict::drop;
  }

 private:
  const double seconds_;
  std::atomic<double> now_ = -std::numeric_limits<double>::infinity();
};

}  // namespace streamapi
