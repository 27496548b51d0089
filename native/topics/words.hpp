#pragma once

#include <bit>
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
  bool is_short() const { return text.size() < sizeof key; }

  std::string_view text;
  std::uint64_t key = 0;
};

// The words between the dots of a text, in order. There is always at least one. The text is read
// eight bytes at a time, so that a word's length costs no mispredicted branch.
class Words {
 public:
  explicit Words(std::string_view text) : text_(text) {
    if (text.size() >= 8) {
      std::memcpy(&tail_, text.data() + text.size() - 8, 8);
    } else {
      for (const unsigned char byte : text) tail_ = tail_ >> 8 | std::uint64_t{byte} << 56;
    }
  }

  bool done() const { return at_ > text_.size(); }

  Word next() {
    const std::size_t start = at_;
    std::uint64_t bytes, hash = 0;
    unsigned length;
    for (; (length = first_dot(bytes = read())) == 8; at_ += 8) hash = mix(hash ^ bytes);
    // The bit above the bytes records how many they are.
    const std::uint64_t end_bit = std::uint64_t{1} << 8 * length;
    const std::uint64_t rest = (bytes & (end_bit - 1)) | end_bit;
    const std::uint64_t key = at_ == start ? rest : (hash ^ rest) | std::uint64_t{1} << 63;
    at_ += length + 1;
    return {{text_.data() + start, at_ - 1 - start}, key};
  }

 private:
  static_assert(std::endian::native == std::endian::little);
  static constexpr std::uint64_t kOnes = 0x0101010101010101, kDots = kOnes * '.';

  // 8 if there is none.
  static unsigned first_dot(std::uint64_t bytes) {
    const std::uint64_t zeroed = bytes ^ kDots;
    return std::countr_zero((zeroed - kOnes) & ~zeroed & kOnes << 7) / 8;
  }

  // The next eight bytes, with dots past the end of the text.
  std::uint64_t read() const {
    const std::size_t left = text_.size() - at_;
    if (left == 0) return kDots;
    if (left < 8) return tail_ >> 8 * (8 - left) | kDots << 8 * left;
    std::uint64_t bytes;
    std::memcpy(&bytes, text_.data() + at_, 8);
    return bytes;
  }

  std::string_view text_;
  std::uint64_t tail_ = 0;  // the last eight bytes
  std::size_t at_ = 0;
};

}  // namespace streamapi::topics
