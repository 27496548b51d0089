#include "parsers/columnar/extremes.hpp"

#include <cstdint>
#include <stdexcept>

namespace streamapi::columnar {
namespace {

// These are the wire types of Thrift's compact protocol.
enum class Wire { stop, yes, no, byte, i16, i32, i64, real, binary, list, set, map, structure };

// Field numbers, from the outermost struct inwards.
constexpr int kRowGroups = 4, kColumnOrders = 7;
constexpr int kColumns = 1;
constexpr int kMetadata = 3;
constexpr int kStatistics = 12;
constexpr int kGreatest = 5, kLeast = 6;
constexpr int kDeepest = 64;

class CompactReader {
 public:
  explicit CompactReader(std::string_view bytes) : rest_(bytes) {}

  // `read(number, wire)` must take or skip each field's value.
  void each_field(auto read) {
    if (++depth_ > kDeepest) fail();
    std::int16_t number = 0;
    while (const unsigned head = byte()) {
      const std::uint64_t zigzag = head >> 4 ? 0 : varint();
      number = static_cast<std::int16_t>(head >> 4 ? number + (head >> 4)
                                                   : zigzag >> 1 ^ (0 - (zigzag & 1)));
      read(number, static_cast<Wire>(head & 15));
    }
    --depth_;
  }

  void only_field(int wanted, Wire expected, auto read) {
    each_field(
        [&](int number, Wire wire) { number == wanted&& wire == expected ? read() : skip(wire); });
  }

  // `read(index, wire)` must take or skip each element.
  void each_element(auto read) {
    if (++depth_ > kDeepest) fail();
    const unsigned head = byte();
    const std::uint64_t count = head >> 4 == 15 ? varint() : head >> 4;
    for (std::uint64_t index = 0; index < count; ++index) read(index, element_wire(head & 15));
    --depth_;
  }

  std::string_view binary() { return take(varint()); }

  void skip(Wire wire) {
    switch (wire) {
      case Wire::yes:
      case Wire::no:
        return;
      case Wire::byte:
      case Wire::real:
        return static_cast<void>(take(wire == Wire::byte ? 1 : 8));
      case Wire::i16:
      case Wire::i32:
      case Wire::i64:
        return static_cast<void>(varint());
      case Wire::binary:
        return static_cast<void>(binary());
      case Wire::list:
      case Wire::set:
        return each_element([&](std::uint64_t, Wire element) { skip(element); });
      case Wire::structure:
        return each_field([&](int, Wire field) { skip(field); });
      default:  // A footer has no maps.
        fail();
    }
  }

 private:
  [[noreturn]] static void fail() { throw std::invalid_argument("its footer is corrupt"); }

  // A boolean takes a byte in a list, and none as a field.
  static Wire element_wire(unsigned code) {
    return code == 1 || code == 2 ? Wire::byte : static_cast<Wire>(code);
  }

  std::string_view take(std::uint64_t size) {
    if (size > rest_.size()) fail();
    return std::exchange(rest_, rest_.substr(size)).substr(0, size);
  }

  unsigned byte() { return static_cast<unsigned char>(take(1)[0]); }

  std::uint64_t varint() {
    std::uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
      const std::uint64_t part = byte();
      value |= (part & 127) << shift;
      if (part < 128) return value;
    }
    fail();
  }

  std::string_view rest_;
  int depth_ = 0;
};

Extremes read_column_chunk(CompactReader& reader) {
  std::optional<std::string_view> least, greatest;
  reader.only_field(kMetadata, Wire::structure, [&] {
    reader.only_field(kStatistics, Wire::structure, [&] {
      reader.each_field([&](int number, Wire wire) {
        if (wire != Wire::binary || (number != kLeast && number != kGreatest)) {
          return reader.skip(wire);
        }
        (number == kLeast ? least : greatest) = reader.binary();
      });
    });
  });
  return least && greatest ? Extremes({*least, *greatest}) : std::nullopt;
}

Extremes read_row_group(CompactReader& reader, std::size_t column) {
  Extremes found;
  reader.only_field(kColumns, Wire::list, [&] {
    reader.each_element([&](std::uint64_t index, Wire wire) {
      if (index != column) return reader.skip(wire);
      found = read_column_chunk(reader);
    });
  });
  return found;
}

}  // namespace

std::vector<Extremes> extremes_of(std::string_view footer, std::size_t column) {
  CompactReader reader(footer);
  std::vector<Extremes> groups;
  bool has_orders = false;
  reader.each_field([&](int number, Wire wire) {
    has_orders |= number == kColumnOrders;
    if (number != kRowGroups || wire != Wire::list) return reader.skip(wire);
    groups.clear();
    reader.each_element(
        [&](std::uint64_t, Wire) { groups.push_back(read_row_group(reader, column)); });
  });
  // A file that does not say in what order it compared its values gives them no meaning.
  if (!has_orders) groups.assign(groups.size(), std::nullopt);
  return groups;
}

}  // namespace streamapi::columnar
