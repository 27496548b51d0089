#include "topics/table.hpp"

#include <bit>
#include <memory>

namespace streamapi::topics {

bool Table::Slot::try_fill(std::uint64_t new_key, Value new_value) {
  if (value.load() == kUnused) {
    key = new_key;
  } else if (value.load() != kErased || key != new_key) {
    return false;
  }
  value.store(new_value, std::memory_order_release);
  return true;
}

void Table::Block::place(std::uint64_t key, Value value) {
  ++live;
  for (std::size_t index = mix(key);; ++index) {
    if (at(index).value.load() == kUnused) ++used;
    if (at(index).try_fill(key, value)) return;
  }
}

void Table::insert(std::uint64_t key, Value value, Reclaimer& reclaimer) {
  if (first_.try_fill(key, value)) return;
  Block* block = block_.load();
  if (block && block->used < block->capacity / 2) return block->place(key, value);
  block = copy_with_room_for(block ? block->live + 1 : 1);
  block->place(key, value);
  replace(block, reclaimer);
}

void Table::erase(Slot& slot, Reclaimer& reclaimer) {
  slot.value.store(kErased);
  if (&slot == &first_) return;
  Block* block = block_.load();
  if (--block->live == 0) {
    replace(nullptr, reclaimer);
  } else if (block->live < block->capacity / 16) {
    replace(copy_with_room_for(block->live), reclaimer);
  }
}

Table::Block* Table::copy_with_room_for(std::uint32_t count) const {
  // Well under half full, so that the next copy is many changes away.
  const std::uint32_t capacity = std::bit_ceil(count * 5 / 2);
  auto* block = new (::operator new(sizeof(Block) + capacity * sizeof(Slot))) Block{capacity};
  std::uninitialized_default_construct_n(block->slots(), capacity);
  if (Block* old = block_.load()) {
    old->for_each([&](std::uint64_t key, Value value) { block->place(key, value); });
  }
  return block;
}

void Table::replace(Block* block, Reclaimer& reclaimer) {
  if (Block* old = block_.exchange(block)) reclaimer.retire(old);
}

}  // namespace streamapi::topics
