#include "fuzz/json_check.hpp"

#include <bit>
#include <cstdint>

namespace streamapi::fuzz {
namespace {

class Reader {
 public:
  explicit Reader(std::string_view text) : rest_(text) {}

  bool is_done() const { return rest_.empty(); }

  bool object(std::vector<std::string_view>* keys) {
    if (!take("{")) return false;
    if (take("}")) return true;
    do {
      const char* const quote = rest_.data();
      if (!string()) return false;
      if (keys != nullptr) keys->emplace_back(quote + 1, rest_.data() - 1);
      if (!take(":") || !value()) return false;
    } while (take(","));
    return take("}");
  }

 private:
  bool value() {
    if (rest_.starts_with('"')) return string();
    if (rest_.starts_with('{')) return object(nullptr);
    if (!take("[")) return take("true") || take("false") || take("null") || number();
    if (take("]")) return true;
    do {
      if (!value()) return false;
    } while (take(","));
    return take("]");
  }

  bool number() {
    take("-");
    if (!take("0") && !digits()) return false;
    if (take(".") && !digits()) return false;
    if (!take_any("eE")) return true;
    take_any("+-");
    return digits();
  }

  bool digits() {
    const std::size_t before = rest_.size();
    while (take_any("0123456789")) {
    }
    return rest_.size() < before;
  }

  bool string() {
    if (!take("\"")) return false;
    while (!take("\"")) {
      if (!(take("\\") ? escape() : character())) return false;
    }
    return true;
  }

  bool escape() {
    if (!take("u")) return take_any("\"\\/bfnrt");
    for (int count = 0; count < 4; ++count) {
      if (!take_any("0123456789abcdefABCDEF")) return false;
    }
    return true;
  }

  bool character() {
    if (rest_.empty()) return false;
    const std::uint8_t first = next_byte();
    const int size = std::countl_one(first);
    if (size == 0) return first >= 0x20;
    if (size == 1 || size > 4) return false;
    std::uint32_t point = first & (0x7F >> size);
    for (int count = 1; count < size; ++count) {
      if (rest_.empty() || (rest_[0] & 0xC0) != 0x80) return false;
      point = point << 6 | (next_byte() & 0x3F);
    }
    constexpr std::uint32_t kLeast[] = {0, 0, 0x80, 0x800, 0x10000};
    return point >= kLeast[size] && point <= 0x10FFFF && (point < 0xD800 || point > 0xDFFF) &&
           point != 0x85 && point != 0x2028 && point != 0x2029;
  }

  std::uint8_t next_byte() {
    const auto byte = static_cast<std::uint8_t>(rest_[0]);
    rest_.remove_prefix(1);
    return byte;
  }

  bool take(std::string_view token) {
    if (rest_.empty() || rest_[0] != token[0] || !rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  bool take_any(std::string_view choices) {
    if (rest_.empty() || choices.find(rest_[0]) == choices.npos) return false;
    rest_.remove_prefix(1);
    return true;
  }

  std::string_view rest_;
};

}  // namespace

std::optional<std::vector<std::string_view>> object_keys(std::string_view text) {
  std::vector<std::string_view> keys;
  Reader reader(text);
  if (!reader.object(&keys) || !reader.is_done()) return std::nullopt;
  return keys;
}

}  // namespace streamapi::fuzz
