// Makes the items of one record at a time, and keeps the keys of the batch that they will join.
#pragma once

#include <new>
#include <optional>
#include <string>
#include <vector>

#include "parsers/parser.hpp"
#include "scan/arena.hpp"
#include "scan/strings.hpp"
#include "sinks/batch/items.hpp"
#include "sinks/plain_number.hpp"

namespace streamapi::batch {

// Sets the kind and the value of `item`, or returns false. `type` is integer or number.
[[gnu::always_inline]] inline bool read_plain_number(std::string_view text, Type type, Item& item) {
  const bool is_integer = type == Type::integer;
  if (!(is_integer ? read_plain(text, item.integer) : read_plain(text, item.number))) return false;
  item.kind = is_integer ? Kind::integer : Kind::number;
  return true;
}

// Where a group's next field goes.
struct Place {
  Item* item;
  std::uint32_t* key;

  // Call it once the item has been written.
  void keep(std::uint32_t index) {
    ++item;
    *key++ = index;
  }
};

// A record's fields while they are being sorted into their groups.
struct OpenFields {
  void add(std::uint32_t key, Item item) {
    // With branches, no store's address waits for the item: see "Stores" in docs/architecture.md.
    const auto add_to = [&](Place& place) {
      *place.item = item;
      place.keep(key);
    };
    if (item.kind > Kind::number) return add_to(next[kValues]);
    if (item.kind == Kind::text) return add_to(next[kTexts]);
    add_to(next[group_of(item.kind)]);
  }

  std::array<Place, 4> next;
  Place first;
  std::size_t most;  // in each group
};

class Builder {
 public:
  void start_record() {
    arena_.clear();
    most_bytes = kMostPerItem;
    is_mended = false;
  }

  OpenFields open_fields(std::size_t most) {
    most_bytes += most * kMostPerItem;
    const Place first{arena_.take<Item>(4 * most), arena_.take<std::uint32_t>(4 * most)};
    const auto place = [&](std::size_t group) {
      return Place{first.item + group * most, first.key + group * most};
    };
    return {{first, place(1), place(2), place(3)}, first, most};
  }
  const Fields* close(const OpenFields& open) {
    const auto items = [&](std::size_t group) {
      return Items(open.first.item + group * open.most, open.next[group].item);
    };
    const auto keys = [&](std::size_t group) { return open.first.key + group * open.most; };
    return new (arena_.take<Fields>(1))
        Fields{{items(0), items(1), items(2), items(3)}, {keys(0), keys(1), keys(2), keys(3)}};
  }
  Item* open_array(std::size_t most) {
    most_bytes += most * kMostPerItem;
    return arena_.take<Item>(most);
  }

  static Item null() { return {{.flag = true}, 0, Kind::null, {}}; }
  static Item flag(bool truth) { return {{.flag = truth}, 0, Kind::flag, {}}; }
  static Item integer(std::int64_t value) { return {{.integer = value}, 0, Kind::integer, {}}; }
  static Item number(double value) { return {{.number = value}, 0, Kind::number, {}}; }
  static Item record(const Fields* fields) { return {{.fields = fields}, 0, Kind::record, {}}; }
  static Item array(const Item* first, const Item* end) {
    Group group = first == end ? kValues : group_of(first->kind);
    for (const Item* item = first; item != end; ++item) {
      if (item->kind != first->kind) group = kValues;
    }
    Item item{{.first = first}, static_cast<std::uint32_t>(end - first), Kind::array, group};
    if (item.is_lone() && group == kIntegers) item.integer = first->integer;
    if (item.is_lone() && group == kNumbers) item.number = first->number;
    return item;
  }
  Item triples(const char* data, std::size_t count) {
    most_bytes += count * kMostPerTriple;
    return {{data}, static_cast<std::uint32_t>(count), Kind::triples, kTexts};
  }

  // The text must be padded UTF-8, and must outlast the record.
  Item clean_text(std::string_view text, Kind kind = Kind::text) {
    most_bytes += text.size();
    return {{text.data()}, static_cast<std::uint32_t>(text.size()), kind, {}};
  }
  // This takes any bytes at all, and keeps a copy.
  Item text(std::string_view bytes, Kind kind = Kind::text);

  // Types a text as `write_value` does for JSON. Where that gives a string, this gives nothing.
  std::optional<Item> typed(std::string_view text, Type type);

  // The index of a name among the batch's keys, which it joins if it is new.
  std::uint32_t key(std::string_view name);
  const std::vector<std::string>& keys() const { return keys_; }
  void clear_keys();

  // The most that the record may take in any encoding.
  std::size_t most_bytes = 0;
  // The most that the batch's keys may take.
  std::size_t most_key_bytes = 0;
  // Whether U+FFFD stands for some of the record's bytes.
  bool is_mended = false;

 private:
  std::string_view mend(std::string_view bytes);
  std::optional<Item> exact_number(std::string_view text, Type type);

  Arena arena_;
  Buffer scratch_;
  std::string mended_;
  std::vector<std::string> keys_;
  StringMap<std::uint32_t> key_indexes_;
};

}  // namespace streamapi::batch
