// A set of texts that never changes, laid out so that a miss seldom touches more than one byte.
#pragma once

#include <bit>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace streamapi {

class TextSet {
 public:
  explicit TextSet(std::span<const std::string_view> texts)
      : tags_(std::bit_ceil(2 * texts.size() + 1)), numbers_(tags_.size()) {
    for (const std::string_view text : texts) {
      const std::size_t hash = std::hash<std::string_view>{}(text), slot = find(text, hash);
      if (tags_[slot] != 0) continue;
      tags_[slot] = tag_of(hash);
      numbers_[slot] = static_cast<std::uint32_t>(size());
      joined_ += text;
      bounds_.push_back(joined_.size());
    }
  }

  std::size_t size() const { return bounds_.size() - 1; }

  bool contains(std::string_view text) const {
    if (size() == 1) return text == joined_;
    return tags_[find(text, std::hash<std::string_view>{}(text))] != 0;
  }

 private:
  static std::uint8_t tag_of(std::size_t hash) { return static_cast<std::uint8_t>(hash >> 56) | 1; }

  std::string_view text_at(std::size_t number) const {
    return std::string_view(joined_).substr(bounds_[number], bounds_[number + 1] - bounds_[number]);
  }

  // The slot that holds the text, or else the free one where it belongs.
  std::size_t find(std::string_view text, std::size_t hash) const {
    const std::size_t mask = tags_.size() - 1;
    std::size_t slot = hash & mask;
    while (tags_[slot] != 0 && (tags_[slot] != tag_of(hash) || text_at(numbers_[slot]) != text)) {
      slot = (slot + 1) & mask;
    }
    return slot;
  }

  std::vector<std::uint8_t> tags_;  // 0 in a free slot
  std::vector<std::uint32_t> numbers_;
  std::vector<std::size_t> bounds_{0};
  std::string joined_;
};

}  // namespace streamapi
