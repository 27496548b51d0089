// Finds the values of a few keys in a feed's lines, for much less than parsing them costs.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

namespace streamapi {

class Skim {
 public:
  // Each key has 1 to 63 bytes.
  explicit Skim(const std::vector<std::string_view>& keys);

  // Turns to the lines of block[begin, end). The block lies in a Buffer.
  void start(std::string_view block, std::size_t begin, std::size_t end);
  // Moves to the next line and gives its end. It gives nothing from the first line on that only
  // the parser can read aright, and so for any that is malformed.
  std::optional<std::size_t> next();
  // Gives a key's value in the present line. Where a key is repeated, the last stands.
  std::optional<std::string_view> value(std::size_t key) const { return keys_[key].value; }

 private:
  struct Places {
    void add(std::size_t base, const std::uint64_t* words, std::uint64_t present);
    void clear() {
      offsets.clear();
      taken = 0;
    }

    std::vector<std::uint32_t> offsets;
    std::size_t taken = 0;
  };
  struct Key {
    std::string_view name;
    Places places = {};  // where it may start
    std::optional<std::string_view> value = {};
  };

  void find_places(std::size_t begin, std::size_t end);
  void take_values(std::size_t newline);

  std::vector<Key> keys_;
  Places newlines_;
  std::string_view block_;
  std::size_t line_begin_ = 0;
  std::size_t end_ = 0;  // of what can be trusted
};

}  // namespace streamapi
