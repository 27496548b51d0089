// What a transport puts around a stretch of a response's body.
#pragma once

#include <string>
#include <string_view>

namespace streamapi {

enum class Envelope {
  bare,
  chunked,         // HTTP/1.1's chunked coding
  text_message,    // WebSocket messages of whole lines
  binary_message,  // one WebSocket message
};
inline constexpr std::size_t kEnvelopes = 4;

// Many WebSocket clients refuse a message over 1 MiB. Only a single line makes a longer one.
inline constexpr std::size_t kTextMessageBytes = 128 << 10;

// Appends `body`, which is not empty, as it goes onto the wire.
void wrap(Envelope envelope, std::string_view body, std::string& wire);

}  // namespace streamapi
