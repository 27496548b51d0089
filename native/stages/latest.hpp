// `latest` takes two readings. The first finds where each key's last record lies, in passes that
// run in parallel. In the second, a stage drops the others. No record is kept in between.
#pragma once

#include <cstring>

#include "select/sink.hpp"
#include "select/stage.hpp"

namespace streamapi {

// This holds the place that was last set for each key.
class LastPlaces {
 public:
  struct Entry {
    std::uint64_t address;
    std::uint32_t file;
    std::uint32_t size;  // of the key, which follows it
  };

  void set(std::string_view key, std::uint32_t file, std::uint64_t address);
  void for_each(auto visit) const {
    for (const std::string& page : pages_) {
      for (std::size_t at = 0; at < page.size();) {
        Entry entry;
        std::memcpy(&entry, page.data() + at, sizeof entry);
        visit(std::string_view(page).substr(at + sizeof entry, entry.size), entry);
        at += room_for(entry.size);
      }
    }
  }
  // After this, only `for_each` may be called.
  void drop_slots() { slots_ = std::vector<Slot>(); }
  std::size_t size() const { return size_; }
  std::size_t held_bytes() const { return slots_.size() * sizeof(Slot) + page_bytes_; }

 private:
  static constexpr std::size_t kWordBytes = 4;
  static constexpr std::uint32_t kNone = UINT32_MAX;

  struct Slot {
    std::uint32_t hash = 0;
    std::uint32_t word = kNone;  // at which its entry starts, counted through all pages
  };

  static std::size_t room_for(std::size_t key_size) {
    return sizeof(Entry) + (key_size + kWordBytes - 1) / kWordBytes * kWordBytes;
  }
  void grow();
  std::uint32_t add(std::string_view key, const Entry& entry);

  std::vector<Slot> slots_;
  std::vector<std::string> pages_;  // A key that is longer than a page has one of its own.
  std::size_t page_bytes_ = 0;
  std::size_t size_ = 0;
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
