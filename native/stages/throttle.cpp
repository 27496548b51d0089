#include "stages/throttle.hpp"

#include <algorithm>
#include <cmath>

namespace streamapi {
namespace {

constexpr std::size_t kBytesPerKey = 80;  // besides its text: a node and a bucket

}  // namespace

Throttle::Throttle(Place its_place, double seconds, double max_lateness)
    : Stage(its_place),
      seconds_(seconds),
      windows_of_lateness_(std::ceil(max_lateness / seconds)) {}

Verdict Throttle::judge(Candidate& candidate) {
  // A record that may or may not be of the thinned kind is thinned: grants fail closed.
  const Expression::Pointer& throttled = candidate.plan.throttled;
  if (throttled && throttled->evaluate(candidate.record, nullptr) == Truth::no)
    return Verdict::pass;
  const std::optional<double> time = candidate.time();
  const std::string_view key = candidate.key();
  return time && !key.empty() && admit(key, *time) ? Verdict::pass : Verdict::drop;
}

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
  Window& window = recent_.front();
  if (window.keys.contains(key)) return false;
  window.keys.emplace(key);
  window.bytes += key.size() + kBytesPerKey;
  held_bytes_ += key.size() + kBytesPerKey;
  return true;
}

void Throttle::evict_one() {
  while (latest_ - recent_.back().number <= windows_of_lateness_) {
    recent_.splice(recent_.begin(), recent_, std::prev(recent_.end()));
  }
  held_bytes_ -= recent_.back().bytes;
  by_number_.erase(recent_.back().number);
  recent_.pop_back();
}

}  // namespace streamapi
