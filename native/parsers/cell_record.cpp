#include "parsers/cell_record.hpp"

#include <algorithm>

#include "encode/json.hpp"
#include "rules/plan.hpp"

namespace streamapi {

CellRecord::CellRecord(const CellRows& rows, const Plan& plan)
    : rows_(rows), plan_(plan), fields_(plan.fields.size()) {
  const CellParser& parser = rows.parser();
  const auto is_json = [](const auto& typed) { return typed.second == Type::json; };
  if (!parser.has_paths && std::ranges::none_of(parser.types, is_json)) return;
  for (std::size_t id = 0; id < fields_.size(); ++id) {
    const Field& field = plan.fields[id];
    fields_[id].is_nested =
        (parser.has_paths || parser.json_root(field.name)) && nested().is_needed_for(field);
  }
}

Nested& CellRecord::nested() {
  if (!nested_) {
    nested_ = std::make_unique<Nested>(rows_, plan_);
    nested_->move_to(row_);
  }
  return *nested_;
}

void CellRecord::move_to(std::size_t row) {
  if (keys_.size() != rows_.keys().size()) bind_new_keys();
  row_ = row;
  if (nested_) nested_->move_to(row);
}

CellRecord::BoundKey CellRecord::bind_path(KeyId key, Type type) {
  const Sight sight = nested().sent(key);
  const bool has_members = type == Type::json || type == Type::nested;
  const bool is_sent = sight >= (has_members || type == Type::null ? Sight::some : Sight::most);
  const bool is_masked = is_sent && has_members && sight != Sight::whole;
  masks_members_ |= is_masked;
  return {.rank = is_sent ? nested_->rank(key) : kNone,
          .type = type,
          .is_quoted = !rows_.is_verbatim(key),
          .is_opened = has_members && rows_.parser().has_paths,
          .is_masked = is_masked};
}

void CellRecord::bind_new_keys() {
  if (keys_.empty()) keys_.reserve(rows_.keys().size());
  for (auto key = static_cast<KeyId>(keys_.size()); key < rows_.keys().size(); ++key) {
    const std::string_view name = rows_.keys().name(key);
    const Type type = rows_.type(key);
    const bool is_path = rows_.is_path(key);
    keys_.push_back(is_path ? bind_path(key, type)
                            : BoundKey{.rank = plan_.rank(name).value_or(kNone),
                                       .type = type,
                                       .is_quoted = !rows_.is_verbatim(key)});
    if (!is_path && name.find('.') != name.npos && rows_.parser().json_root(name) &&
        nested().shown(key) == Sight::nothing) {
      keys_.back().rank = kNone;
    }
    shows_all_ &= keys_.back().rank != kNone;
    if (const auto ids = plan_.ids_of_name.find(name); ids != plan_.ids_of_name.end()) {
      for (const FieldId field : ids->second) {
        const bool is_shown = is_path || plan_.fields[field].raw || !plan_.hides(name);
        if (is_shown && !fields_[field].is_nested) fields_[field].key = key;
      }
    }
    if (is_disguise_of(name, plan_.tested)) {
      evades_grant_.resize(key);
      evades_grant_.push_back(true);
    }
  }
}

bool CellRecord::passes_kind_rules() {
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
  if (bound.key == kNone)
    return bound.is_nested ? nested_->values(field) : std::span<const Value>();
  return rows_.with_cells(row_, [&](const auto cells) -> std::span<const Value> {
    std::size_t place = bound.last_place;
    if (place >= cells.size() || cells[place].key != bound.key) {
      for (place = 0; place < cells.size() && cells[place].key != bound.key;) ++place;
      if (place == cells.size() && rows_.has_verbatim_keys()) {
        const KeyId primary = rows_.primary(bound.key);
        for (place = 0; place < cells.size() && rows_.primary(cells[place].key) != primary;)
          ++place;
      }
      if (place == cells.size()) return {};
      bound.key = cells[place].key;
      bound.last_place = place;
    }
    const BoundKey& key = keys_[bound.key];
    if (key.is_opened) [[unlikely]] {
      return nested_->values(field);
    }
    value_ = typed_value(cells[place].text(), key.type);
    return {&value_, 1};
  });
}

Cell* CellRecord::mask_members(Cell* end) {
  Cell* kept = chosen_.data();
  for (const Cell& cell : std::span(chosen_.data(), end)) {
    if (const auto sent = keys_[cell.key].is_masked ? nested_->masked(cell) : cell) *kept++ = *sent;
  }
  return kept;
}

std::span<const Cell> CellRecord::members() {
  const auto rank = [keys = keys_.data()](const Cell& cell) { return keys[cell.key].rank; };
  Cell* end = rows_.with_cells(row_, [&](const auto cells) {
    if (cells.size() > chosen_.size()) chosen_.resize(cells.size());
    Cell* next = chosen_.data();
    if (shows_all_) return copy_cells(cells, next);
    for (std::size_t place = 0; place < cells.size(); ++place) {
      if (rank(cells[place]) != kNone) *next++ = cells[place];
    }
    return next;
  });
  if (masks_members_) end = mask_members(end);
  if (plan_.projection && plan_.orders_fields) std::ranges::sort(chosen_.data(), end, {}, rank);
  return {chosen_.data(), end};
}

std::vector<std::string> CellRecord::shown_names() {
  std::vector<std::string> names;
  rows_.with_cells(row_, [&](const auto cells) {
    for (std::size_t place = 0; place < cells.size(); ++place) {
      const KeyId key = cells[place].key;
      if (nested().shown(key) != Sight::nothing) names.emplace_back(name(key));
    }
  });
  return names;
}

// Kept apart and free of calls, so that all it needs stays in registers.
template <bool kHasVerbatimKeys>
[[gnu::noinline]] CellRecord::Copied CellRecord::copy_clean(const auto& row, std::size_t place,
                                                            std::size_t last, char* next) const {
  const auto cells = row;
  const BoundKey* const keys = keys_.data();
  const auto is_quoted_key = [&](KeyId key) { return !kHasVerbatimKeys || keys[key].is_quoted; };
  const auto copy = [&](const char* text, std::size_t size, const BoundKey& key,
                        std::size_t lead_size, bool is_quoted) {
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
    *next = '"';
    next += is_quoted;
    return true;
  };
  // Where two cells go is loaded before either is stored: see "Stores" in docs/architecture.md.
  for (; place + 1 < last; place += 2) {
    const auto [text, size, key] = cells[place];
    const auto [next_text, next_size, next_key] = cells[place + 1];
    const std::size_t lead_size = keys[key].lead_size, next_lead_size = keys[next_key].lead_size;
    const bool is_quoted = is_quoted_key(key), is_next_quoted = is_quoted_key(next_key);
    if (!copy(text, size, keys[key], lead_size, is_quoted)) return {place, next};
    if (!copy(next_text, next_size, keys[next_key], next_lead_size, is_next_quoted))
      return {place + 1, next};
  }
  if (place < last) {
    const auto [text, size, key] = cells[place];
    place += copy(text, size, keys[key], keys[key].lead_size, is_quoted_key(key));
  }
  return {place, next};
}

void CellRecord::write_cells(const auto& cells, Buffer& out) {
  constexpr std::size_t kLongestRun = 64, kLongestCopy = sizeof(BoundKey::lead) + kPadding + 1;
  for (std::size_t place = 0; place < cells.size();) {
    const std::size_t last = std::min(place + kLongestRun, cells.size());
    char* const room = out.reserve((last - place) * kLongestCopy);
    const Copied copied = rows_.has_verbatim_keys() ? copy_clean<true>(cells, place, last, room)
                                                    : copy_clean<false>(cells, place, last, room);
    out.set_end(copied.end);
    place = copied.place;
    if (place < last) write_slowly(cells[place++], out);
  }
}

void CellRecord::write_members(Buffer& out) {
  if (plan_.projection || masks_members_) return write_cells(members(), out);
  rows_.with_cells(row_, [&](const auto& cells) { write_cells(cells, out); });
}

void CellRecord::write_slowly(Cell cell, Buffer& out) {
  BoundKey& key = keys_[cell.key];
  if (key.lead_size != 0) {
    std::memcpy(out.reserve(key.lead.size()), key.lead.data(), key.lead.size());
    out.set_end(out.end() + key.lead_size - key.is_quoted);
  } else {
    const std::size_t start = out.size();
    out.append(',');
    const bool is_valid = write_string(outward_name(cell.key), out);
    out.append(':');
    if (key.type == Type::null) out.append("null");
    mended_text |= !is_valid;
    if (const std::string_view lead = out.view().substr(start);
        is_valid && lead.size() < key.lead.size()) {
      *std::ranges::copy(lead, key.lead.begin()).out = '"';
      key.lead_size = static_cast<std::uint32_t>(lead.size() + key.is_quoted);
      key.is_copied = key.type == Type::string || !key.is_quoted;
      key.short_below = key.is_copied && key.lead_size <= kVector ? kVector + 1 : 0;
    }
  }
  if (!key.is_quoted) {
    out.append(cell.text());
  } else if (key.type == Type::string && !cell.is_special()) {
    write_clean_string(cell.text(), out);
  } else {
    mended_text |= !write_value({cell.text(), key.type}, out);
  }
}

}  // namespace streamapi
