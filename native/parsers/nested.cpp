#include "parsers/nested.hpp"

namespace streamapi {

Nested::Nested(const CellRows& rows, const Plan& plan)
    : rows_(rows),
      plan_(plan),
      has_paths_(rows.parser().has_paths),
      shown_(plan, false),
      sent_(plan, true) {}

void Nested::move_to(std::size_t row) {
  row_ = row;
  arena_.clear();
  checked_.clear();
}

std::size_t Nested::root_size(KeyId key) const {
  return has_paths_ ? 0 : rows_.keys().name(key).size();
}

Sight Nested::shown(KeyId key) const {
  const std::string_view name = rows_.keys().name(key);
  if (rows_.is_path(key)) return shown_.sight(name, root_size(key));
  // A cell that is named like a member is hidden with that member.
  const auto root = rows_.parser().json_root(name);
  const bool is_hidden =
      plan_.hides(name) || (root && shown_.sight(name, root->size()) == Sight::nothing);
  return is_hidden ? Sight::nothing : Sight::whole;
}

bool Nested::is_needed_for(const Field& field) const {
  const std::string_view name = field.name;
  if (has_paths_ && name.find('.') != name.npos) return true;
  if (!has_paths_ && rows_.parser().json_root(name) != name) return true;
  return !field.raw && shown_.sight(name, has_paths_ ? 0 : name.size()) != Sight::whole;
}

std::string_view Nested::json_of(const Cell& cell) {
  const Type type = rows_.type(cell.key);
  if (type != Type::json) return type == Type::nested ? cell.text() : "";
  for (const auto& [key, json] : checked_) {
    if (key == cell.key) return json;
  }
  return checked_.emplace_back(cell.key, tidier_.checked({cell.text(), type}, arena_)).second;
}

std::optional<Cell> Nested::masked(const Cell& cell) {
  if (cell.text().empty()) return cell;
  const std::string_view json =
      sent_.apply(json_of(cell), rows_.keys().name(cell.key), root_size(cell.key), arena_);
  return json.empty() ? std::nullopt : std::optional(Cell::special(json, cell.key));
}

bool Nested::find(FieldId id, bool opens_cell) {
  const Field& field = plan_.fields[id];
  found_.clear();
  values_.clear();
  if (!lists_.empty()) {
    const std::string_view rest = std::string_view(field.name).substr(lists_.back().name_size);
    return json::collect(items_[lists_.back().item], rest, arena_, found_);
  }
  return rows_.with_cells(row_, [&](const auto cells) {
    bool is_list = false;
    for (std::size_t place = 0; place < cells.size(); ++place) {
      if (const auto rest = json::path_after(rows_.keys().name(cells[place].key), field.name)) {
        is_list |= find_in(cells[place], *rest, field, opens_cell);
      }
    }
    return is_list;
  });
}

bool Nested::find_in(const Cell& cell, std::string_view rest, const Field& field, bool opens_cell) {
  const Sight sight = field.raw ? Sight::whole : shown(cell.key);
  if (sight == Sight::nothing) return false;
  std::string_view json = json_of(cell);
  if (json.empty()) {
    const Value value = typed_value(cell.text(), rows_.type(cell.key));
    // Text that fails to be JSON may yet hold a hidden member.
    const Sight needed = value.type == Type::json ? Sight::whole : Sight::most;
    if (rest.empty() && (sight >= needed || value.type == Type::null)) values_.push_back(value);
    return false;
  }
  if (sight != Sight::whole) {
    json = shown_.apply(json, rows_.keys().name(cell.key), root_size(cell.key), arena_);
    if (json.empty()) return false;
  }
  if (opens_cell || !rest.empty()) return json::collect(json, rest, arena_, found_);
  values_.push_back({json, Type::nested});
  return false;
}

std::span<const Value> Nested::values(FieldId field) {
  // A list must not pass for the pedigree that it starts with.
  const bool is_list = find(field, has_paths_ && !(plan_.pedigrees && field == plan_.pedigree));
  for (const std::string_view json : found_) values_.push_back(json::value_of(json, arena_));
  // The record has the field, though no value.
  if (is_list && values_.empty()) values_.push_back({"", Type::null});
  return values_;
}

std::optional<std::size_t> Nested::enter_list(FieldId list) {
  if (!find(list, true) && std::ranges::none_of(found_, json::is_object)) return std::nullopt;
  lists_.push_back({plan_.fields[list].name.size(), items_.size(), items_.size()});
  items_.insert(items_.end(), found_.begin(), found_.end());
  return found_.size();
}

void Nested::leave_list() {
  items_.resize(lists_.back().first);
  lists_.pop_back();
}

}  // namespace streamapi
