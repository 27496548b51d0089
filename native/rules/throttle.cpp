#include "rules/throttle.hpp"

#include <algorithm>
#include <cmath>

namespace streamapi {

Throttle::Throttle(double seconds, double max_lateness)
    : seconds_(seconds), windows_of_lateness_(std::ceil(max_lateness / seconds)) {}

bool Throttle::admit(std::string_view key, double time) {
  const double number = std::floor(time / seconds_);
  latest_ = std::max(latest_, number);
  if (const auto known = by_number_.find(number); known != by_number_.end()) {
    recent_.splice(recent_.begin(), recent_, known->second);
  } else {
    // Between two uses of a window, times can range over the lateness on both sides of it.
    if (static_cast<double>(recent_.size()) > 2 * windows_of_lateness_ + 4) evict_one();
    recent_.push_front({number, {}});
    by_number_[number] = recent_.begin();
  }
  StringSet& keys = recent_.front().keys;
  return !keys.contains(key) && keys.emplace(key).second;
}

void Throttle::evict_one() {
  while (latest_ - recent_.back().number <= windows_of_lateness_) {
    recent_.splice(recent_.begin(), recent_, std::prev(recent_.end()));
  }
  by_number_.erase(recent_.back().number);
  recent_.pop_back();
}

}  // namespace streamapi
