#include "scan/utf8.hpp"

namespace streamapi {

bool is_utf8(std::string_view text) {
  while (!text.empty()) {
    const auto [character, size] = decode_utf8(text);
    if (character == CodePoint::kInvalid) return false;
    text.remove_prefix(size);
  }
  return true;
}

}  // namespace streamapi
