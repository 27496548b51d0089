// The four classic ways to match topics, as peers in the benchmark and oracles in the test. They
// share no code with the matcher. All are safe from any thread, behind a readers-writer lock.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <shared_mutex>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

namespace streamapi::bench {

using Subscriber = std::uint64_t;
using Subscribers = std::vector<Subscriber>;
using Pattern = std::vector<std::string>;
using Words = std::span<const std::string_view>;
using Bitmap = std::vector<std::uint64_t>;

struct TextHash : std::hash<std::string_view> {
  using is_transparent = void;
};

template <class Value>
using TextMap = std::unordered_map<std::string, Value, TextHash, std::equal_to<>>;

// Tries every distinct pattern. Patterns are split beforehand and the topic once, and a pattern is
// dropped at its first wrong word.
class ScanningMap {
 public:
  void subscribe(std::string_view pattern, Subscriber subscriber);
  void unsubscribe(std::string_view pattern, Subscriber subscriber);
  void lookup(std::string_view topic, Subscribers& found) const;

 private:
  struct Entry {
    Pattern pattern;
    Subscribers subscribers;
  };

  mutable std::shared_mutex mutex_;
  TextMap<Entry> entries_;
};

// Gives each subscription a position in the bitmaps, and uses freed positions again.
class Positions {
 public:
  static constexpr std::size_t kNone = -1;

  std::size_t take(std::string_view pattern, Subscriber subscriber);
  std::size_t release(std::string_view pattern, Subscriber subscriber);  // or kNone
  Subscriber subscriber_at(std::size_t position) const { return subscribers_[position]; }
  std::size_t size() const { return subscribers_.size(); }

 private:
  std::multimap<std::pair<Subscriber, std::string>, std::size_t> taken_;
  std::vector<std::size_t> free_;
  Subscribers subscribers_;
};

// Keeps a bitmap of subscriptions for each topic. It must be told every topic beforehand, and finds
// nobody for any other.
class InvertedBitmap {
 public:
  explicit InvertedBitmap(const std::vector<std::string>& topics);
  void subscribe(std::string_view pattern, Subscriber subscriber);
  void unsubscribe(std::string_view pattern, Subscriber subscriber);
  void lookup(std::string_view topic, Subscribers& found) const;

 private:
  struct Entry {
    std::vector<std::string_view> words;
    Bitmap subscriptions;
  };

  mutable std::shared_mutex mutex_;
  Positions positions_;
  TextMap<Entry> topics_;
};

// Keeps a bitmap for each word at each place, and intersects those of a topic's words. A `#` has no
// fixed place: such a pattern is indexed up to it, and checked in full if that much matches.
class WordBitmap {
 public:
  void subscribe(std::string_view pattern, Subscriber subscriber);
  void unsubscribe(std::string_view pattern, Subscriber subscriber);
  void lookup(std::string_view topic, Subscribers& found) const;

 private:
  struct Place {
    TextMap<Bitmap> literal;
    Bitmap any_word, ends_here, loops_here;
  };

  void mark(const Pattern& pattern, std::size_t position, bool value);

  mutable std::shared_mutex mutex_;
  Positions positions_;
  std::vector<Place> places_;
  std::unordered_map<std::size_t, Pattern> looping_;
};

// A trie of hash maps, walked by recursion.
class LockedTrie {
 public:
  void subscribe(std::string_view pattern, Subscriber subscriber);
  void unsubscribe(std::string_view pattern, Subscriber subscriber);
  void lookup(std::string_view topic, Subscribers& found) const;

 private:
  struct Node {
    TextMap<std::unique_ptr<Node>> literal;
    std::unique_ptr<Node> one_word, any_words;
    Subscribers subscribers;

    std::unique_ptr<Node>& child(std::string_view word);
    bool remove(Words pattern, Subscriber subscriber);  // whether that leaves the node bare
    void collect(Words topic, Subscribers& found) const;
  };

  mutable std::shared_mutex mutex_;
  Node root_;
};

}  // namespace streamapi::bench
