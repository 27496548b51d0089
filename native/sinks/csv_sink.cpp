#include "sinks/csv_sink.hpp"

#include <algorithm>
#include <array>

#include "encode/json.hpp"
#include "encode/json_walk.hpp"
#include "scan/lanes.hpp"
#include "scan/scalars.hpp"
#include "scan/utf8.hpp"

namespace streamapi {
namespace {

constexpr std::size_t kMostNamedLosses = 16;

// Spreadsheets may trim spaces first, and those for East Asia take the full-width signs too.
bool is_formula(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
  if (text.empty() || (text[0] > '@' && text[0] < 0x7F) || is_digit(text[0])) return false;
  static constexpr std::array<std::string_view, 11> kStarts = {
      "=", "+", "-", "@", "\t", "\r", "\n", "\uFF1D", "\uFF0B", "\uFF0D", "\uFF20"};
  return std::ranges::any_of(kStarts, [&](auto start) { return text.starts_with(start); }) &&
         !split_decimal(text);
}

// A spreadsheet may be set to split at semicolons or tabs, and so start a cell inside a text.
bool needs_quotes(char byte) {
  return byte == ',' || byte == '"' || byte == ';' || byte == '\t' || byte == '\r' || byte == '\n';
}

// Returns false if it wrote U+FFFD for bytes that are not UTF-8.
bool write_field(std::string_view text, bool escapes_formulas, Buffer& out) {
  const bool is_quoted = std::ranges::any_of(text, needs_quotes);
  bool is_valid = true;
  if (is_quoted) out.append('"');
  if (escapes_formulas && is_formula(text)) out.append('\'');
  while (!text.empty()) {
    const auto is_plain = [](signed char byte) { return byte >= 0 && byte != '"'; };
    const std::string_view run(text.begin(), std::ranges::find_if_not(text, is_plain));
    out.append(run);
    text.remove_prefix(run.size());
    if (text.empty()) break;
    const auto [character, size] = decode_utf8(text);
    is_valid &= character != CodePoint::kInvalid;
    out.append(character == CodePoint::kInvalid ? "\uFFFD"
               : character == '"'               ? "\"\""
                                                : text.substr(0, size));
    text.remove_prefix(size);
  }
  if (is_quoted) out.append('"');
  return is_valid;
}

// Ends a row whose fields each end in a comma. A lone empty field is quoted, since readers pass
// over an empty line.
void end_row(std::size_t start, Buffer& out) {
  out.set_end(out.end() - 1);
  out.append(out.size() == start ? "\"\"\r\n" : "\r\n");
}

}  // namespace

void CsvLayout::add(const std::string& path, std::optional<std::size_t> elements) {
  for (auto dot = path.find('.'); dot != path.npos; dot = path.find('.', dot + 1)) {
    places[path.substr(0, dot)].leads_on = true;
  }
  Place& place = places[path];
  place.first = width;
  place.spreads = elements.has_value();
  width += place.count = elements.value_or(1);
}

std::string CsvLayout::row_of(const std::vector<std::string>& texts) const {
  Buffer row;
  for (const std::string& text : texts) {
    write_field(text, escapes_formulas, row);
    row.append(',');
  }
  if (!texts.empty()) end_row(0, row);
  return std::string(row.view());
}

CsvSink::CsvSink(std::shared_ptr<const CsvLayout> layout)
    : layout_(std::move(layout)), slots_(layout_->width) {}

void CsvSink::add(Record& record, const Line& line, const Locator& locator) {
  line_offset_ = line.begin;
  arena_.clear();
  for (const Cell& cell : record.members()) {
    if (cell.key >= keys_.size()) keys_.resize(cell.key + 1);
    BoundKey& key = keys_[cell.key];
    if (key.place == nullptr) {
      key = {&place_of(record.name(cell.key)), record.type(cell.key)};
      key.is_simple = key.place->count == 1 && !key.place->spreads && key.type != Type::json &&
                      key.type != Type::nested;
    }
    if (key.is_simple) {
      slots_[key.place->first] = {typed_value(cell.text(), key.type), cell.is_special()};
    } else {
      Value value = typed_value(cell.text(), key.type);
      if (value.type == Type::json) {
        scratch_.resize(0);
        record.mended_text |= !write_value(value, scratch_);
        value = json::value_of(arena_.keep(scratch_.view()), arena_);
      }
      path_ = record.name(cell.key);
      put(value, false, false);
    }
  }
  for (const std::size_t column : listed_) {
    std::string& list = lists_[column];
    list.front() = '[';
    slots_[column] = {{arena_.keep(list += ']'), Type::nested}, true};
    list.clear();
  }
  listed_.clear();

  const std::size_t start = out.size();
  for (Slot& slot : slots_) {
    if (slot.value.type != Type::null) record.mended_text |= !write_slot(slot);
    slot.value.type = Type::null;
    out.append(',');
  }
  if (layout_->with_cursors) {
    write_cursor_after(line, locator, out);
    out.append(',');
  }
  end_row(start, out);
}

const CsvLayout::Place& CsvSink::place_of(std::string_view path) const {
  static constexpr CsvLayout::Place kNowhere;
  const auto found = layout_->places.find(path);
  return found == layout_->places.end() ? kNowhere : found->second;
}

// The value is that at `path_`. It `is_held` if it lies inside one that has a column.
void CsvSink::put(Value value, bool is_in_list, bool is_held) {
  const CsvLayout::Place& place = place_of(path_);
  const bool is_list = value.type == Type::nested && json::is_list(value.text);
  if (place.spreads && is_list) {
    std::size_t column = place.first;
    json::for_each_element(value.text, [&](std::string_view element) {
      if (column < place.first + place.count) {
        slots_[column++] = {json::value_of(element, arena_), true};
      }
    });
  } else if (place.count != 0) {
    gather(place.first, value, is_in_list);
  }
  is_held |= place.count != 0;
  if (!place.leads_on) {
    if (!is_held && value.type != Type::null && value.text != "{}") lose();
    return;
  }
  if (value.type != Type::nested) return;
  std::vector<std::string_view> objects;
  is_in_list |= json::collect(value.text, "", arena_, objects);
  const std::size_t size = path_.size();
  for (const std::string_view object : objects) {
    if (!json::is_object(object)) continue;
    json::for_each_member(object, [&](std::string_view key, std::string_view member) {
      path_.append(".").append(json::decode_string(key, arena_));
      put(json::value_of(member, arena_), is_in_list, is_held);
      path_.resize(size);
    });
  }
}

void CsvSink::gather(std::size_t column, Value value, bool is_in_list) {
  if (!is_in_list) {
    slots_[column] = {value, true};
    return;
  }
  lists_.resize(slots_.size());
  if (lists_[column].empty()) listed_.push_back(column);
  scratch_.resize(0);
  write_value(value, scratch_);
  lists_[column].append(",").append(scratch_.view());
}

bool CsvSink::write_slot(const Slot& slot) {
  const auto [text, type] = slot.value;
  if (type == Type::integer || type == Type::number) {
    if (write_number(text, type == Type::integer, out)) return true;
    if (parse_non_finite(text)) return out.append(text), true;
  } else if (const auto truth = type == Type::boolean ? parse_boolean(text) : std::nullopt) {
    return out.append(*truth ? "true" : "false"), true;
  } else if (type == Type::nested && layout_->joins_lists && json::is_list(text)) {
    return write_joined(text);
  }
  const auto parts_cells = [](Lanes bytes) { return (bytes == ',') | (bytes == ';'); };
  if (slot.is_special || has_any(text, parts_cells) || is_formula(text)) {
    return write_field(text, layout_->escapes_formulas, out);
  }
  return out.append(text), true;
}

bool CsvSink::write_joined(std::string_view list) {
  bool has_text = false;
  scratch_.resize(0);
  json::for_each_element(list, [&](std::string_view element) {
    const Value value = json::value_of(element, arena_);
    has_text |= value.type == Type::string;
    scratch_.append(',');
    scratch_.append(value.type == Type::null ? "." : value.text);
  });
  const std::string_view joined = scratch_.view().substr(scratch_.size() != 0);
  return write_field(joined, has_text && layout_->escapes_formulas, out);
}

void CsvSink::lose() {
  auto known = std::ranges::find(losses_, path_, &Loss::field);
  if (known == losses_.end() && losses_.size() > kMostNamedLosses) --known;
  if (known == losses_.end()) {
    const std::string name = losses_.size() < kMostNamedLosses ? path_ : "";
    known = losses_.insert(
        known, {line_offset_, name, 0, "has no CSV column and is left out; name it in fields"});
  }
  ++known->count;
}

}  // namespace streamapi
