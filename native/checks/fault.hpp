// What `streamapi check` and publishing find wrong with a block's lines.
#pragma once

#include <string>
#include <vector>

#include "select/block.hpp"

namespace streamapi {

struct Fault {
  std::size_t offset;  // of the line
  std::string field;   // empty for the line as a whole
  std::string cause;   // never quotes a value
  int sample = -1;     // its column among a variant's samples
};

class Faults {
 public:
  // Calls `check` with the number of each well-formed row, a stretch of the block at a time.
  template <typename Check>
  void visit(const Block& block, std::size_t longest_line, Rows& rows, Check check) {
    const std::string_view text = block.text();
    for (std::size_t begin = block.begin, end; begin < block.end; begin = end) {
      end = text.find('\n', std::min(begin + kStride, block.end - 1)) + 1;
      rows.parse(text, begin, end);
      for (std::size_t row = 0; row < rows.lines.size(); ++row) {
        const Line& line = rows.lines[row];
        offset_ = line.begin;
        in_line_ = 0;
        if (line.is_longer_than(longest_line)) {
          add("", "longer than the line limit");
        } else if (line.fault != nullptr) {
          add("", line.fault);
        } else {
          check(row);
        }
      }
    }
  }

  void add(std::string_view field, std::string_view cause, int sample = -1) {
    if (++in_line_ > kMostInLine) return;
    found.push_back(
        {offset_, std::string(field.substr(0, kLongestName)), std::string(cause), sample});
  }

  std::size_t offset() const { return offset_; }

  std::vector<Fault> found;

 private:
  static constexpr std::size_t kStride = 16 << 10;
  static constexpr std::size_t kMostInLine = 20;
  static constexpr std::size_t kLongestName = 80;

  std::size_t offset_ = 0;
  std::size_t in_line_ = 0;
};

}  // namespace streamapi
