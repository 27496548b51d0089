// What every kind but variants shares: a row is a list of cells, each a key and a text. A kind
// that fills in CellRows has all the rules and outputs.
#pragma once

#include <span>
#include <string>

#include "encode/json_walk.hpp"
#include "parsers/keys.hpp"
#include "parsers/parser.hpp"
#include "scan/strings.hpp"

namespace streamapi {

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

class CellParser : public Parser {
 public:
  std::optional<Type> declared_type(std::string_view name) const;
  // The field of Type::json that has this name, or that it reaches into.
  std::optional<std::string_view> json_root(std::string_view name) const;

  StringMap<Type> types;
  std::vector<Extract> extracts;
  // Whether every key is a dotted path, and a list stands for its elements. Otherwise a dot means
  // something only after the name of a field of Type::json.
  bool has_paths = false;
};

class CellRows : public Rows {
 public:
  explicit CellRows(const CellParser& parser);

  std::unique_ptr<Record> bind(const Plan& plan) const final;

  const CellParser& parser() const { return parser_; }
  const KeyTable& keys() const { return keys_; }

  Type type(KeyId key) const;
  // Whether the text of a key's cells is already their JSON. Null has no text.
  bool is_verbatim(KeyId key) const { return primary(key) != key; }
  bool has_verbatim_keys() const { return !aliases_.empty(); }
  // The key that has this one's name, and the declared type.
  KeyId primary(KeyId key) const { return key < aliases_.size() ? aliases_[key].primary : key; }
  bool is_path(KeyId key) const { return parser_.has_paths || type(key) == Type::json; }

  // Calls `use` with a well-formed row's cells, as ShapedCells or as a span.
  template <typename Use>
  auto with_cells(std::size_t row, Use use) const {
    const auto [places, first, count] = rows_[row];
    return places ? use(ShapedCells{base_, bounds_.data() + first, {places, count}})
                  : use(std::span<const Cell>(cells_.data() + first, count));
  }

 protected:
  // `parse` calls this first, and then `add_row` for each of `lines`.
  void clear_rows();
  void add_row() { rows_.emplace_back(); }

  // A well-formed row is then kept in one of two ways, with each name once. The first is by its
  // shape, which lasts as long as this object, and by its part of `bounds_`. Returns whether those
  // are still needed.
  bool keep_shaped(const std::uint32_t* bounds, const Shape& shape);
  // Asked again for more, it keeps the cells that were written.
  Cell* room_for(std::size_t count);
  void keep_cells(Cell* end);
  // A repeated name keeps its first place and its last value. Returns the new end.
  Cell* merge_repeats(Cell* first, Cell* end);

  // The key for a value that brings its own type, and is spelt as JSON spells that. A string needs
  // none, since it is read as its declared type like any text.
  KeyId typed_key(KeyId key, Type own);
  json::Tidier& tidier() { return tidier_ ? *tidier_ : tidier_.emplace(); }

  KeyTable keys_;
  Arena texts_;  // for cells that are not in the block; cleared with the rows
  const char* base_ = nullptr;
  std::vector<std::uint32_t> bounds_;

 private:
  struct Row {
    const Place* places = nullptr;
    std::uint32_t first = 0;  // in `bounds_` with places, else in `cells_`
    std::uint32_t count = 0;
  };
  struct Alias {
    KeyId primary;
    Type type = Type::string;  // unless this is the primary
    KeyId next = 0;            // with the same name; 0 after the last
  };

  Cell* add_extracts(Cell* first, Cell* end);
  std::optional<Cell> find_member(std::span<const Cell> cells, std::string_view path);

  const CellParser& parser_;
  std::vector<std::pair<KeyId, KeyId>> extract_keys_;  // field and origin
  std::vector<Cell> extracted_;
  std::vector<Alias> aliases_;  // by key, as far as the last alias
  std::vector<Cell*> place_of_key_;
  std::optional<json::Tidier> tidier_;
  std::vector<Row> rows_;
  std::vector<Cell> cells_;
  std::size_t cell_count_ = 0;
};

}  // namespace streamapi
