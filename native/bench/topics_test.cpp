// Seeded tests of the topic matcher. The one argument names the test to run.
#include <algorithm>
#include <cstdlib>
#include <random>
#include <thread>

#include "bench/alternatives.hpp"
#include "bench/heap.hpp"
#include "bench/require.hpp"
#include "topics/matcher.hpp"

namespace streamapi::bench {
namespace {

using Texts = std::vector<std::string>;
using namespace std::string_literals;

constexpr int kSkipped = 77;

const Texts kTopicWords = {"a", "b", "", "\0"s, "*", "#", "seven77", "eight888", "eight889"};
const Texts kPatternWords = {"a", "b", "", "\0"s, "*", "*", "#", "**", "seven77", "eight888"};

Texts draw(std::mt19937& random, const Texts& words, std::size_t count) {
  Texts texts(count);
  for (std::string& text : texts) {
    text = words[random() % words.size()];
    for (auto more = random() % 5; more > 0; --more) {
      text.append(".").append(words[random() % words.size()]);
    }
  }
  return texts;
}

Subscribers sorted_lookup(const auto& matcher, std::string_view topic) {
  Subscribers found;
  matcher.lookup(topic, found);
  std::ranges::sort(found);
  return found;
}

// Subscriptions swell and then drain to nothing, so that tables grow, shrink and go.
void agrees_with_alternatives(unsigned seed) {
  std::mt19937 random(seed);
  const Texts topics = draw(random, kTopicWords, 60);
  const Texts patterns = draw(random, kPatternWords, seed % 2 ? 200 : 6);
  TopicMatcher matcher;
  ScanningMap scanning_map;
  InvertedBitmap inverted_bitmap(topics);
  WordBitmap word_bitmap;
  LockedTrie locked_trie;
  const auto for_each_oracle = [&](auto act) {
    act(scanning_map);
    act(inverted_bitmap);
    act(word_bitmap);
    act(locked_trie);
  };

  std::vector<std::pair<std::string, Subscriber>> standing;
  for (int step = 0; step < 400 || !standing.empty(); ++step) {
    if (step < 400 && (standing.empty() || random() % 3)) {
      const auto& added =
          standing.emplace_back(patterns[random() % patterns.size()], random() % 50);
      matcher.subscribe(added.first, added.second);
      for_each_oracle([&](auto& oracle) { oracle.subscribe(added.first, added.second); });
    } else {
      std::swap(standing[random() % standing.size()], standing.back());
      const auto& gone = standing.back();
      matcher.unsubscribe(gone.first, 50);  // never subscribed
      matcher.unsubscribe(gone.first, gone.second);
      for_each_oracle([&](auto& oracle) { oracle.unsubscribe(gone.first, gone.second); });
      standing.pop_back();
    }
    const std::string& topic = topics[random() % topics.size()];
    const Subscribers found = sorted_lookup(matcher, topic);
    require(matcher.matches(topic) == !found.empty(), "matches agrees with lookup of", topic);
    for_each_oracle([&](const auto& oracle) {
      require(found == sorted_lookup(oracle, topic), "an alternative agrees on", topic);
    });
  }
}

void test_oracles() {
  for (unsigned seed = 0; seed < 20; ++seed) agrees_with_alternatives(seed);
}

void test_appending() {
  TopicMatcher matcher;
  matcher.subscribe("a.*", 1);
  matcher.subscribe("#", 1);
  Subscribers found{9, 1, 9};
  matcher.lookup("a.b", found);
  require(found == Subscribers{9, 1, 9, 1}, "lookup leaves earlier results alone");
}

// Subscribers below kSteady never leave, so each lookup must find exactly the matching ones. The
// others come and go on the same patterns and on their own, and may be found only where they match.
void test_concurrency() {
  constexpr Subscriber kSteady = 40;
  std::mt19937 random(1);
  const Texts topics = draw(random, kTopicWords, 200), patterns = draw(random, kPatternWords, 300);
  const auto pattern_of = [&](Subscriber subscriber) { return patterns[subscriber % 300]; };
  TopicMatcher matcher;
  ScanningMap steady, everybody;
  for (Subscriber subscriber = 0; subscriber < 900; ++subscriber) {
    everybody.subscribe(pattern_of(subscriber), subscriber);
    if (subscriber >= kSteady) continue;
    steady.subscribe(pattern_of(subscriber), subscriber);
    matcher.subscribe(pattern_of(subscriber), subscriber);
  }
  std::vector<Subscribers> least, most;
  for (const std::string& topic : topics) {
    least.push_back(sorted_lookup(steady, topic));
    most.push_back(sorted_lookup(everybody, topic));
  }

  const auto write = [&](std::stop_token stop, Subscriber first) {
    while (!stop.stop_requested()) {
      for (Subscriber id = first; id < 900; id += 2) matcher.subscribe(pattern_of(id), id);
      for (Subscriber id = first; id < 900; id += 2) matcher.unsubscribe(pattern_of(id), id);
    }
  };
  const auto read = [&] {
    for (std::size_t index = 0; index < topics.size(); ++index) {
      const std::string& topic = topics[index];
      const Subscribers found = sorted_lookup(matcher, topic);
      require(std::ranges::includes(found, least[index]), "nobody is missed for", topic);
      require(std::ranges::includes(most[index], found), "nobody is extra or twice for", topic);
      require(least[index].empty() || matcher.matches(topic), "a steady pattern matches", topic);
    }
  };
  {
    const std::jthread even(write, kSteady), odd(write, kSteady + 1);
    for (int wave = 0; wave < 30; ++wave) {
      std::vector<std::jthread> readers;  // short-lived, and more of them than there are stripes
      while (readers.size() < 10) readers.emplace_back(read);
    }
  }
  for (std::size_t index = 0; index < topics.size(); ++index) {
    require(sorted_lookup(matcher, topics[index]) == least[index], "only the steady remain");
  }
}

// Every pattern is new and the readers never pause, so memory must be freed under them.
void test_churn() {
  TopicMatcher matcher;
  matcher.subscribe("a.#", 0);
  const double before = heap_bytes();
  if (before == 0) std::exit(kSkipped);
  const auto read = [&](std::stop_token stop) {
    while (!stop.stop_requested()) require(matcher.matches("a.b.c"), "a steady pattern matches");
  };
  const std::jthread first(read), second(read);
  for (Subscriber subscriber = 1; subscriber <= 400'000; ++subscriber) {
    const std::string pattern = "a." + std::to_string(subscriber) + ".b.#.c";
    matcher.subscribe(pattern, subscriber);
    matcher.unsubscribe(pattern, subscriber);
    if (subscriber % 10'000 == 0) require(heap_bytes() - before < 16 << 20, "memory is bounded");
  }
}

}  // namespace
}  // namespace streamapi::bench

int main(int argc, char** argv) {
  using namespace streamapi::bench;
  const std::map<std::string_view, void (*)()> tests = {{"oracles", test_oracles},
                                                        {"appending", test_appending},
                                                        {"concurrency", test_concurrency},
                                                        {"churn", test_churn}};
  require(argc == 2 && tests.contains(argv[1]), "the argument names a test");
  tests.at(argv[1])();
}
