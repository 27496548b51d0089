// streamapi.fbs, written front to back: a link only points forwards, so a parent goes first and its
// links are filled in as its children are placed.
//
//   event  = size: u32 | link to the root table | ...
//   table  = distance back to its vtable: i32 | fields
//   vtable = own size: u16 | table's size: u16 | for each field, its place in the table or 0: u16
//   vector = count: u32 | elements        string = size: u32 | bytes | 0
//
// Everything is aligned to its own size. Buffers start on a multiple of 8, and so do events and a
// batch's body within them, so an address tells the alignment. All padding is zeroed: buffers are
// recycled, and what follows a text in its block may be hidden.
#include "sinks/batch/bytes.hpp"
#include "sinks/batch/encoding.hpp"

namespace streamapi::batch {
namespace {

using u16 = std::uint16_t;
using u32 = std::uint32_t;

// A body starts with all the vtables that its records may need, each in a row of this size.
constexpr std::size_t kRow = 10;
enum Shape { kRecord, kArray, kValue = kArray + 4 };  // plus a Group; plus a Kind less 1
constexpr u16 kVtables[][kRow] = {
    {20, 36, 4, 8, 12, 16, 20, 24, 28, 32},
    {6, 8, 4},
    {8, 8, 0, 4},
    {10, 8, 0, 0, 4},
    {12, 8, 0, 0, 0, 4},
    // A Value has its kind at 4, and its content at 8.
    {8, 12, 4, 8},                  // text
    {10, 16, 4, 0, 8},              // integer
    {12, 16, 4, 0, 0, 8},           // number
    {14, 12, 4, 0, 0, 0, 8},        // flag
    {6, 8, 4},                      // null
    {8, 12, 4, 8},                  // digits
    {8, 12, 4, 8},                  // json
    {16, 12, 4, 0, 0, 0, 0, 8},     // array
    {18, 12, 4, 0, 0, 0, 0, 0, 8},  // record
};

// Pads a multiple of 4 until it leaves this remainder by 8.
char* align(char* at, std::uintptr_t remainder) {
  put(at, u32{0});
  return at + ((reinterpret_cast<std::uintptr_t>(at) ^ remainder) & 4);
}

// Points a link at what is about to be written.
char* link(char* from, char* to) {
  put(from, static_cast<u32>(to - from));
  return to;
}

char* put_count(char* at, std::size_t count) { return put(at, static_cast<u32>(count)); }

char* end_string(char* text, std::size_t size) {
  put(text + size, u32{0});
  return text + (size & ~std::size_t{3}) + 4;
}

char* put_text(char* at, const char* data, std::size_t size) {
  put_padded(put_count(at, size), data, size);
  return end_string(at + 4, size);
}

// A cohort has few distinct genotypes, so their strings are shared.
char* put_shared_triples(char* at, const Item& triples) {
  struct Known {
    u32 text = 0;  // no triple holds a zero byte
    char* place = nullptr;
  };
  std::array<Known, 32> known;
  char* from = put_count(at, triples.size);
  at = from + std::size_t{4} * triples.size;
  const u32 mask = std::bit_cast<u32>(std::array<unsigned char, 4>{255, 255, 255, 0});
  for (const char *triple = triples.data, *const last = at; from != last; triple += 4, from += 4) {
    u32 text;
    std::memcpy(&text, triple, 4);
    text &= mask;
    Known& slot = known[text * 0x9E3779B1 >> 27];
    if (slot.text != text) [[unlikely]] {
      slot = {text, at};
      at = put_text(at, triple, 3);
    }
    link(from, slot.place);
  }
  return at;
}

// Each method places something at or after `at`, and points the link `from` at it.
class RecordWriter {
 public:
  explicit RecordWriter(const char* body) : body_(body) {}

  char* put_fields(char* at, const Fields& fields) const {
    char* from = put_table(at, kRecord);
    char* const empty = align(from + 32, 4);
    at = put_count(empty, 0);
    for (const Group group : {kTexts, kIntegers, kNumbers, kValues}) {
      const Items items = fields.groups[group];
      if (items.empty()) {
        link(from, empty);
        link(from + 4, empty);
      } else {
        at = put_count(link(from, at), items.size());
        for (const u32 key : fields.keys_of(group)) at = put(at, key);
        at = put_group(from + 4, at, group, items);
      }
      from += 8;
    }
    return at;
  }

 private:
  char* put_table(char* at, std::size_t shape) const {
    return put(at, static_cast<u32>(at - (body_ + shape * sizeof kVtables[0])));
  }

  char* put_group(char* from, char* at, Group group, Items items) const {
    if (group == kIntegers || group == kNumbers) {
      at = put_count(link(from, align(at, 4)), items.size());
      for (const Item& item : items) {
        at = group == kIntegers ? put(at, item.integer) : put(at, item.number);
      }
      return at;
    }
    char* element = put_count(link(from, at), items.size()) - 4;
    at += 4 + 4 * items.size();
    if (group == kTexts) {
      return put_each_text(at, items, [&](char* next, const char* data, std::size_t size) {
        return put_text(link(element += 4, next), data, size);
      });
    }
    for (const Item& item : items) at = put_value(element += 4, at, item);
    return at;
  }

