#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <string_view>
#include <vector>

#include "rules/cell.hpp"

namespace streamapi {

// Numbers the distinct keys of one block, so that all later work on a key is an array lookup.
// A key of up to 16 bytes is hashed and compared as two words, whatever order keys come in.
class KeyTable {
 public:
  KeyTable() : slots_(kFirstSlotCount) {}

  // `name` outlives the table, and 16 bytes can be read from its start.
  KeyId intern(std::string_view name) {
    if (name.size() <= 16) [[likely]] {
      const Slot wanted = short_key(name);
      const Slot& slot = slots_[hash(wanted) >> shift_];
      if (slot.is_like(wanted)) [[likely]] {
        return slot.id;
      }
    }
    return probe(name);
  }

  // A further key with the same name, which `intern` never gives.
  KeyId add_alias(KeyId key) {
    names_.push_back(name(key));
    return static_cast<KeyId>(names_.size() - 1);
  }

  std::size_t size() const { return names_.size(); }
  std::string_view name(KeyId key) const { return names_[key]; }

 private:
  static constexpr std::uint32_t kEmpty = ~std::uint32_t{0};
  static constexpr int kFirstSlotBits = 9;
  static constexpr std::size_t kFirstSlotCount = 1 << kFirstSlotBits;

  struct Slot {
    std::uint64_t low = 0;  // of a long key, its hash
    std::uint64_t high = 0;
    std::uint32_t size = kEmpty;
    KeyId id = 0;

    bool is_like(const Slot& other) const {
      return ((low ^ other.low) | (high ^ other.high) | (size ^ other.size)) == 0;
    }
  };

  static Slot short_key(std::string_view name) {
    static constexpr auto kOnesThenZeros = [] {
      std::array<unsigned char, 32> bytes{};
      for (int index = 0; index < 16; ++index) bytes[index] = 0xFF;
      return bytes;
    }();
    const auto word = [](const void* bytes) {
      std::uint64_t value;
      std::memcpy(&value, bytes, 8);
      return value;
    };
    const unsigned char* mask = kOnesThenZeros.data() + 16 - name.size();
    return {word(name.data()) & word(mask), word(name.data() + 8) & word(mask + 8),
            static_cast<std::uint32_t>(name.size()), 0};
  }

  static std::uint64_t hash(const Slot& key) {
    return key.low * 0x9E3779B97F4A7C15 + key.high * 0xC2B2AE3D27D4EB4F;
  }

  KeyId probe(std::string_view name);
  void place(const Slot& slot);

  std::vector<Slot> slots_;
  int shift_ = 64 - kFirstSlotBits;
  std::vector<std::string_view> names_;
};

}  // namespace streamapi
