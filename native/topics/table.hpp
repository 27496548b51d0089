#pragma once

#include <atomic>
#include <cstdint>

#include "topics/reclaimer.hpp"
#include "topics/words.hpp"

namespace streamapi::topics {

// A hash table from 64-bit keys to pointers or counts, which one thread changes in place while
// others read. Most tables in a trie have one entry, so one slot lies inline, and the others in a
// block that exists only while it has any.
//
// A slot keeps its first key for good, so a reader never pairs a key with another key's value.
// When slots run out or most are dead, the live ones move to a new block.
class Table {
 public:
  using Value = std::uintptr_t;
  static constexpr Value kUnused = 0, kErased = 1, kLowestValue = 2;

  struct Slot {
    std::uint64_t key = 0;
    std::atomic<Value> value = kUnused;

    template <class Visit>
    void if_live(Visit& visit) const {
      if (const Value seen = value.load(); seen >= kLowestValue) visit(key, seen);
    }

    bool try_fill(std::uint64_t new_key, Value new_value);
  };

  bool empty() const { return first_.value.load() < kLowestValue && !block_.load(); }

  // A live slot and the value that it held when it was found. Both are zero if there is none.
  struct Found {
    Slot* slot = nullptr;
    Value value = kUnused;
  };

  // The first entry under `key` whose value `accept` takes.
  template <class Accept>
  Found find(std::uint64_t key, Accept accept) const {
    const Value first = first_.value.load();
    if (first >= kLowestValue && first_.key == key && accept(first)) return {&first_, first};
    Block* block = block_.load();
    if (!block) return {};
    for (std::size_t index = mix(key);; ++index) {
      Slot& slot = block->at(index);
      const Value value = slot.value.load();
      if (value == kUnused) return {};
      if (slot.key == key && value != kErased && accept(value)) return {&slot, value};
    }
  }

  template <class Visit>
  void for_each(Visit visit) const {
    first_.if_live(visit);
    if (Block* block = block_.load()) block->for_each(visit);
  }

  void insert(std::uint64_t key, Value value, Reclaimer& reclaimer);
  void erase(Slot& slot, Reclaimer& reclaimer);

  // Frees the table at once. It must have no readers.
  void destroy() { ::operator delete(block_.load()); }

 private:
  // The slots follow this header in one allocation.
  struct alignas(Slot) Block {
    std::uint32_t capacity;  // a power of two
    std::uint32_t used = 0;  // live or erased; at most half, so that every search ends
    std::uint32_t live = 0;

    Slot* slots() { return reinterpret_cast<Slot*>(this + 1); }
    Slot& at(std::size_t index) { return slots()[index & (capacity - 1)]; }
    void place(std::uint64_t key, Value value);

    template <class Visit>
    void for_each(Visit visit) {
      for (std::size_t index = 0; index < capacity; ++index) at(index).if_live(visit);
    }
  };

  Block* copy_with_room_for(std::uint32_t count) const;
  void replace(Block* block, Reclaimer& reclaimer);

  mutable Slot first_;
  std::atomic<Block*> block_ = nullptr;
};

}  // namespace streamapi::topics
