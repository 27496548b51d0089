// `latest` takes two readings. The first finds where each key's last record lies, in passes that
// run in parallel. In the second, a stage drops the others. No record is kept in between.
#pragma once

#include <deque>

#include "select/sink.hpp"
#include "select/stage.hpp"

namespace streamapi {

// This holds the place that was last set for each key.
class LastPlaces {
 public:
  struct Entry {
    std::uint64_t address;
    const char* key;
    std::uint32_t size;
    std::uint32_t file;
  };

  void set(std::string_view key, std::uint32_t file, std::uint64_t address);
  const std::deque<Entry>& entries() const { return entries_; }
  std::size_t held_bytes() const;

 private:
  struct Slot {
    std::uint32_t hash = 0;
    std::uint32_t number = 0;  // of its entry, from 1
  };

  void grow();
  const char* keep(std::string_view key);

  std::vector<Slot> slots_;
  std::deque<Entry> entries_;
  std::deque<std::string> texts_;
  std::size_t text_bytes_ = 0;
};

// This takes one pass of the first reading. A record with no key is no key's last.
class KeySink final : public Sink {
 public:
  explicit KeySink(FieldId key) : key_(key) {}

  void add(Record& record, const Line& line, const Locator& locator) override {
    const std::string_view key = record.text_of(key_);
    if (!key.empty()) keys.set(key, 0, locator.address_after(line.end));
  }

  LastPlaces keys;

 private:
  const FieldId key_;
};

// Once it is closed it no longer changes, so passes may share it.
class Latest final : public Stage {
 public:
  // A prefix starts with this much that names its file or topic; see sources/cursor.py.
  static constexpr std::size_t kFileNameBytes = 10;

  Latest() : Stage(Place::selected) {}

  // Takes the passes of the first reading in order, each with the position that it reached.
  void absorb(const KeySink& pass, const std::string& prefix, std::uint64_t reached);
  // Forgets the keys, and keeps where their last records lie.
  void close();
  std::size_t held_bytes() const;

  // The position after the last record that has this many of them after it, if there is one.
  std::optional<std::pair<std::string, std::uint64_t>> position_before(std::size_t count) const;
  // Whether one of them ends within (after, until].
  bool has_any(const std::string& prefix, std::uint64_t after, std::uint64_t until) const;

  // What the first reading did not reach passes, so that a follower loses nothing.
  Verdict judge(Candidate& candidate) override;

 private:
  struct File {
    std::string prefix;
    std::uint64_t reached = 0;
    std::vector<std::uint64_t> addresses{};  // ascending
  };

  const File* find(std::string_view prefix) const;

  LastPlaces keys_;
  std::vector<File> files_;
  StringMap<std::uint32_t> numbers_;
  std::size_t count_ = 0;
};

}  // namespace streamapi
