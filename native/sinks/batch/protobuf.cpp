// streamapi.proto. A field is a tag, which holds its number and wire type, and then a varint, 8
// bytes, or a varint size and that many bytes. No field number here needs a second tag byte.
#include "sinks/batch/bytes.hpp"
#include "sinks/batch/encoding.hpp"

namespace streamapi::batch {
namespace {

enum Wire { kVarint = 0, kFixed64 = 1, kSized = 2 };

constexpr int kKeysField = 1, kRecordsField = 2;  // of Batch

constexpr char tag(int field, Wire wire) { return static_cast<char>(field << 3 | wire); }

std::size_t varint_size(std::size_t number) { return (std::bit_width(number | 1) + 6) / 7; }

// A size is known only afterwards, so the content moves when the guess at its width was wrong.
template <typename Write>
char* put_sized(char* at, int field, Write write, std::size_t guess = 1) {
  *at++ = tag(field, kSized);
  char* const content = at + guess;
  const auto size = static_cast<std::size_t>(write(content) - content);
  if (guess == 1 && size < 0x80) [[likely]]
    return put_byte(at, static_cast<unsigned>(size)) + size;
  if (varint_size(size) != guess) std::memmove(at + varint_size(size), content, size);
  return put_varint(at, size) + size;
}

char* put_text(char* at, int field, const char* data, std::size_t size) {
  *at = tag(field, kSized);
  return put_padded(put_varint(at + 1, size), data, size);
}

char* put_values(char* at, int field, Items items);

// There must be at least one item.
[[gnu::always_inline]] inline char* put_group(char* at, int field, Group group, Items items) {
  switch (group) {
    case kTexts:
      return put_each_text(at, items, [&](char* next, const char* data, std::size_t size) {
        return put_text(next, field, data, size);
      });
    case kIntegers:
      return put_sized(at, field, [&](char* next) {
        for (const Item& item : items) next = put_varint(next, zigzag(item.integer));
        return next;
      });
    case kNumbers:
      *at = tag(field, kSized);
      at = put_varint(at + 1, items.size() * sizeof(double));
      for (const Item& item : items) at = put(at, item.number);
      return at;
    case kValues:
      break;
  }
  return put_values(at, field, items);
}

[[gnu::noinline]] char* put_fields(char* at, const Fields& fields) {
  for (const Group group : {kTexts, kIntegers, kNumbers, kValues}) {
    const Items items = fields.groups[group];
    if (items.empty()) continue;
    at = put_sized(at, 2 * group + 1,
                   [&](char* next) { return put_keys(next, fields.keys_of(group), 0); });
    at = put_group(at, 2 * group + 2, group, items);
  }
  return at;
}

char* put_value(char* at, const Item& item) {
  const int field = static_cast<int>(item.kind);
  switch (item.kind) {
    case Kind::integer:
      *at = tag(field, kVarint);
      return put_varint(at + 1, zigzag(item.integer));
    case Kind::number:
      *at = tag(field, kFixed64);
      return put(at + 1, item.number);
    case Kind::flag:
    case Kind::null:
      *at = tag(field, kVarint);
      return put_byte(at + 1, item.flag);
    case Kind::array:
      return put_sized(at, field, [&](char* next) {
        return item.size ? put_group(next, item.group + 1, item.group, item.elements()) : next;
      });
    case Kind::triples:
      *at = tag(static_cast<int>(Kind::array), kSized);
      return put_triples<2>(put_varint(at + 1, std::size_t{5} * item.size), item,
                            {tag(kTexts + 1, kSized), 3});
    case Kind::record:
      return put_sized(at, field, [&](char* next) { return put_fields(next, *item.fields); });
    default:
      return put_text(at, field, item.data, item.size);
  }
}

[[gnu::flatten]] char* put_values(char* at, int field, Items items) {
  for (const Item& item : items) {
    at = put_sized(at, field, [&](char* next) { return put_value(next, item); });
  }
  return at;
}

void append_text(int field, std::string_view text, Buffer& out) {
  out.append(tag(field, kSized));
  append_sized(text, out);
}

// The event's one message is `head` and `body` joined.
void append_event(int field, std::string_view head, std::string_view body, Buffer& out) {
  const std::size_t size = head.size() + body.size();
  append_varint(1 + varint_size(size) + size, out);
  out.append(tag(field, kSized));
  append_varint(size, out);
  out.append(head);
  out.append(body);
}

class Protobuf final : public Encoding {
  void write_record(const Fields& fields, Buffer& body) const override {
    const auto write = [&](char* at) { return put_fields(at, fields); };
    body.set_end(put_sized(body.end(), kRecordsField, write, 2));
  }

  void write_batch(const WrittenBatch& batch, Buffer& out) const override {
    Buffer keys;
    for (const std::string& key : batch.keys) append_text(kKeysField, key, keys);
    append_event(kBatchField, keys.view(), batch.body, out);
  }

  void write_control(int event_field, std::span<const ControlField> fields,
                     Buffer& out) const override {
    Buffer message;
    int field = 0;
    const Cases append{
        [](std::monostate) {},
        [&](std::integral auto number) {
          message.append(tag(field, kVarint));
          append_varint(static_cast<std::uint64_t>(number), message);
        },
        [&](double number) {
          message.append(tag(field, kFixed64));
          append_number(number, message);
        },
        [&](const std::string& text) { append_text(field, text, message); },
        [&](const std::vector<std::string>& texts) {
          for (const std::string& text : texts) append_text(field, text, message);
        },
    };
    for (const ControlField& value : fields) {
      ++field;
      std::visit(append, value);
    }
    append_event(event_field, message.view(), {}, out);
  }
};

}  // namespace

const Encoding& protobuf() {
  static const Protobuf encoding;
  return encoding;
}

}  // namespace streamapi::batch
