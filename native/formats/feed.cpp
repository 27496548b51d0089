#include "formats/feed.hpp"

#include <algorithm>
#include <cstring>

namespace streamapi {
namespace {

// A key that can be recognised by comparing two words.
struct KnownKey {
  KnownKey(std::string_view text, KeyId id) : name(text), key(id) {
    const std::size_t compared = std::min(text.size(), sizeof words);
    std::memcpy(words, text.data(), compared);
    std::memset(masks, 0xFF, compared);
  }

  // 16 bytes can be read from the start of `text`.
  bool is(std::string_view text) const {
    std::uint64_t low, high;
    std::memcpy(&low, text.data(), 8);
    std::memcpy(&high, text.data() + 8, 8);
    return (low & masks[0]) == words[0] && (high & masks[1]) == words[1] &&
           text.size() == name.size() && (text.size() <= sizeof words || text == name);
  }

  std::uint64_t words[2] = {};
  std::uint64_t masks[2] = {};
  std::string_view name;
  KeyId key;
};

class FeedRows final : public CellRows {
 public:
  explicit FeedRows(const CellFormat& format) : CellRows(format, '\t') {}

 private:
  Split split(const SplitLine& line, Cell* first) override {
    const std::uint32_t* tab = line.delimiters.data();
    const std::size_t tab_count = line.delimiters.size();
    const bool has_trailing_tab = tab_count % 2 == 0;
    if (has_trailing_tab && (tab_count == 0 || tab[tab_count - 1] + 1 != line.end)) {
      return {first, "odd number of fields"};
    }
    const std::size_t pair_count = (tab_count + 1) / 2;

    const char* const base = line.base;
    Cell* const end = first + pair_count;
    Cell* cell = first;
    std::uint32_t key_begin = line.begin;
    // The entry after the last tab is the newline's, so tab[1] is always there.
    const auto add_cell = [&](KeyId key) {
      const std::uint32_t value_begin = tab[0] + 1, value_end = tab[1];
      *cell++ = {base + value_begin, value_end - value_begin, key};
      key_begin = value_end + 1;
      tab += 2;
    };

    // Most lines start with the keys of an earlier one, and those need no hashing.
    const KnownKey* known = shape_.data();
    for (const KnownKey* const last = known + std::min(shape_.size(), pair_count);
         known != last && known->is({base + key_begin, tab[0] - key_begin}); ++known) {
      add_cell(known->key);
    }
    const bool is_familiar = cell == end;
    while (cell != end) add_cell(keys_.intern({base + key_begin, tab[0] - key_begin}));

    if (!has_trailing_tab) {
      end[-1].size_and_flag = static_cast<std::uint32_t>(base + line.end - end[-1].data);
    }
    flag_special_cells(line, {first, end});
    if (is_familiar) return {end};
    Cell* const kept = may_repeat({first, end}) ? merge_repeats(first, end) : end;
    // Seldom, so that a feed whose lines all differ pays little.
    if (++unfamiliar_lines_ <= 4 || unfamiliar_lines_ % 16 == 0) learn_shape({first, kept});
    return {kept};
  }

  void learn_shape(std::span<const Cell> cells) {
    shape_.clear();
    for (const Cell& cell : cells) shape_.emplace_back(keys_.name(cell.key), cell.key);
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

  // A repeated key keeps its first place and its last value.
  Cell* merge_repeats(Cell* first, Cell* end) {
    place_of_key_.resize(keys_.size());
    for (const Cell* cell = first; cell != end; ++cell) place_of_key_[cell->key] = nullptr;
    Cell* kept = first;
    for (const Cell* cell = first; cell != end; ++cell) {
      Cell*& place = place_of_key_[cell->key];
      if (place == nullptr) place = kept++;
      *place = *cell;
    }
    return kept;
  }

  std::vector<KnownKey> shape_;  // the distinct keys of a recent line, in its order
  std::size_t unfamiliar_lines_ = 0;
  std::vector<Cell*> place_of_key_;
};

}  // namespace

std::unique_ptr<Rows> FeedFormat::make_rows() const { return std::make_unique<FeedRows>(*this); }

}  // namespace streamapi
