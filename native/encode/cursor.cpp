#include "encode/cursor.hpp"

#include <algorithm>

#include "scan/crc32.hpp"

namespace streamapi {
namespace {

void append_big_endian(std::uint64_t value, int size, std::string& bytes) {
  while (size-- > 0) bytes.push_back(static_cast<char>(value >> 8 * size));
}

}  // namespace

void write_base64url(std::string_view bytes, Buffer& out) {
  static constexpr char kAlphabet[] =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
  const auto byte = [&](std::size_t at) -> std::uint32_t {
    return at < bytes.size() ? static_cast<unsigned char>(bytes[at]) : 0;
  };
  char* const start = out.reserve(2 * bytes.size() + 4);
  char* next = start;
  for (std::size_t at = 0; at < bytes.size(); at += 3) {
    const std::uint32_t bits = byte(at) << 16 | byte(at + 1) << 8 | byte(at + 2);
    for (const int shift : {18, 12, 6, 0}) *next++ = kAlphabet[bits >> shift & 63];
  }
  out.set_end(start + (4 * bytes.size() + 2) / 3);
}

void write_cursor(std::string_view prefix, std::uint64_t address, Buffer& out) {
  thread_local std::string kept;
  std::string& bytes = kept.assign(prefix);
  append_big_endian(address, 8, bytes);
  append_big_endian(crc32(bytes), 4, bytes);
  write_base64url(bytes, out);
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
