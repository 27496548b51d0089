#pragma once

#include <ctime>
#include <optional>

namespace streamapi {

inline double seconds_on(clockid_t clock) {
  timespec now;
  clock_gettime(clock, &now);
  return static_cast<double>(now.tv_sec) + 1e-9 * static_cast<double>(now.tv_nsec);
}

// Tells when a pass has had its share of the processor. It is cheap enough to ask for each record.
class PassTimer {
 public:
  explicit PassTimer(double seconds) : seconds_(seconds) {}

  bool has_run_out() { return ++calls_ % kCallsPerLook == 0 && look(); }

 private:
  static constexpr unsigned kCallsPerLook = 8;

  // Processor time takes a system call to read, so that waits for a tick of the coarse clock.
  [[gnu::noinline]] bool look() {
    const double tick = seconds_on(CLOCK_MONOTONIC_COARSE);
    if (tick == tick_) return false;
    tick_ = tick;
    const double now = seconds_on(CLOCK_THREAD_CPUTIME_ID);
    if (!started_) started_ = now;
    return now - *started_ >= seconds_;
  }

  double seconds_;
  double tick_ = seconds_on(CLOCK_MONOTONIC_COARSE);
  std::optional<double> started_;
  unsigned calls_ = 0;
};

}  // namespace streamapi
