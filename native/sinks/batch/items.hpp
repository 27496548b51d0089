// A record as the schemas in src/streamapi/schemas see it: typed, and grouped by type. One walk
// makes this small tree, which points into the block, and any of the encodings writes it.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

namespace streamapi::batch {

enum class Kind : std::uint8_t {
  // The field numbers of the schemas' Value.
  text = 1,
  integer,
  number,
  flag,
  null,
  digits,
  json,
  array,
  record,
  // An array of texts of three bytes each, which lie four bytes apart: a cohort's genotypes.
  triples,
};

// These are in the order of the lists in the schemas' Record and Array.
enum Group : std::uint8_t { kTexts, kIntegers, kNumbers, kValues };

inline Group group_of(Kind kind) {
  return kind <= Kind::number ? static_cast<Group>(static_cast<int>(kind) - 1) : kValues;
}

struct Fields;

// Two words, so that it is passed in registers.
struct Item {
  union {
    const char* data;  // valid UTF-8, followed by kPadding readable bytes
    std::int64_t integer;
    double number;
    bool flag;
    const Item* first;
    const Fields* fields;
  };
  std::uint32_t size;  // of a text or an array
  Kind kind;
  Group group;  // of an array's elements

  // An array of one integer or number, as most of INFO is, holds it in place of `first`.
  bool is_lone() const { return size == 1 && (group == kIntegers || group == kNumbers); }
  std::span<const Item> elements() const { return {is_lone() ? this : first, size}; }
};

using Items = std::span<const Item>;

struct Fields {
  std::array<Items, 4> groups;
  std::array<const std::uint32_t*, 4> keys;  // for each item, an index into the batch's keys

  std::span<const std::uint32_t> keys_of(Group group) const {
    return {keys[group], groups[group].size()};
  }
};

// No encoding takes more than this for an item, a record's own framing, or a triple, besides the
// bytes of texts. So room is made once per record, and the writers need not check for it.
inline constexpr std::size_t kMostPerItem = 96;
inline constexpr std::size_t kMostPerTriple = 12;

}  // namespace streamapi::batch
