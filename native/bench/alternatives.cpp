#include "bench/alternatives.hpp"

#include <algorithm>
#include <bit>
#include <mutex>

namespace streamapi::bench {
namespace {

// The result is good until the thread's next call. `**` is spelt `#` in a pattern.
Words split(std::string_view text, bool is_pattern = false) {
  thread_local std::vector<std::string_view> words;
  words.clear();
  for (auto start = text.begin();; ++start) {
    const auto end = std::find(start, text.end(), '.');
    const std::string_view word(start, end);
    words.push_back(is_pattern && word == "**" ? "#" : word);
    if ((start = end) == text.end()) return words;
  }
}

Words split_pattern(std::string_view pattern) { return split(pattern, true); }

Pattern parse(std::string_view pattern) {
  const Words words = split_pattern(pattern);
  return {words.begin(), words.end()};
}

// The usual glob loop: on a mismatch, the latest `#` takes one more word.
bool pattern_matches(const Pattern& pattern, Words topic) {
  std::size_t at = 0, after_loop = 0, loop_end = 0;
  for (std::size_t word = 0; word < topic.size();) {
    const bool more = at < pattern.size();
    const std::string_view expected = more ? pattern[at] : std::string_view();
    if (expected == "#") {
      after_loop = ++at;
      loop_end = word;
    } else if (more && (expected == "*" || expected == topic[word])) {
      ++at;
      ++word;
    } else if (after_loop) {
      at = after_loop;
      word = ++loop_end;
    } else {
      return false;
    }
  }
  return std::all_of(pattern.begin() + at, pattern.end(), [](auto& word) { return word == "#"; });
}

void remove_one(Subscribers& subscribers, Subscriber subscriber) {
  const auto place = std::ranges::find(subscribers, subscriber);
  if (place == subscribers.end()) return;
  *place = subscribers.back();
  subscribers.pop_back();
}

void remove_repeats(Subscribers& found, std::size_t from) {
  std::sort(found.begin() + from, found.end());
  found.erase(std::unique(found.begin() + from, found.end()), found.end());
}

// Bits past the end of a bitmap are clear.
std::uint64_t chunk(const Bitmap& bitmap, std::size_t index) {
  return index < bitmap.size() ? bitmap[index] : 0;
}

void assign(Bitmap& bitmap, std::size_t position, bool value) {
  const std::size_t index = position / 64;
  const std::uint64_t bit = std::uint64_t{1} << position % 64;
  if (value && index >= bitmap.size()) bitmap.resize(index + 1);
  if (index < bitmap.size()) bitmap[index] = value ? bitmap[index] | bit : bitmap[index] & ~bit;
}

template <class Visit>
void for_each_in_both(const Bitmap& left, const Bitmap& right, Visit visit) {
  const std::size_t size = std::min(left.size(), right.size());
  for (std::size_t index = 0; index < size; ++index) {
    for (std::uint64_t bits = left[index] & right[index]; bits; bits &= bits - 1) {
      visit(index * 64 + std::countr_zero(bits));
    }
  }
}

}  // namespace

void ScanningMap::subscribe(std::string_view pattern, Subscriber subscriber) {
  const std::lock_guard lock(mutex_);
  const auto [entry, is_new] = entries_.try_emplace(std::string(pattern));
  if (is_new) entry->second.pattern = parse(pattern);
  entry->second.subscribers.push_back(subscriber);
}

void ScanningMap::unsubscribe(std::string_view pattern, Subscriber subscriber) {
  const std::lock_guard lock(mutex_);
  const auto entry = entries_.find(pattern);
  if (entry == entries_.end()) return;
  remove_one(entry->second.subscribers, subscriber);
  if (entry->second.subscribers.empty()) entries_.erase(entry);
}

void ScanningMap::lookup(std::string_view topic, Subscribers& found) const {
  const Words words = split(topic);
  const std::size_t start = found.size();
  const std::shared_lock lock(mutex_);
  for (const auto& [text, entry] : entries_) {
    if (!pattern_matches(entry.pattern, words)) continue;
    found.insert(found.end(), entry.subscribers.begin(), entry.subscribers.end());
  }
  remove_repeats(found, start);
}

std::size_t Positions::take(std::string_view pattern, Subscriber subscriber) {
  if (free_.empty()) {
    free_.push_back(subscribers_.size());
    subscribers_.emplace_back();
  }
  const std::size_t position = free_.back();
  free_.pop_back();
  subscribers_[position] = subscriber;
  taken_.emplace(std::pair(subscriber, pattern), position);
  return position;
}

std::size_t Positions::release(std::string_view pattern, Subscriber subscriber) {
  const auto entry = taken_.extract({subscriber, std::string(pattern)});
  return entry ? free_.emplace_back(entry.mapped()) : kNone;
}

InvertedBitmap::InvertedBitmap(const std::vector<std::string>& topics) {
  for (const std::string& topic : topics) {
    auto& [text, entry] = *topics_.try_emplace(topic).first;
    const Words words = split(text);
    entry.words.assign(words.begin(), words.end());
  }
}

void InvertedBitmap::subscribe(std::string_view pattern, Subscriber subscriber) {
  const Pattern parsed = parse(pattern);
  const std::lock_guard lock(mutex_);
  const std::size_t position = positions_.take(pattern, subscriber);
  for (auto& [text, entry] : topics_) {
    if (pattern_matches(parsed, entry.words)) assign(entry.subscriptions, position, true);
  }
}

void InvertedBitmap::unsubscribe(std::string_view pattern, Subscriber subscriber) {
  const std::lock_guard lock(mutex_);
  const std::size_t position = positions_.release(pattern, subscriber);
  if (position == Positions::kNone) return;
  for (auto& [text, entry] : topics_) assign(entry.subscriptions, position, false);
}

void InvertedBitmap::lookup(std::string_view topic, Subscribers& found) const {
  const std::size_t start = found.size();
  const std::shared_lock lock(mutex_);
  const auto entry = topics_.find(topic);
  if (entry == topics_.end()) return;
  const Bitmap& matching = entry->second.subscriptions;
  for_each_in_both(matching, matching, [&](std::size_t position) {
    found.push_back(positions_.subscriber_at(position));
  });
  remove_repeats(found, start);
}

void WordBitmap::mark(const Pattern& pattern, std::size_t position, bool value) {
  places_.resize(std::max(places_.size(), pattern.size() + 1));
  auto place = places_.begin();
  for (const std::string& word : pattern) {
    if (word == "#") return assign(place->loops_here, position, value);
    assign(word == "*" ? place->any_word : place->literal[word], position, value);
    ++place;
  }
  assign(place->ends_here, position, value);
}

void WordBitmap::subscribe(std::string_view pattern, Subscriber subscriber) {
  Pattern parsed = parse(pattern);
  const std::lock_guard lock(mutex_);
  const std::size_t position = positions_.take(pattern, subscriber);
  mark(parsed, position, true);
  if (std::ranges::count(parsed, "#")) looping_[position] = std::move(parsed);
}

void WordBitmap::unsubscribe(std::string_view pattern, Subscriber subscriber) {
  const Pattern parsed = parse(pattern);
  const std::lock_guard lock(mutex_);
  const std::size_t position = positions_.release(pattern, subscriber);
  if (position == Positions::kNone) return;
  mark(parsed, position, false);
  looping_.erase(position);
}

void WordBitmap::lookup(std::string_view topic, Subscribers& found) const {
  const Words words = split(topic);
  const std::size_t start = found.size();
  const auto report = [&](std::size_t at) { found.push_back(positions_.subscriber_at(at)); };
  const std::shared_lock lock(mutex_);
  thread_local Bitmap alive;
  alive.assign(positions_.size() / 64 + 1, ~std::uint64_t{0});
  for (std::size_t depth = 0; depth < places_.size(); ++depth) {
    const Place& place = places_[depth];
    for_each_in_both(alive, place.loops_here, [&](std::size_t position) {
      if (pattern_matches(looping_.at(position), words)) report(position);
    });
    if (depth == words.size()) {
      for_each_in_both(alive, place.ends_here, report);
      break;
    }
    const auto entry = place.literal.find(words[depth]);
    const Bitmap& literal = entry == place.literal.end() ? place.any_word : entry->second;
    for (std::size_t index = 0; index < alive.size(); ++index) {
      alive[index] &= chunk(literal, index) | chunk(place.any_word, index);
    }
  }
  remove_repeats(found, start);
}

std::unique_ptr<LockedTrie::Node>& LockedTrie::Node::child(std::string_view word) {
  return word == "*" ? one_word : word == "#" ? any_words : literal[std::string(word)];
}

bool LockedTrie::Node::remove(Words pattern, Subscriber subscriber) {
  if (pattern.empty()) {
    remove_one(subscribers, subscriber);
  } else if (auto& next = child(pattern[0]);
             !next || next->remove(pattern.subspan(1), subscriber)) {
    next.reset();
    literal.erase(std::string(pattern[0]));
  }
  return subscribers.empty() && literal.empty() && !one_word && !any_words;
}

void LockedTrie::Node::collect(Words topic, Subscribers& found) const {
  for (std::size_t taken = 0; any_words && taken <= topic.size(); ++taken) {
    any_words->collect(topic.subspan(taken), found);
  }
  if (topic.empty()) {
    found.insert(found.end(), subscribers.begin(), subscribers.end());
    return;
  }
  if (one_word) one_word->collect(topic.subspan(1), found);
  const auto next = literal.find(topic[0]);
  if (next != literal.end()) next->second->collect(topic.subspan(1), found);
}

void LockedTrie::subscribe(std::string_view pattern, Subscriber subscriber) {
  const Words words = split_pattern(pattern);
  const std::lock_guard lock(mutex_);
  Node* node = &root_;
  for (const std::string_view word : words) {
    auto& next = node->child(word);
    if (!next) next = std::make_unique<Node>();
    node = next.get();
  }
  node->subscribers.push_back(subscriber);
}

void LockedTrie::unsubscribe(std::string_view pattern, Subscriber subscriber) {
  const Words words = split_pattern(pattern);
  const std::lock_guard lock(mutex_);
  root_.remove(words, subscriber);
}

void LockedTrie::lookup(std::string_view topic, Subscribers& found) const {
  const Words words = split(topic);
  const std::size_t start = found.size();
  const std::shared_lock lock(mutex_);
  root_.collect(words, found);
  remove_repeats(found, start);
}

}  // namespace streamapi::bench
