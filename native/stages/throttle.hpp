#pragma once

#include <limits>
#include <list>
#include <unordered_map>

#include "select/stage.hpp"

namespace streamapi {

// `every`, which keeps track of which keys have had their record in each window of feed time.
//
// Windows within `max_lateness` of the latest time are always kept. Beyond those, the least
// recently used go first, so that one absurd timestamp cannot flush the rest.
class Throttle final : public Stage {
 public:
  Throttle(Place its_place, double seconds, double max_lateness);

  Verdict judge(Candidate& candidate) override;
  bool warns_of_bad_times() const override { return place == Place::selected; }
  std::size_t held_bytes() const { return held_bytes_; }

 private:
  struct Window {
    double number;
    StringSet keys;
    std::size_t bytes = 0;
  };

  // Whether this is the key's first record in its window.
  bool admit(std::string_view key, double time);
  void evict_one();

  double seconds_;
  double windows_of_lateness_;
  std::size_t held_bytes_ = 0;
  double latest_ = -std::numeric_limits<double>::infinity();
  std::list<Window> recent_;  // most recently used first
  std::unordered_map<double, std::list<Window>::iterator> by_number_;
};

}  // namespace streamapi
