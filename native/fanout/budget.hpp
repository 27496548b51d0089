#pragma once

#include <algorithm>
#include <cstddef>

#include "select/timer.hpp"

namespace streamapi {

// Tells when one plan's passes take too long for a thread that all followers share.
//
// It counts the thread's processor time, so waiting for a core is not held against a plan. A
// virtual machine's pauses do count, so no single pass is enough to overdraw it.
// Reading that time is a system call, so it uses the wall clock until a pass seems to overrun.
class Budget {
 public:
  void start() { started_ = seconds(); }

  // Call it after a pass over `bytes`, on the thread that called `start`. It returns whether the
  // budget is overdrawn.
  bool charge(std::size_t bytes) {
    const double allowed = kSecondsPerPass + kSecondsPerByte * static_cast<double>(bytes);
    const double excess = std::min(seconds() - started_ - allowed, kMostPerPass);
    debt_ = std::clamp(debt_ + excess, 0.0, 2 * kMostDebt);
    return debt_ > kMostDebt;
  }

 private:
  static constexpr double kSecondsPerPass = 250e-6;
  static constexpr double kSecondsPerByte = 50e-9;  // some thirty times what encoding takes
  static constexpr double kMostPerPass = 0.01;
  static constexpr double kMostDebt = 0.025;

  double seconds() const {
    return seconds_on(debt_ > 0 ? CLOCK_THREAD_CPUTIME_ID : CLOCK_MONOTONIC);
  }

  double started_ = 0;
  double debt_ = 0;
};

}  // namespace streamapi
