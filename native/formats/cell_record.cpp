#include "formats/cell_record.hpp"

#include <algorithm>

#include "encode/json.hpp"
#include "rules/plan.hpp"

namespace streamapi {

CellRecord::CellRecord(const CellRows& rows, const Plan& plan)
    : rows_(rows), plan_(plan), fields_(plan.fields.size()) {}

void CellRecord::move_to(std::size_t row) {
  if (keys_.size() != rows_.keys().size()) bind_new_keys();
  row_ = row;
}

void CellRecord::bind_new_keys() {
  const auto& types = rows_.format().types;
  if (keys_.empty()) keys_.reserve(rows_.keys().size());
  for (auto key = static_cast<KeyId>(keys_.size()); key < rows_.keys().size(); ++key) {
    const std::string_view name = rows_.keys().name(key);
    const auto declared = types.find(name);
    keys_.push_back({.rank = plan_.rank(name).value_or(kNone),
                     .type = declared == types.end() ? Type::string : declared->second});
    shows_all_ &= keys_.back().rank != kNone;
    if (const auto ids = plan_.ids_of_name.find(name); ids != plan_.ids_of_name.end()) {
      for (const FieldId field : ids->second) {
        if (plan_.fields[field].raw || !plan_.hides(name)) fields_[field].key = key;
      }
    }
    if (is_disguise_of(name, plan_.tested)) {
      evades_grant_.resize(key);
      evades_grant_.push_back(true);
    }
  }
}

bool CellRecord::passes_format_rules() {
  return evades_grant_.empty() || rows_.with_cells(row_, [&](const auto cells) {
    for (std::size_t place = 0; place < cells.size(); ++place) {
      const KeyId key = cells[place].key;
      if (key < evades_grant_.size() && evades_grant_[key]) return false;
    }
    return true;
  });
}

std::span<const Value> CellRecord::values(FieldId field) {
  BoundField& bound = fields_[field];
  if (bound.key == kNone) return {};
  return rows_.with_cells(row_, [&](const auto cells) -> std::span<const Value> {
    std::size_t place = bound.last_place;
    if (place >= cells.size() || cells[place].key != bound.key) {
      for (place = 0; place < cells.size() && cells[place].key != bound.key;) ++place;
      if (place == cells.size()) return {};
      bound.last_place = place;
    }
    const std::string_view text = cells[place].text();
    const Type declared = keys_[bound.key].type;
    value_ = {text, text.empty() && declared != Type::string ? Type::null : declared};
    return {&value_, 1};
  });
}

std::span<const Cell> CellRecord::visible_cells() {
  const auto rank = [keys = keys_.data()](const Cell& cell) { return keys[cell.key].rank; };
  Cell* const end = rows_.with_cells(row_, [&](const auto cells) {
    if (cells.size() > chosen_.size()) chosen_.resize(cells.size());
    Cell* next = chosen_.data();
    if (shows_all_) return copy_cells(cells, next);
    for (std::size_t place = 0; place < cells.size(); ++place) {
      if (rank(cells[place]) != kNone) *next++ = cells[place];
    }
    return next;
  });
  if (plan_.projection) std::ranges::sort(chosen_.data(), end, {}, rank);
  return {chosen_.data(), end};
}

std::vector<std::string> CellRecord::shown_names() {
  std::vector<std::string> names;
  rows_.with_cells(row_, [&](const auto cells) {
    for (std::size_t place = 0; place < cells.size(); ++place) {
      const std::string_view name = rows_.keys().name(cells[place].key);
      if (!plan_.hides(name)) names.emplace_back(name);
    }
  });
  return names;
}

std::string CellRecord::outward_name(KeyId key) const {
  const std::string name(rows_.keys().name(key));
  const std::size_t stem = name.find_first_not_of('_');
  const bool is_reserved = stem != 0 && stem != std::string::npos &&
                           (name.substr(stem) == "stream" || name.substr(stem) == "cursor");
  return is_reserved ? '_' + name : name;
}

// Kept apart and free of calls, so that all it needs stays in registers.
[[gnu::noinline]] CellRecord::Copied CellRecord::copy_clean(const auto& row, std::size_t place,
                                                            std::size_t last, char* next) const {
  const auto cells = row;
  const BoundKey* const keys = keys_.data();
  const auto copy = [&](const char* text, std::size_t size, const BoundKey& key,
                        std::size_t lead_size) {
    if (size < key.short_below) [[likely]] {
      std::memcpy(next, key.lead.data(), kVector);
      std::memcpy(next + lead_size, text, kVector);
    } else if (size <= 2 * kVector && key.is_copied) {
      std::memcpy(next, key.lead.data(), 2 * kVector);
      std::memcpy(next + lead_size, text, 2 * kVector);
    } else if (size <= kPadding && key.is_copied) {
      std::memcpy(next, key.lead.data(), 2 * kVector);
      std::memcpy(next + lead_size, text, kPadding);
    } else {
      return key.rank == kNone;
    }
    next += lead_size + size;
    *next++ = '"';
    return true;
  };
  // Where two cells go is loaded before either is stored: see "Stores" in docs/architecture.md.
  for (; place + 1 < last; place += 2) {
    const auto [text, size, key] = cells[place];
    const auto [next_text, next_size, next_key] = cells[place + 1];
    const std::size_t lead_size = keys[key].lead_size, next_lead_size = keys[next_key].lead_size;
    if (!copy(text, size, keys[key], lead_size)) return {place, next};
    if (!copy(next_text, next_size, keys[next_key], next_lead_size)) return {place + 1, next};
  }
  if (place < last) {
    const auto [text, size, key] = cells[place];
    place += copy(text, size, keys[key], keys[key].lead_size);
  }
  return {place, next};
}

void CellRecord::write_cells(const auto& cells, Buffer& out) {
  constexpr std::size_t kLongestRun = 64, kLongestCopy = sizeof(BoundKey::lead) + kPadding + 1;
  for (std::size_t place = 0; place < cells.size();) {
    const std::size_t last = std::min(place + kLongestRun, cells.size());
    const Copied copied =
        copy_clean(cells, place, last, out.reserve((last - place) * kLongestCopy));
    out.set_end(copied.end);
    place = copied.place;
    if (place < last) write_slowly(cells[place++], out);
  }
}

void CellRecord::write_members(Buffer& out) {
  if (plan_.projection) return write_cells(visible_cells(), out);
  rows_.with_cells(row_, [&](const auto& cells) { write_cells(cells, out); });
}

void CellRecord::write_slowly(Cell cell, Buffer& out) {
  BoundKey& key = keys_[cell.key];
  if (key.lead_size != 0) {
    std::memcpy(out.reserve(key.lead.size()), key.lead.data(), key.lead.size());
    out.set_end(out.end() + key.lead_size - 1);
  } else {
    const std::size_t start = out.size();
    out.append(',');
    const bool is_valid = write_string(outward_name(cell.key), out);
    out.append(':');
    mended_text |= !is_valid;
    if (const std::string_view lead = out.view().substr(start);
        is_valid && lead.size() < key.lead.size()) {
      *std::ranges::copy(lead, key.lead.begin()).out = '"';
      key.lead_size = static_cast<std::uint32_t>(lead.size() + 1);
      key.is_copied = key.type == Type::string;
      key.short_below = key.is_copied && key.lead_size <= kVector ? kVector + 1 : 0;
    }
  }
  if (key.type == Type::string && !cell.is_special()) {
    write_clean_string(cell.text(), out);
  } else {
    mended_text |= !write_value({cell.text(), key.type}, out);
  }
}

}  // namespace streamapi
