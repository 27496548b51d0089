// What the encodings have in common. Each writer takes where to write, and returns where it ended;
// it may touch kPadding bytes beyond that.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>

#include "scan/buffer.hpp"
#include "sinks/batch/items.hpp"

namespace streamapi::batch {

inline constexpr std::size_t kLongestVarint = 10;

// Writes a number in little-endian order.
template <typename Number>
char* put(char* at, Number number) {
  std::memcpy(at, &number, sizeof number);
  return at + sizeof number;
}

inline char* put_byte(char* at, unsigned byte) {
  *at = static_cast<char>(byte);
  return at + 1;
}

inline char* put_varint(char* at, std::uint64_t number) {
  for (; number >= 0x80; number >>= 7) at = put_byte(at, static_cast<unsigned>(number) | 0x80);
  return put_byte(at, static_cast<unsigned>(number));
}

inline std::uint64_t zigzag(std::int64_t number) {
  return static_cast<std::uint64_t>(number) << 1 ^ static_cast<std::uint64_t>(number >> 63);
}

// Writes each key, shifted left, as a varint. Most take a byte, and that loop is vectorised.
inline char* put_keys(char* at, std::span<const std::uint32_t> keys, int shift) {
  std::uint32_t all = 0;
  for (const std::uint32_t key : keys) all |= key;
  if (all < 0x80u >> shift) {
    for (const std::uint32_t key : keys) at = put_byte(at, key << shift);
  } else {
    for (const std::uint32_t key : keys) at = put_varint(at, std::uint64_t{key} << shift);
  }
  return at;
}

// The text must have padding after it.
inline char* put_padded(char* at, const char* text, std::size_t size) {
  constexpr std::size_t kVector = 32;
  if (size <= kVector) [[likely]] {
    std::memcpy(at, text, kVector);
  } else {
    std::memcpy(at, text, size);
  }
  return at + size;
}

// Calls `write(at, data, size)` for each text. What decides where bytes go is loaded a turn early:
// see "Stores" in docs/architecture.md.
template <typename Write>
char* put_each_text(char* at, Items texts, Write write) {
  if (texts.empty()) return at;
  std::size_t upcoming_size = texts[0].size;
  for (const Item *item = texts.data(), *last = &texts.back(); item <= last; ++item) {
    const std::size_t size = upcoming_size;
    upcoming_size = item[item != last].size;
    at = write(at, item->data, size);
  }
  return at;
}

// Writes each triple after the same few bytes.
template <std::size_t LeadSize>
char* put_triples(char* at, const Item& triples, std::array<char, LeadSize> lead) {
  const char* from = triples.data;
#pragma GCC unroll 4
  for (std::size_t left = triples.size; left != 0; --left, from += 4, at += LeadSize + 3) {
    std::memcpy(at, lead.data(), LeadSize);
    std::memcpy(at + LeadSize, from, 4);
  }
  return at;
}

inline void append_varint(std::uint64_t number, Buffer& out) {
  out.set_end(put_varint(out.reserve(kLongestVarint), number));
}

inline void append_sized(std::string_view bytes, Buffer& out) {
  append_varint(bytes.size(), out);
  out.append(bytes);
}

template <typename Number>
void append_number(Number number, Buffer& out) {
  out.set_end(put(out.reserve(sizeof number), number));
}

// Joins lambdas into one visitor for std::visit.
template <typename... Case>
struct Cases : Case... {
  using Case::operator()...;
};
template <typename... Case>
Cases(Case...) -> Cases<Case...>;

}  // namespace streamapi::batch
