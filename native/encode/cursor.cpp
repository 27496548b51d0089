#include "encode/cursor.hpp"

#include <algorithm>

#include "scan/crc32.hpp"

namespace streamapi {
namespace {

void append_big_endian(std::uint64_t value, int size, std::string& bytes) {
  while (size-- > 0) bytes.push_back(static_cast<char>(value >> 8 * size));
}

}  // namespace

void write_cursor(std::string_view prefix, std::uint64_t address, Buffer& out) {
  static constexpr char kAlphabet[] =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
  thread_local std::string kept;
  std::string& bytes = kept.assign(prefix);
  append_big_endian(address, 8, bytes);
  append_big_endian(crc32(bytes), 4, bytes);

  char* next = out.reserve(2 * bytes.size());
  std::uint32_t bits = 0;
  int bit_count = 0;
  for (const char byte : bytes) {
    bits = bits << 8 | static_cast<unsigned char>(byte);
    for (bit_count += 8; bit_count >= 6; bit_count -= 6) {
      *next++ = kAlphabet[bits >> (bit_count - 6) & 63];
    }
  }
  if (bit_count > 0) *next++ = kAlphabet[bits << (6 - bit_count) & 63];
  out.set_end(next);
}

std::uint64_t Locator::address_of(std::size_t offset) const {
  const auto& [start, address] = *std::prev(std::ranges::partition_point(
      segments, [&](const auto& segment) { return segment.first <= offset; }));
  return address + (offset - start);
}

std::size_t Locator::offset_after(std::uint64_t address) const {
  const auto next = std::ranges::partition_point(
      segments, [&](const auto& segment) { return segment.second < address; });
  if (next == segments.begin()) return 0;
  const auto& [offset, start] = *std::prev(next);
  // An address in a gap between segments, as Kafka's offsets have, stands for the next segment.
  const std::size_t found = offset + (address - start);
  return next == segments.end() ? found : std::min(found, next->first);
}

}  // namespace streamapi
