#pragma once

#include <cstdint>
#include <mutex>
#include <string_view>
#include <vector>

#include "topics/reclaimer.hpp"

namespace streamapi {

// A trie of subscriptions to dotted topics. In a pattern, `*` stands for one word and `#` or `**`
// for zero or more. Topics have no wildcards, and any word may be empty.
//
// Every method is safe from any thread. Changes take turns; lookups take no lock, and see every
// subscription that stands from their start to their end.
class TopicMatcher {
 public:
  using Subscriber = std::uint64_t;

  TopicMatcher();
  ~TopicMatcher();
  TopicMatcher(const TopicMatcher&) = delete;
  TopicMatcher& operator=(const TopicMatcher&) = delete;

  void subscribe(std::string_view pattern, Subscriber subscriber);

  // Undoes one call of subscribe, if there was one.
  void unsubscribe(std::string_view pattern, Subscriber subscriber);

  // Appends each matching subscriber once, in no particular order.
  void lookup(std::string_view topic, std::vector<Subscriber>& found) const;

  // Whether any pattern matches. Allocates only to grow a buffer that the calling thread keeps.
  bool matches(std::string_view topic) const;

 private:
  struct Node;

  template <class Visit>
  bool any_match(std::string_view topic, Visit visit) const;

  Node* root_;
  topics::Reclaimer reclaimer_;
  std::mutex changing_;  // not on the cache line of root_, which every lookup reads
};

}  // namespace streamapi
