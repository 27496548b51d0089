#pragma once

#include <limits>
#include <list>
#include <unordered_map>

#include "scan/strings.hpp"

namespace streamapi {

// The state of `every`: which keys have had their record in each window of feed time.
//
// Windows within `max_lateness` of the latest time are always kept. Beyond those, the least
// recently used go first, so that one absurd timestamp cannot flush the rest.
class Throttle {
 public:
  Throttle(double seconds, double max_lateness);

  // Whether this is the key's first record in its window.
  bool admit(std::string_view key, double time);

 private:
  struct Window {
    double number;
    StringSet keys;
  };

  void evict_one();

  double seconds_;
  double windows_of_lateness_;
  double latest_ = -std::numeric_limits<double>::infinity();
  std::list<Window> recent_;  // most recently used first
  std::unordered_map<double, std::list<Window>::iterator> by_number_;
};

}  // namespace streamapi
