#include "formats/cell_record.hpp"

#include <algorithm>

#include "encode/json.hpp"
#include "rules/plan.hpp"

namespace streamapi {

CellRecord::CellRecord(const CellRows& rows, const Plan& plan)
    : rows_(rows), plan_(plan), fields_(plan.fields.size()) {}

void CellRecord::move_to(std::size_t row) {
  if (keys_.size() != rows_.keys().size()) bind_new_keys();
  cells_ = rows_.cells(row);
}

void CellRecord::bind_new_keys() {
  const auto& types = rows_.format().types;
  for (auto key = static_cast<KeyId>(keys_.size()); key < rows_.keys().size(); ++key) {
    const std::string_view name = rows_.keys().name(key);
    const auto declared = types.find(name);
    keys_.push_back({{},
                     0,
                     0,
                     plan_.rank(name).value_or(kNone),
                     declared == types.end() ? Type::string : declared->second});
    if (const auto ids = plan_.ids_of_name.find(name); ids != plan_.ids_of_name.end()) {
      for (const FieldId field : ids->second) fields_[field].key = key;
    }
  }
}

std::span<const Value> CellRecord::values(FieldId field) {
  auto& [key, place] = fields_[field];
  if (key == kNone) return {};
  if (place >= cells_.size() || cells_[place].key != key) {
    const auto found = std::ranges::find(cells_, key, &Cell::key);
    if (found == cells_.end()) return {};
    place = static_cast<std::size_t>(found - cells_.begin());
  }
  const std::string_view text = cells_[place].text();
  const Type declared = keys_[key].type;
  value_ = {text, text.empty() && declared != Type::string ? Type::null : declared};
  return {&value_, 1};
}

std::span<const Cell> CellRecord::visible_cells() {
  chosen_.clear();
  const auto rank = [&](const Cell& cell) { return keys_[cell.key].rank; };
  for (const Cell& cell : cells_) {
    if (rank(cell) != kNone) chosen_.push_back(cell);
  }
  if (plan_.projection) std::ranges::sort(chosen_, {}, rank);
  return chosen_;
}

std::string CellRecord::outward_name(KeyId key) const {
  const std::string name(rows_.keys().name(key));
  const std::size_t stem = name.find_first_not_of('_');
  const bool is_reserved = stem != 0 && stem != std::string::npos &&
                           (name.substr(stem) == "stream" || name.substr(stem) == "cursor");
  return is_reserved ? '_' + name : name;
}

void CellRecord::write_members(Buffer& out) {
  const std::span<const Cell> cells = plan_.projection ? visible_cells() : cells_;
  if (cells.empty()) return;
  const BoundKey* const keys = keys_.data();
  const Cell* const last = &cells.back();
  char* next = out.end();
  const char* limit = out.limit();
  // What decides where bytes go is loaded a turn early: see "Stores" in docs/architecture.md.
  const BoundKey* upcoming_key = keys + cells[0].key;
  std::uint32_t upcoming_size = cells[0].size_and_flag;
  for (const Cell* cell = cells.data(); cell <= last; ++cell) {
    const BoundKey& key = *upcoming_key;
    const std::size_t size = upcoming_size, lead_size = key.lead_size;
    const Cell& upcoming = cell == last ? *cell : cell[1];
    upcoming_key = keys + upcoming.key;
    upcoming_size = upcoming.size_and_flag;
    if (size < key.fast_below && limit - next > std::ptrdiff_t{2 * kVector}) [[likely]] {
      const char* const text = cell->data;
      std::memcpy(next, key.lead.data(), kVector);
      std::memcpy(next + lead_size, text, kVector);
      next += lead_size + size;
      *next++ = '"';
    } else if (key.rank != kNone) {
      out.set_end(next);
      write_slowly(*cell, out);
      next = out.end();
      limit = out.limit();
    }
  }
  out.set_end(next);
}

void CellRecord::write_slowly(const Cell& cell, Buffer& out) {
  BoundKey& key = keys_[cell.key];
  if (key.lead_size != 0) {
    std::memcpy(out.reserve(kVector), key.lead.data(), kVector);
    out.set_end(out.end() + key.lead_size - 1);
  } else {
    const std::size_t start = out.size();
    out.append(',');
    const bool is_valid = write_string(outward_name(cell.key), out);
    out.append(':');
    mended_text |= !is_valid;
    if (const std::string_view lead = out.view().substr(start); is_valid && lead.size() < kVector) {
      *std::ranges::copy(lead, key.lead.begin()).out = '"';
      key.lead_size = static_cast<std::uint32_t>(lead.size() + 1);
      key.fast_below = key.type == Type::string ? kVector + 1 : 0;
    }
  }
  if (key.type == Type::string && !cell.is_special()) {
    write_clean_string(cell.text(), out);
  } else {
    mended_text |= !write_value({cell.text(), key.type}, out);
  }
}

}  // namespace streamapi
