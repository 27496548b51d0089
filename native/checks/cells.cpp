#include "checks/cells.hpp"

#include <algorithm>

#include "encode/json.hpp"
#include "formats/cells.hpp"
#include "scan/scalars.hpp"
#include "scan/utf8.hpp"

namespace streamapi {
namespace {

// Decided once for each key of a block.
struct KeyChecks {
  Type type;
  bool is_required, is_time, is_opened, has_valid_name;
};

// By the same tests with which a stream decides to leave a value a string.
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

KeyChecks checks_of(const CellChecks& checks, std::string_view name) {
  const auto declared = checks.types.find(name);
  return {declared == checks.types.end() ? Type::string : declared->second,
          std::ranges::count(checks.required, name) != 0, checks.time == name,
          checks.opened.contains(name), is_utf8(name)};
}

}  // namespace

std::vector<Fault> check_cells(const CellChecks& checks, const Block& block,
                               std::vector<JsonValue>& opened) {
  const std::unique_ptr<Rows> made = block.format->make_rows();
  auto& rows = dynamic_cast<CellRows&>(*made);
  std::vector<KeyChecks> keys;
  std::vector<Cell> cells;
  Buffer scratch;
  Faults faults;
  const auto name_of = [&](const Cell& cell) { return rows.keys().name(cell.key); };

  const auto check_cell = [&](const Cell& cell, const KeyChecks& key) {
    const std::string_view text = cell.text();
    if (!key.has_valid_name || (cell.is_special() && !is_utf8(text))) {
      faults.add(name_of(cell), "not UTF-8");
    } else if (text.empty()) {
      if (key.is_required) faults.add(name_of(cell), "required, but empty");
    } else if (const char* fault = type_fault(text, key.type, scratch)) {
      faults.add(name_of(cell), fault);
    } else if (key.is_time && !parse_time(text, block.format->time_notation)) {
      faults.add(name_of(cell), "not a time");
    } else if (key.is_opened) {
      opened.push_back({faults.offset(), std::string(name_of(cell)), std::string(text)});
    }
  };

  faults.visit(block, checks.longest_line, rows, [&](std::size_t row) {
    if (const char* doubt = rows.lines[row].doubt; doubt && checks.reports_doubts) {
      return faults.add("", doubt);
    }
    while (keys.size() < rows.keys().size()) {
      keys.push_back(checks_of(checks, rows.keys().name(static_cast<KeyId>(keys.size()))));
    }
    rows.with_cells(row, [&](const auto found) {
      cells.resize(found.size());
      copy_cells(found, cells.data());
    });
    std::size_t required = 0;
    for (const Cell& cell : cells) {
      required += keys[cell.key].is_required;
      check_cell(cell, keys[cell.key]);
    }
    if (required == checks.required.size()) return;
    for (const std::string& name : checks.required) {
      if (std::ranges::count(cells, name, name_of) == 0) faults.add(name, "required, but missing");
    }
  });
  return std::move(faults.found);
}

}  // namespace streamapi
