// The part of a CellRecord that looks inside values: dotted names, lists, and masks on members.
#pragma once

#include "parsers/cells.hpp"
#include "rules/mask.hpp"

namespace streamapi {

class Nested {
 public:
  Nested(const CellRows& rows, const Plan& plan);

  void move_to(std::size_t row);

  // `shown` says how much of a key the grant lets out; `sent` asks the query's `fields` as well.
  Sight shown(KeyId key) const;
  Sight sent(KeyId key) const { return sent_.sight(rows_.keys().name(key), root_size(key)); }
  std::uint32_t rank(KeyId key) const { return sent_.rank(rows_.keys().name(key), root_size(key)); }
  // Whether a field's value is more than a cell's text.
  bool is_needed_for(const Field& field) const;

  // What is sent of a cell that holds JSON; nothing where the JSON is invalid.
  std::optional<Cell> masked(const Cell& cell);

  // These do what Record's methods of the same names do.
  std::span<const Value> values(FieldId field);
  std::optional<std::size_t> enter_list(FieldId list);
  void move_to_item(std::size_t item) { lists_.back().item = lists_.back().first + item; }
  void leave_list();

 private:
  struct OpenList {
    std::size_t name_size;
    std::size_t first, item;  // in `items_`
  };

  std::size_t root_size(KeyId key) const;
  // Fills `found_` and `values_`, and returns whether the field is a list.
  bool find(FieldId field, bool opens_cell);
  bool find_in(const Cell& cell, std::string_view rest, const Field& field, bool opens_cell);
  std::string_view json_of(const Cell& cell);

  const CellRows& rows_;
  const Plan& plan_;
  const bool has_paths_;
  Mask shown_, sent_;
  std::size_t row_ = 0;
  Arena arena_;
  json::Tidier tidier_;
  std::vector<std::pair<KeyId, std::string_view>> checked_;  // of this row
  std::vector<std::string_view> found_;                      // JSON
  std::vector<Value> values_;
  std::vector<OpenList> lists_;
  std::vector<std::string_view> items_;
};

}  // namespace streamapi
