#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace streamapi {

// zlib's CRC-32, continued from `previous`. For short inputs: shard keys and cursors.
inline std::uint32_t crc32(std::string_view bytes, std::uint32_t previous = 0) {
  static constexpr auto kTable = [] {
    std::array<std::uint32_t, 256> table{};
    for (std::uint32_t byte = 0; byte < 256; ++byte) {
      std::uint32_t remainder = byte;
      for (int bit = 0; bit < 8; ++bit) remainder = remainder >> 1 ^ (remainder & 1) * 0xEDB88320;
      table[byte] = remainder;
    }
    return table;
  }();
  std::uint32_t crc = ~previous;
  for (const char byte : bytes) crc = kTable[static_cast<std::uint8_t>(crc ^ byte)] ^ crc >> 8;
  return ~crc;
}

}  // namespace streamapi
