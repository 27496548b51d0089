#include "parsers/feed.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <deque>

#include "parsers/delimited.hpp"
#include "scan/lanes.hpp"

namespace streamapi {
namespace {

using Words = std::array<std::uint64_t, 2>;

// A shape that a line can be recognised to have without looking up any of its keys.
class KnownShape {
 public:
  KnownShape(std::span<const Cell> cells, const KeyTable& keys) {
    for (const Cell& cell : cells) {
      const std::string lead = std::string(keys.name(cell.key)) + '\t';
      Start& start = starts_.emplace_back();
      std::memcpy(&start.bytes, lead.data(), std::min(lead.size(), sizeof(Lanes)));
      std::memset(&start.mask, 0xFF, std::min(lead.size(), sizeof(Lanes)));
      if (lead.size() > sizeof(Lanes)) long_leads_.emplace_back(shape.size(), lead);
      shape.push_back({cell.key, static_cast<std::uint32_t>(lead.size() + 1)});
    }
  }

  // The line must have as many cells as the shape.
  bool fits(const SplitLine& line) const {
    Lanes differences{};
#pragma GCC unroll 4
    for (std::size_t cell = 0; cell < starts_.size(); ++cell) {
      const Start& start = starts_[cell];
      differences |= (load(line.base + line.start_of(cell)) ^ start.bytes) & start.mask;
    }
    return std::bit_cast<Words>(differences) == Words{} &&
           std::ranges::all_of(long_leads_, [&](const auto& entry) {
             const char* const start = line.base + line.start_of(entry.first);
             return std::string_view(start, line.base + line.end).starts_with(entry.second);
           });
  }

  Shape shape;

 private:
  struct Start {
    Lanes bytes{};  // of a key and its tab
    Lanes mask{};
  };
  std::vector<Start> starts_;
  std::vector<std::pair<std::size_t, std::string>> long_leads_;
};

class FeedRows final : public DelimitedRows {
 public:
  explicit FeedRows(const CellParser& parser) : DelimitedRows(parser, {'\t', true}) {}

 private:
  static constexpr char kCancel = 0x18;
  static constexpr std::size_t kMostShapes = 64;
  static constexpr std::size_t kLongestShape = 1024;

  struct Guess {
    const KnownShape* known = nullptr;
    std::uint32_t misses = 0;
  };

  const char* split(const SplitLine& line) override {
    // Recovery puts a CAN on a line that may hold part of a torn batch.
    if (line.base[line.begin] == kCancel || line.base[line.end - 1] == kCancel) {
      return "it ran into a batch whose publishing was cut short";
    }
    const bool has_trailing_tab = line.start_of(line.cell_count() - 1) == line.end;
    const std::size_t count = line.cell_count() - has_trailing_tab;
    // Most lines have the keys of an earlier one with as many.
    Guess& guess = guesses_[count % guesses_.size()];
    if (!guess.known || guess.known->shape.size() != count || !guess.known->fits(line)) {
      return look_up_keys(line, count, guess);
    }
    keep_shaped(line, guess.known->shape);
    return nullptr;
  }

  [[gnu::noinline]] const char* look_up_keys(const SplitLine line, std::size_t count,
                                             Guess& guess) {
    Cell* const first = room_for(count);
    Cell* end = first;
    for (std::size_t cell = 0; cell < count; ++cell) {
      const std::uint32_t begin = line.start_of(cell),
                          size_and_flag = line.bounds[cell + 1] - begin;
      const std::string_view pair(line.base + begin, size_and_flag & ~kSpecial);
      const std::size_t size = static_cast<std::size_t>(
          find<'\t'>(pair.data(), pair.data() + pair.size()) - pair.data());
      if (size >= pair.size()) return "odd number of fields";
      // Where a power cut tore a line, NULs stand between it and the next.
      if ((size_and_flag & kSpecial) && pair.substr(0, size).find('\0') != pair.npos) {
        return "a NUL in a key, as where a torn line runs into the next";
      }
      *end++ = {pair.data() + size + 1, static_cast<std::uint32_t>(size_and_flag - size - 1),
                keys_.intern({pair.data(), size})};
    }
    if (may_repeat({first, end})) end = merge_repeats(first, end);
    // Shapes are learnt seldom, so that a feed whose lines all differ pays little.
    if ((!guess.known || ++guess.misses % 16 == 0) && shapes_.size() < kMostShapes &&
        end == first + count && count <= kLongestShape) {
      guess.known = &shapes_.emplace_back(std::span(first, end), keys_);
    }
    keep_cells(end);
    return nullptr;
  }

  static bool may_repeat(std::span<const Cell> cells) {
    std::uint64_t seen = 0, seen_twice = 0;
    for (const Cell& cell : cells) {
      const std::uint64_t bit = std::uint64_t{1} << cell.key % 64;
      seen_twice |= seen & bit;
      seen |= bit;
    }
    return seen_twice != 0;
  }

  std::deque<KnownShape> shapes_;
  std::array<Guess, 64> guesses_;
};

}  // namespace

std::unique_ptr<Rows> FeedParser::make_rows() const { return std::make_unique<FeedRows>(*this); }

}  // namespace streamapi
