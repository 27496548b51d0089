// What rules and sinks see of a row, whatever its kind: its fields, through one plan.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "encode/value.hpp"
#include "rules/cell.hpp"
#include "scan/buffer.hpp"

namespace streamapi {

namespace vcf {
class Variant;
}

using FieldId = std::uint32_t;  // an index into Plan::fields

// A span lasts until the next call that gives one of its type, and texts until the next move.
class Record {
 public:
  virtual ~Record() = default;

  // Turns to a well-formed line of the Rows.
  virtual void move_to(std::size_t row) = 0;

  // For rules.

  // Whether the plan's rules for this kind alone (Plan::kind_rules) let the row through.
  virtual bool passes_kind_rules() { return true; }
  // Gives no value for a missing field, one for a scalar, or a list's elements.
  virtual std::span<const Value> values(FieldId field) = 0;
  // The first value's text, which is empty where there is none.
  std::string_view text_of(FieldId field) {
    const std::span<const Value> all = values(field);
    return all.empty() ? std::string_view() : all[0].text;
  }
  // The names of the fields that the grant shows, where no header lists them.
  virtual std::vector<std::string> shown_names() { return {}; }

  // Gives the number of a list's items; or nothing, without entering, where the record has no
  // such list. Until it is left, only fields named LIST.NAME are asked for, and each is read from
  // the item last moved to. One of those may be entered in turn.
  virtual std::optional<std::size_t> enter_list(FieldId) { return std::nullopt; }
  virtual void move_to_item(std::size_t) {}
  virtual void leave_list() {}

  // For sinks: the masked, projected record.

  // The typed walk: its members, in the order in which they go. One of Type::nested is walked
  // further with encode/json_walk.hpp.
  virtual std::span<const Cell> members() = 0;
  virtual std::string_view name(KeyId key) const = 0;
  virtual Type type(KeyId key) const = 0;
  // A name as it goes out: one that could pass for a control key gains an underscore.
  std::string outward_name(KeyId key) const {
    const std::string_view own = name(key);
    const std::string_view stem = own.substr(std::min(own.find_first_not_of('_'), own.size()));
    const bool is_reserved = stem.size() < own.size() && (stem == "stream" || stem == "cursor");
    return std::string(is_reserved, '_').append(own);
  }
  // Appends the same members as JSON, each led by a comma.
  virtual void write_members(Buffer& out) = 0;
  // This is `values` for only what goes out: a variant's calls are those of the chosen samples.
  virtual std::span<const Value> sent_values(FieldId field) { return values(field); }
  // This serves the outputs that only variants have, and those that take a cohort's calls in bulk.
  virtual vcf::Variant* variant() { return nullptr; }

  // Set by whoever writes U+FFFD for bytes of this record, so that the caller can warn.
  bool mended_text = false;
};

}  // namespace streamapi
