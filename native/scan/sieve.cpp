#include "scan/sieve.hpp"

#include <algorithm>
#include <bit>
#include <cstdint>

#include "scan/buffer.hpp"
#include "scan/kernels.hpp"
#include "scan/masks.hpp"

namespace streamapi {
namespace {

class Runs {
 public:
  void add(std::size_t begin, std::size_t end, bool is_kept) {
    if (!is_kept) {
      ++passed_over_;
    } else if (!runs.empty() && runs.back().end == begin) {
      runs.back().end = end;
    } else {
      runs.push_back({begin, end, passed_over_});
      passed_over_ = 0;
    }
  }

  std::vector<LineRun> runs;

 private:
  std::size_t passed_over_ = 0;
};

// Returns the start of the first line that it has not judged.
STREAMAPI_VECTORS std::size_t sieve_words(const char* block, std::size_t begin, std::size_t end,
                                          std::string_view needle, Runs& runs) {
  // Three of its bytes are enough to pass over nearly every line without it.
  const std::size_t last = std::min(needle.size(), kPadding) - 1, middle = last / 2;
  const Probes probes{{{0, needle[0]}, {middle, needle[middle]}, {last, needle[last]}}};
  std::size_t line_begin = begin;
  std::uint64_t tab_parity = 0, found = 0;
  for (std::size_t base = begin; base + 64 < end; base += 64) {
    const char* const word = block + base;
    std::uint64_t tabs = Vectors::find(word, '\t');
    // A NUL or a CAN marks a torn line, which gets a warning.
    std::uint64_t hits =
        Vectors::find_all(word, probes) | Vectors::find(word, '\0') | Vectors::find(word, '\x18');
    for (std::uint64_t newlines = Vectors::find(word, '\n'); newlines; newlines &= newlines - 1) {
      const std::uint64_t in_line = newlines ^ (newlines - 1);
      const std::size_t line_end = base + Vectors::lowest_bit(newlines) + 1;
      const bool is_paired = std::popcount(tab_parity ^ (tabs & in_line)) % 2 == 1;
      runs.add(line_begin, line_end, (found | (hits & in_line)) != 0 || !is_paired);
      line_begin = line_end;
      tab_parity = found = 0;
      tabs &= ~in_line;
      hits &= ~in_line;
    }
    tab_parity ^= tabs;
    found |= hits;
  }
  return line_begin;
}

}  // namespace

std::vector<LineRun> sieve_lines(std::string_view block, std::size_t begin, std::size_t end,
                                 std::string_view needle) {
  Runs runs;
  if (uses_vectors() && !needle.empty())
    begin = sieve_words(block.data(), begin, end, needle, runs);
  runs.add(begin, end, true);
  return std::move(runs.runs);
}

}  // namespace streamapi
