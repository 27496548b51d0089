#include "fanout/envelope.hpp"

#include <charconv>
#include <cstdint>

namespace streamapi {
namespace {

// RFC 6455, section 5.2: a final frame, which a server does not mask.
constexpr char kTextFrame = '\x81', kBinaryFrame = '\x82';

void append_frame(char first_byte, std::string_view payload, std::string& wire) {
  const std::uint64_t size = payload.size();
  const int size_bytes = size < 126 ? 0 : size <= 0xffff ? 2 : 8;
  wire += first_byte;
  wire += static_cast<char>(size_bytes == 0 ? size : size_bytes == 2 ? 126 : 127);
  for (int byte = size_bytes - 1; byte >= 0; --byte) wire += static_cast<char>(size >> 8 * byte);
  wire += payload;
}

std::size_t whole_lines(std::string_view text) {
  if (text.size() <= kTextMessageBytes) return text.size();
  std::size_t newline = text.rfind('\n', kTextMessageBytes - 1);
  if (newline == text.npos) newline = text.find('\n');
  return newline == text.npos ? text.size() : newline + 1;
}

}  // namespace

void wrap(Envelope envelope, std::string_view body, std::string& wire) {
  switch (envelope) {
    case Envelope::bare:
      wire += body;
      return;
    case Envelope::chunked: {
      char digits[2 * sizeof(std::size_t)];
      wire.append(digits, std::to_chars(digits, std::end(digits), body.size(), 16).ptr);
      wire.append("\r\n").append(body).append("\r\n");
      return;
    }
    case Envelope::text_message:
      for (std::size_t size; !body.empty(); body.remove_prefix(size)) {
        append_frame(kTextFrame, body.substr(0, size = whole_lines(body)), wire);
      }
      return;
    case Envelope::binary_message:
      return append_frame(kBinaryFrame, body, wire);
  }
}

}  // namespace streamapi
