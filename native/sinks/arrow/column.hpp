// One Arrow array as it is filled, and then handed over without a copy.
//
//   string, json      offsets: i32 x (size + 1)   values: UTF-8
//   integer, number                               values: 8 bytes each
//   boolean                                       values: a byte each, packed on export
//   stored            offsets, if its width varies   values: as columnar::Scalar has them
//   list              offsets: i32 x (size + 1)   one child
//   struct                                        a child for each member
#pragma once

#include <atomic>
#include <string>

#include "parsers/columnar/scalar.hpp"
#include "parsers/parser.hpp"
#include "scan/strings.hpp"

namespace streamapi::arrow {

// How large a column's buffers were in the stream's last batch, so that the next need not grow
// them.
struct LastSizes {
  std::atomic<std::size_t> values = 0, offsets = 0;
};

// A column's type. One stream's threads share it.
struct Shape {
  enum class Kind { scalar, list, structure };

  static Shape scalar(Type type) { return {Kind::scalar, type, {}, {}}; }
  static Shape list(const Shape& element) { return {Kind::list, Type::null, {element}, {}}; }
  static Shape structure(const std::vector<std::pair<std::string, Shape>>& members);
  static Shape map(const Shape& key, const Shape& value);
  // A scalar that goes back to the type that it was stored with.
  static Shape stored_as(const ArrowSchema& schema);

  std::size_t array_count() const;

  Kind kind;
  Type type;  // null unless a scalar
  std::vector<Shape> children;
  StringMap<std::size_t> places;  // of a struct's members
  std::optional<columnar::Scalar> stored = {};
  bool is_map = false;  // a list of structs, each a key and a value, which an object fills
  std::shared_ptr<LastSizes> last_sizes = std::make_shared<LastSizes>();
};

enum class Fit { whole, mended, lost };

class Column {
 public:
  explicit Column(const Shape& shape);

  const Shape& shape() const { return *shape_; }
  std::size_t size() const { return size_; }
  std::size_t byte_count() const;
  // A struct's member, or null.
  Column* member(std::string_view name);
  Column& element() { return children_.front(); }

  // A member is only written where it has a value; this catches up with the rows between.
  void pad_to(std::size_t size) {
    if (size_ < size) add_nulls(size - size_);
  }
  void add_nulls(std::size_t count);

  // A scalar from its text, which for a number is followed by kPadding readable bytes. One that the
  // type cannot hold is added as null, and is `lost`.
  Fit add(std::string_view text);
  void add_integer(std::int64_t value) { add_fixed(value); }
  void add_boolean(bool value) { add_fixed(value); }

  // The text must be UTF-8, followed by kPadding readable bytes.
  void add_padded_text(std::string_view text) {
    if (text.size() > kVector) [[unlikely]] {
      values_.append(text);
    } else {
      char* const at = values_.reserve(kVector);
      values_.set_end(at + text.size());
      std::memcpy(at, text.data(), kVector);
    }
    end_text();
  }
  // Adds `count` ASCII texts of three bytes, one every four bytes of `padded`.
  void add_triples(const char* padded, std::size_t count);
  // Where a string's bytes may be appended, before `end_text`.
  Buffer& text() { return values_; }
  void end_text() { add_offset(values_.size()); }
  // Call these after adding a list's elements, or a struct's members.
  void end_list() { add_offset(element().size()); }
  void end_struct() { ++size_; }

  // `array` takes over the buffers, and is the caller's to release even if this throws.
  void move_into(ArrowArray& array) &&;

 private:
  static constexpr std::size_t kVector = 32;

  template <typename Item>
  static void append(Item item, Buffer& buffer) {
    char* const at = buffer.reserve(sizeof item);
    buffer.set_end(at + sizeof item);
    std::memcpy(at, &item, sizeof item);
  }
  void add_fixed(auto value) {
    ++size_;
    append(value, values_);
  }
  void add_offset(std::size_t offset) {
    ++size_;
    append(static_cast<std::uint32_t>(offset), offsets_);
  }
  Fit add_mending(std::string_view text);
  Fit add_stored(std::string_view text);
  bool has_offsets() const;
  std::size_t last_offset() const;
  Buffer validity() const;

  struct Run {
    std::size_t first, end;
  };

  Buffer values_, offsets_;
  std::size_t size_ = 0;
  const Shape* shape_;
  std::vector<Run> nulls_;
  std::vector<Column> children_;
};

}  // namespace streamapi::arrow
