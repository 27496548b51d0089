#include "topics/table.hpp"

#include <bit>
#include <memory>

namespace streamapi::topics {

void Table::Block::place(std::uint64_t key, Value value) {
  std::size_t index = mix(key);
  while (at(index).value.load() >= kLowestValue ||
         (at(index).value.load() == kErased && at(index).key != key)) {
    ++index;
  }
  Slot& slot = at(index);
  if (slot.value.load() == kUnused) {
    slot.key = key;
    ++used;
  }
  ++live;
  slot.value.store(value, std::memory_order_release);
}

void Table::insert(std::uint64_t key, Value value, Reclaimer& reclaimer) {
  Block* block = block_.load();
  if (block && block->used < block->capacity / 2) return block->place(key, value);
  block = copy_with_room_for(block ? block->live + 1 : 1);
  block->place(key, value);
  replace(block, reclaimer);
}

void Table::erase(Slot& slot, Reclaimer& reclaimer) {
  Block* block = block_.load();
  slot.value.store(kErased);
  if (--block->live == 0) {
    replace(nullptr, reclaimer);
  } else if (block->live < block->capacity / 16) {
    replace(copy_with_room_for(block->live), reclaimer);
  }
}

Table::Block* Table::copy_with_room_for(std::uint32_t count) const {
  // Most tables in a trie have one entry. The others start well under half full, so that the next
  // copy is many changes away.
  const std::uint32_t capacity = count == 1 ? 1 : std::bit_ceil(count * 5 / 2);
  auto* block = new (::operator new(sizeof(Block) + capacity * sizeof(Slot))) Block{capacity};
  std::uninitialized_default_construct_n(block->slots(), capacity);
  for_each([&](std::uint64_t key, Value value) { block->place(key, value); });
  return block;
}

void Table::replace(Block* block, Reclaimer& reclaimer) {
  if (Block* old = block_.exchange(block)) reclaimer.retire(old);
}

}  // namespace streamapi::topics
