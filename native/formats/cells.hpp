// What feeds and tables share: a row is a list of cells, each a key and a text.
#pragma once

#include <span>
#include <string>

#include "formats/format.hpp"
#include "formats/keys.hpp"
#include "scan/separators.hpp"
#include "scan/strings.hpp"

namespace streamapi {

struct Cell {
  const char* data;  // followed by kPadding readable bytes
  // With kSpecial as part of the size, one comparison asks for "short and clean".
  std::uint32_t size_and_flag;
  KeyId key;

  std::string_view text() const { return {data, size_and_flag & ~kSpecial}; }
  bool is_special() const { return size_and_flag & kSpecial; }
};

// The keys that many rows have, each once and in one order.
struct Place {
  KeyId key;
  std::uint32_t skip;  // from the end of the cell before to the start of this one's text
};
using Shape = std::vector<Place>;

// A row of a known shape is kept as just the ends of its cells, since most are never looked at.
struct ShapedCells {
  const char* base;
  const std::uint32_t* bounds;  // the offset before the line, then each cell's end
  std::span<const Place> places;

  std::size_t size() const { return places.size(); }
  Cell operator[](std::size_t index) const {
    const std::uint32_t begin = (bounds[index] + places[index].skip) & ~kSpecial;
    return {base + begin, bounds[index + 1] - begin, places[index].key};
  }
};

template <typename Cells>
Cell* copy_cells(const Cells cells, Cell* out) {
  for (std::size_t index = 0; index < cells.size(); ++index) *out++ = cells[index];
  return out;
}

// A name that a KeyTable can read 16 bytes of.
class PaddedName {
 public:
  explicit PaddedName(const std::string& name) : bytes_(name + std::string(16, '\0')) {}
  std::string_view view() const { return {bytes_.data(), bytes_.size() - 16}; }

 private:
  std::string bytes_;
};

// A field made from one word of another.
struct Extract {
  PaddedName field;
  PaddedName origin;
  std::size_t word;
};

class CellFormat : public Format {
 public:
  StringMap<Type> types;
  std::vector<Extract> extracts;
};

// One line as the scan found it, without its leading marks, carriage return and newline.
struct SplitLine {
  const char* base;  // what the offsets count from
  std::uint32_t begin;
  std::uint32_t end;
  std::span<const std::uint32_t> bounds;  // as in ShapedCells

  std::size_t cell_count() const { return bounds.size() - 1; }
  // The offset of a cell's first byte.
  std::uint32_t start_of(std::size_t cell) const { return (bounds[cell] + 1) & ~kSpecial; }
};

class CellRows : public Rows {
 public:
  CellRows(const CellFormat& format, Delimiting delimiting);

  void parse(std::string_view block, std::size_t begin, std::size_t end) final;
  std::unique_ptr<Record> bind(const Plan& plan) const final;

  const CellFormat& format() const { return format_; }
  const KeyTable& keys() const { return keys_; }

  // Calls `use` with a well-formed row's cells, as ShapedCells or as a span.
  template <typename Use>
  auto with_cells(std::size_t row, Use use) const {
    const auto [places, first, count] = rows_[row];
    return places ? use(ShapedCells{base_, bounds_.data() + first, {places, count}})
                  : use(std::span<const Cell>(cells_.data() + first, count));
  }

 protected:
  // Keeps the line's cells in one of the two ways below, each key once; or returns its fault.
  virtual const char* split(const SplitLine& line) = 0;

  // The shape lasts as long as this object.
  void keep_shaped(const SplitLine& line, const Shape& shape);
  Cell* room_for(std::size_t count);
  void keep_cells(Cell* end);

  KeyTable keys_;
  const char* doubt_ = nullptr;  // `split` may set it, for Line::doubt

 private:
  struct Row {
    const Place* places = nullptr;
    std::uint32_t first = 0;  // in `bounds_` with places, else in `cells_`
    std::uint32_t count = 0;
  };

  Cell* add_extracts(Cell* first, Cell* end);

  const CellFormat& format_;
  const Delimiting delimiting_;
  std::vector<std::pair<KeyId, KeyId>> extract_keys_;  // field and origin
  std::vector<Cell> extracted_;
  const char* base_ = nullptr;
  std::vector<Row> rows_;
  std::vector<std::uint32_t> bounds_;
  std::vector<Cell> cells_;
  std::size_t cell_count_ = 0;
};

}  // namespace streamapi
