#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <random>
#include <string_view>

namespace streamapi::topics {

// Drawn for each process, so that nobody can choose patterns that collide.
inline const std::uint64_t kHashSeed = [] {
  std::random_device device;
  return std::uniform_int_distribution<std::uint64_t>()(device);
}();

inline std::uint64_t mix(std::uint64_t value) {
  const auto product = static_cast<__uint128_t>(value ^ kHashSeed) * 0x9e3779b97f4a7c15;
  return static_cast<std::uint64_t>(product) ^ static_cast<std::uint64_t>(product >> 64);
}

// A word and its key. A short word is its own key, so one comparison of integers decides; the key
// of a longer one is a hash, which no short word has.
struct Word {
  static constexpr std::size_t kLongestShort = 7;

  explicit Word(std::string_view word) : text(word) {
    if (is_short()) {
      key = 1;  // ends up above the bytes, and so records the length
      for (const unsigned char byte : text) key = key << 8 | byte;
      return;
    }
    key = mix(text.size());
    for (std::size_t at = 0; at < text.size(); at += 8) {
      std::uint64_t bytes;
      std::memcpy(&bytes, text.data() + std::min(at, text.size() - 8), 8);
      key = mix(key ^ bytes);
    }
    key |= std::uint64_t{1} << 63;
  }

  bool is_short() const { return text.size() <= kLongestShort; }

  std::string_view text;
  std::uint64_t key;
};

// The words between the dots of a text, in order. There is always at least one.
class Words {
 public:
  explicit Words(std::string_view text) : text_(text) {}

  bool done() const { return at_ > text_.size(); }

  Word next() {
    const std::size_t start = at_;
    std::size_t end = start;
    while (end < text_.size() && text_[end] != '.') ++end;
    at_ = end + 1;
    return Word({text_.data() + start, end - start});
  }

 private:
  std::string_view text_;
  std::size_t at_ = 0;
};

}  // namespace streamapi::topics
