#include "formats/feed.hpp"

namespace streamapi {
namespace {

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
    if (last_line_of_key_.size() < keys_.size() + pair_count) {
      last_line_of_key_.resize(2 * keys_.size() + pair_count);
    }

    const char* const base = line.base;
    std::uint32_t* const last_line_of_key = last_line_of_key_.data();
    const std::uint32_t this_line = ++line_number_;
    bool has_repeats = false;
    std::uint32_t key_begin = line.begin;
    Cell* const end = first + pair_count;
    // The entry after the last tab is the newline's, so tab[1] is always there.
    for (Cell* cell = first; cell != end; ++cell, tab += 2) {
      const std::uint32_t key_end = tab[0], value_end = tab[1];
      const KeyId key = keys_.intern({base + key_begin, key_end - key_begin});
      has_repeats |= last_line_of_key[key] == this_line;
      last_line_of_key[key] = this_line;
      *cell = {base + key_end + 1, value_end - key_end - 1, key};
      key_begin = value_end + 1;
    }
    if (!has_trailing_tab) {
      end[-1].size_and_flag = static_cast<std::uint32_t>(base + line.end - end[-1].data);
    }
    flag_special_cells(line, {first, end});
    return {has_repeats ? merge_repeats(first, end) : end};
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

  std::uint32_t line_number_ = 0;
  std::vector<std::uint32_t> last_line_of_key_;
  std::vector<Cell*> place_of_key_;
};

}  // namespace

std::unique_ptr<Rows> FeedFormat::make_rows() const { return std::make_unique<FeedRows>(*this); }

}  // namespace streamapi
