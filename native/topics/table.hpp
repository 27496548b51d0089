#pragma once

#include <atomic>
#include <cstdint>

#include "topics/reclaimer.hpp"
#include "topics/words.hpp"

namespace streamapi::topics {

// A hash table from 64-bit keys to pointers or counts, which one thread changes in place while
// others read. It is a single pointer, null while the table is empty.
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
  };

  bool empty() const { return block_.load() == nullptr; }

  // A live slot and the value that it held when it was found. Both are zero if there is none.
  struct Found {
    Slot* slot = nullptr;
    Value value = kUnused;
  };

  // The first entry under `key` whose value `accept` takes.
  template <class Accept>
  Found find(std::uint64_t key, Accept accept) const {
    Block* block = block_.load();
    if (!block) return {};
    const std::size_t home = mix(key);
    for (std::size_t probe = 0; probe < block->capacity; ++probe) {
      Slot& slot = block->at(home + probe);
      const Value value = slot.value.load();
      if (value == kUnused) break;
      if (slot.key == key && value != kErased && accept(value)) return {&slot, value};
    }
    return {};
  }

  template <class Visit>
  void for_each(Visit visit) const {
    Block* block = block_.load();
    for (std::size_t index = 0; block && index < block->capacity; ++index) {
      const Slot& slot = block->at(index);
      const Value value = slot.value.load();
      if (value >= kLowestValue) visit(slot.key, value);
    }
  }

  void insert(std::uint64_t key, Value value, Reclaimer& reclaimer);
  void erase(Slot& slot, Reclaimer& reclaimer);

  // Frees the table at once. It must have no readers.
  void destroy() { ::operator delete(block_.load()); }

 private:
  // The slots follow this header in one allocation.
  struct alignas(Slot) Block {
    std::uint32_t capacity;  // a power of two
    std::uint32_t used = 0;  // live or erased
    std::uint32_t live = 0;

    Slot* slots() { return reinterpret_cast<Slot*>(this + 1); }
    Slot& at(std::size_t index) { return slots()[index & (capacity - 1)]; }
    void place(std::uint64_t key, Value value);
  };

  Block* copy_with_room_for(std::uint32_t count) const;
  void replace(Block* block, Reclaimer& reclaimer);

  std::atomic<Block*> block_ = nullptr;
};

}  // namespace streamapi::topics
