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
  // Set in `size_and_flag` when the text may need escaping. As part of the size, it lets one
  // comparison ask for "short and clean".
  static constexpr std::uint32_t kSpecial = 1u << 31;

  const char* data;  // followed by kPadding readable bytes
  std::uint32_t size_and_flag;
  KeyId key;

  std::string_view text() const { return {data, size_and_flag & ~kSpecial}; }
  bool is_special() const { return size_and_flag & kSpecial; }
};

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

// One line as the scan found it, without its BOM, carriage return and newline.
struct SplitLine {
  const char* base;  // what the offsets count from
  std::uint32_t begin;
  std::uint32_t end;
  std::span<const std::uint32_t> delimiters;
  std::span<const std::uint32_t> specials;
};

class CellRows : public Rows {
 public:
  CellRows(const CellFormat& format, char delimiter);

  void parse(std::string_view block, std::size_t begin, std::size_t end) final;
  std::unique_ptr<Record> bind(const Plan& plan) const final;

  const CellFormat& format() const { return format_; }
  const KeyTable& keys() const { return keys_; }
  std::span<const Cell> cells(std::size_t row) const {
    return {cells_.get() + first_cells_[row], cells_.get() + first_cells_[row + 1]};
  }

 protected:
  struct Split {
    Cell* end;
    const char* fault = nullptr;
  };

  // Writes the line's cells from `first` on, each key once. There is room for one more cell than
  // the line has delimiters.
  virtual Split split(const SplitLine& line, Cell* first) = 0;

  // Flags those of the cells, which lie in the line and in its order, that hold special bytes.
  static void flag_special_cells(const SplitLine& line, std::span<Cell> cells);

  KeyTable keys_;

 private:
  Cell* add_extracts(Cell* first, Cell* end);

  const CellFormat& format_;
  const char delimiter_;
  std::vector<std::pair<KeyId, KeyId>> extract_keys_;  // field and origin
  std::vector<Cell> extracted_;
  std::unique_ptr<Cell[]> cells_;
  std::size_t cell_capacity_ = 0;
  std::vector<std::size_t> first_cells_;
};

}  // namespace streamapi
