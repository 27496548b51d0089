// A grant and a query, compiled. Built once, then only read, from any number of threads.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "rules/expression.hpp"
#include "rules/pedigree.hpp"
#include "scan/names.hpp"
#include "topics/matcher.hpp"

namespace streamapi {

struct Field {
  std::string name;
  bool raw;  // as in the file, for a grant's rule; otherwise as the user sees it
};

// Rules that only one kind of input has, such as the regions and samples of variants.
struct KindRules {
  virtual ~KindRules() = default;
};

// The rules that grants and queries have in common.
struct Filter {
  Expression::Pointer where;
  std::string needle;  // only for feeds: a line without this text may be passed over unparsed
  std::shared_ptr<TopicMatcher> topics;
  std::optional<double> since;
  std::optional<double> until;
};

struct Shard {
  std::uint32_t index;
  std::uint32_t count;
};

struct Plan {
  FieldId add_field(const std::string& name, bool raw) {
    std::vector<FieldId>& ids = ids_of_name[name];
    for (const FieldId id : ids) {
      if (fields[id].raw == raw) return id;
    }
    fields.push_back({name, raw});
    return ids.emplace_back(static_cast<FieldId>(fields.size() - 1));
  }

  bool hides(std::string_view name) const {
    if (hidden.contains(name)) return true;
    return allowed ? !allowed->contains(name) : is_disguise_of(name, hidden);
  }

  // A field's place in the projection (0 without one), or nothing when it does not go out.
  std::optional<std::uint32_t> rank(std::string_view name) const {
    if (hides(name)) return std::nullopt;
    if (!projection) return 0;
    const auto found = projection->find(name);
    return found == projection->end() ? std::nullopt : std::optional(found->second);
  }

  std::vector<Field> fields;
  StringMap<std::vector<FieldId>> ids_of_name;

  // What the dataset says of its records.
  std::optional<FieldId> time;
  std::optional<FieldId> key;
  std::vector<std::variant<FieldId, std::string>> topic;  // fields between literal text
  Expression::Pointer throttled;                          // null for all records
  std::size_t longest_line = SIZE_MAX;

  // The grant.
  std::shared_ptr<PedigreeEvaluator> pedigrees;
  FieldId pedigree = 0;
  FieldId views = 0;
  bool is_restricted = false;  // the grant withholds something
  Filter grant;
  // A numeric time from here on is likely in another unit, and its record is withheld.
  std::optional<double> doubtful_from;
  // The fields that its rules read. A record that has one only in disguise is withheld.
  StringSet tested;
  StringSet hidden;
  std::optional<StringSet> allowed;

  // The query.
  Filter query;
  // For a BlindSieve: the field that must hold this text, and then all that the grant reads.
  std::string skimmed_needle;
  std::vector<FieldId> skimmed;
  std::optional<Shard> shard;
  // The records in the query's period among which a pass looks for its watched fields.
  Filter witnesses;
  std::optional<StringMap<std::uint32_t>> projection;
  bool orders_fields = true;  // as the projection lists them; columns need no order

  std::shared_ptr<KindRules> kind_rules;
};

}  // namespace streamapi
