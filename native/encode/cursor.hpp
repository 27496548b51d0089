// A cursor is base64url(prefix, address as 8 big-endian bytes, CRC-32 of both as 4). The source
// chooses the prefix and what an address means; sources/cursor.py reads it back.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "scan/buffer.hpp"

namespace streamapi {

// It writes no padding.
void write_base64url(std::string_view bytes, Buffer& out);
void write_cursor(std::string_view prefix, std::uint64_t address, Buffer& out);

// Maps a block's offsets to its source's addresses.
struct Locator {
  std::string prefix;
  // Ascending (offset, address) pairs, the first at offset 0. Both advance together between pairs.
  std::vector<std::pair<std::size_t, std::uint64_t>> segments;

  std::uint64_t address_of(std::size_t offset) const;
  // One more than the address of the newline before `line_end`, so that a source can check a
  // cursor by looking at one byte, even at the edge of a compressed block.
  std::uint64_t address_after(std::size_t line_end) const { return address_of(line_end - 1) + 1; }
  // The inverse of address_after, for an address at or past the first segment's.
  std::size_t offset_after(std::uint64_t address) const;
};

}  // namespace streamapi