  char* put_value(char* from, char* at, const Item& item) const {
    const Kind kind = item.kind == Kind::triples ? Kind::array : item.kind;
    if (kind == Kind::integer || kind == Kind::number) at = align(at, 0);
    at = put_table(link(from, at), kValue + static_cast<std::size_t>(kind) - 1);
    char* const content = put(at, static_cast<u32>(kind));
    switch (kind) {
      case Kind::integer:
        return put(content, item.integer);
      case Kind::number:
        return put(content, item.number);
      case Kind::flag:
        return put(content, u32{item.flag});
      case Kind::null:
        return content;
      case Kind::array:
        at = put_table(link(content, content + 4), kArray + std::size_t{item.group});
        return item.kind == Kind::triples ? put_shared_triples(link(at, at + 4), item)
                                          : put_group(at, at + 4, item.group, item.elements());
      case Kind::record:
        return put_fields(link(content, content + 4), *item.fields);
      default:
        return put_text(link(content, content + 4), item.data, item.size);
    }
  }

  const char* body_;
};

// This writes everything but records. It keeps offsets, as the buffer may move.
class EventWriter {
 public:
  // Writes the Event. The message's table comes next, linked from `message`.
  EventWriter(int field, Buffer& out) : out_(out), start_(out.size()) {
    const std::size_t root = add_zeros(8) + 4;
    message = add_table(root, static_cast<std::size_t>(field),
                        [&](std::size_t index) { return static_cast<int>(index) + 1 == field; }) +
              8 * static_cast<std::size_t>(field - 1);
  }

  // A table with 8 zeroed bytes for each field. Returns where the first field is.
  template <typename IsPresent>
  std::size_t add_table(std::size_t from, std::size_t count, IsPresent is_present) {
    const std::size_t vtable = out_.size();
    append_number(static_cast<u16>(4 + 2 * count), out_);
    append_number(static_cast<u16>(4 + 8 * count), out_);
    for (std::size_t index = 0; index < count; ++index) {
      append_number(static_cast<u16>(is_present(index) ? 4 + 8 * index : 0), out_);
    }
    add_zeros((4 - out_.size()) % 8);
    link_here(from);
    append_number(static_cast<u32>(out_.size() - vtable), out_);
    return add_zeros(8 * count);
  }

  // Returns where the first of its links is.
  std::size_t add_links(std::size_t from, std::size_t count) {
    link_here(from);
    append_number(static_cast<u32>(count), out_);
    return add_zeros(4 * count);
  }

  void add(std::size_t from, const std::string& text) {
    link_here(from);
    append_number(static_cast<u32>(text.size()), out_);
    out_.append(text);
    add_zeros(4 - text.size() % 4);
  }

  void add(std::size_t from, std::span<const std::string> texts) {
    const std::size_t first = add_links(from, texts.size());
    for (std::size_t index = 0; index < texts.size(); ++index) add(first + 4 * index, texts[index]);
  }

  void pad() { add_zeros(-out_.size() % 8); }

  void close() {
    pad();
    put_count(out_.data() + start_, out_.size() - start_ - 4);
  }

  std::size_t message;

 private:
  std::size_t add_zeros(std::size_t count) {
    const std::size_t start = out_.size();
    out_.set_end(std::fill_n(out_.reserve(count), count, '\0'));
    return start;
  }

  void link_here(std::size_t from) { link(out_.data() + from, out_.end()); }

  Buffer& out_;
  std::size_t start_;
};

class FlatBuffers final : public Encoding {
  void open_body(Buffer& body) const override {
    for (const auto& vtable : kVtables) {
      for (const u16 entry : vtable) append_number(entry, body);
    }
  }

  void write_record(const Fields& fields, Buffer& body) const override {
    body.set_end(RecordWriter(body.data()).put_fields(body.end(), fields));
  }

  void write_batch(const WrittenBatch& batch, Buffer& out) const override {
    EventWriter event(kBatchField, out);
    const std::size_t keys = event.add_table(event.message, 2, [](std::size_t) { return true; });
    event.add(keys, batch.keys);
    std::size_t from = event.add_links(keys + 8, batch.starts.size());
    event.pad();
    const std::size_t body = out.size();
    out.append(batch.body);
    for (const u32 start : batch.starts) {
      link(out.data() + from, out.data() + body + start);
      from += 4;
    }
    event.close();
  }

  void write_control(int event_field, std::span<const ControlField> fields,
                     Buffer& out) const override {
    EventWriter event(event_field, out);
    std::size_t place = event.add_table(event.message, fields.size(), [&](std::size_t index) {
      return !std::holds_alternative<std::monostate>(fields[index]);
    });
    const Cases add{
        [](std::monostate) {},
        [&](const std::string& text) { event.add(place, text); },
        [&](const std::vector<std::string>& texts) { event.add(place, texts); },
        [&](auto scalar) { put(out.data() + place, scalar); },
    };
    for (const ControlField& value : fields) {
      std::visit(add, value);
      place += 8;
    }
    event.close();
  }
};

}  // namespace

const Encoding& flatbuffers() {
  static const FlatBuffers encoding;
  return encoding;
}

}  // namespace streamapi::batch
