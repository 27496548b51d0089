#include "checks/cells.hpp"

#include <algorithm>

#include "encode/json.hpp"
#include "encode/json_walk.hpp"
#include "rules/plan.hpp"
#include "scan/scalars.hpp"
#include "scan/utf8.hpp"

namespace streamapi {
namespace {

// These are decided once for each key of a block.
struct KeyChecks {
  std::string_view name;
  Type type;
  bool is_required, is_time, is_opened, has_valid_name, is_path;
  bool is_nested = false;
};

// This uses the tests with which a stream decides to leave a value a string.
const char* type_fault(std::string_view text, Type type, Buffer& scratch) {
  scratch.resize(0);
  switch (type) {
    case Type::integer:
      return write_number(text, true, scratch) ? nullptr : "not an integer";
    case Type::number:
      return write_number(text, false, scratch) ? nullptr : "not a number";
    case Type::boolean:
      return parse_boolean(text) ? nullptr : "not a boolean";
    case Type::json:
      return write_embedded_json(text, scratch) ? nullptr : "not JSON";
    default:
      return nullptr;
  }
}

bool has_leading_zero(std::string_view text, Type type) {
  const bool is_number = type == Type::integer || type == Type::number;
  return is_number && text.size() > 1 && text[0] == '0' && is_digit(text[1]);
}

KeyChecks checks_of(const CellChecks& checks, std::string_view name) {
  const auto declared = checks.types.find(name);
  return {name,
          declared == checks.types.end() ? Type::string : declared->second,
          std::ranges::count(checks.required, name) != 0,
          checks.time == name,
          checks.opened.contains(name),
          is_utf8(name),
          std::ranges::count(checks.paths, name) != 0};
}

}  // namespace

std::vector<Fault> check_cells(const CellChecks& checks, const Block& block,
                               std::vector<JsonValue>& opened) {
  Plan plan;
  for (const std::string& path : checks.paths) plan.add_field(path, /*raw=*/true);
  const std::unique_ptr<Rows> rows = block.parser->make_rows();
  const std::unique_ptr<Record> record = rows->bind(plan);
  std::vector<std::optional<KeyChecks>> keys;
  Buffer scratch;
  Arena arena;
  Faults faults;

  const auto check_value = [&](std::string_view name, Value value, const KeyChecks& key) {
    if (value.text.empty()) {
      if (key.is_required) faults.add(name, "required, but empty");
    } else if (checks.opens_misfits) {
      if (type_fault(value.text, key.type, scratch) || has_leading_zero(value.text, key.type)) {
        opened.push_back({faults.offset(), std::string(name), std::string(value.text)});
      }
    } else if (const char* fault = type_fault(value.text, key.type, scratch)) {
      faults.add(name, fault);
    } else if (key.is_time && !parse_time(value.text, block.parser->time_notation)) {
      faults.add(name, "not a time");
    } else if (key.is_opened) {
      opened.push_back({faults.offset(), std::string(name), std::string(value.text)});
    }
  };
  const auto check_cell = [&](const Cell& cell, const KeyChecks& key) {
    const std::string_view text = cell.text();
    if (!key.has_valid_name || (cell.is_special() && !is_utf8(text))) {
      return faults.add(key.name, "not UTF-8");
    }
    if (!key.is_nested) return check_value(key.name, {text, key.type}, key);
    if (key.type == Type::json || (key.type == Type::string && !key.is_time)) return;
    // What is asked of a list is asked of each of its elements.
    std::vector<std::string_view> elements;
    json::collect(text, "", arena, elements);
    for (const auto element : elements) check_value(key.name, json::value_of(element, arena), key);
    arena.clear();
  };
  std::vector<KeyChecks> paths;
  for (const Field& field : plan.fields) paths.push_back(checks_of(checks, field.name));

  faults.visit(block, checks.longest_line, *rows, [&](std::size_t row) {
    if (const char* doubt = rows->lines[row].doubt; doubt && checks.reports_doubts) {
      return faults.add("", doubt);
    }
    record->move_to(row);
    const std::span<const Cell> cells = record->members();
    std::size_t required = 0;
    for (const Cell& cell : cells) {
      if (cell.key >= keys.size()) keys.resize(cell.key + 1);
      std::optional<KeyChecks>& key = keys[cell.key];
      if (!key) {
        key = checks_of(checks, record->name(cell.key));
        key->is_nested = record->type(cell.key) == Type::nested;
      }
      if (key->is_path) continue;
      required += key->is_required;
      check_cell(cell, *key);
    }
    for (FieldId field = 0; field < paths.size(); ++field) {
      const KeyChecks& path = paths[field];
      const std::span<const Value> values = record->values(field);
      required += path.is_required;
      if (values.empty() && path.is_required) faults.add(path.name, "required, but missing");
      if (path.type == Type::json) continue;
      for (const Value& value : values) check_value(path.name, value, path);
    }
    if (required == checks.required.size()) return;
    const auto name_of = [&](const Cell& cell) { return record->name(cell.key); };
    for (const std::string& name : checks.required) {
      if (std::ranges::count(cells, name, name_of) == 0 && !plan.ids_of_name.contains(name)) {
        faults.add(name, "required, but missing");
      }
    }
  });
  return std::move(faults.found);
}

}  // namespace streamapi
