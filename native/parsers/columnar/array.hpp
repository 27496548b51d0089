// A view of one imported Arrow array, whose values it reads and writes as JSON.
#pragma once

#include <string>
#include <vector>

#include "parsers/columnar/scalar.hpp"

namespace streamapi::columnar {

class Array {
 public:
  enum class Kind : std::uint8_t { null, boolean, text, scalar, list, map, structure, dictionary };
  // Where a text's bytes or a list's elements are.
  enum class Bounds : std::uint8_t { fixed, offsets, large_offsets, views, large_views };

  // Throws std::invalid_argument for a type that has no JSON, or an index outside its dictionary.
  Array(const ArrowSchema& schema, const ArrowArray& data);

  std::size_t size() const { return static_cast<std::size_t>(data_->length); }
  bool is_null(std::size_t index) const { return validity_ && !bit(validity_, index); }
  bool truth(std::size_t index) const { return bit(values_, index); }
  // Gives the bytes of a text or a scalar. No padding follows them.
  std::string_view bytes(std::size_t index) const {
    if (bounds != Bounds::fixed) return varying_bytes(index);
    return {values_ + (offset_ + index) * width_, width_};
  }
  // Gives the index at which a dictionary's one child has the value.
  std::size_t entry(std::size_t index) const;

  // For texts with Bounds::offsets: text `index` starts `offsets()[index]` into `characters()`.
  const std::int32_t* offsets() const {
    return reinterpret_cast<const std::int32_t*>(values_) + offset_;
  }
  const char* characters() const { return static_cast<const char*>(data_->buffers[2]); }

  void write_json(std::size_t index, Buffer& out) const;

  std::string name;
  Kind kind = Kind::null;
  Bounds bounds = Bounds::fixed;
  Scalar scalar{};
  std::vector<Array> children;
  bool may_repeat_keys = false;  // as a map may, here or further in

 private:
  bool bit(const char* bits, std::size_t index) const {
    return bits[(offset_ + index) / 8] >> (offset_ + index) % 8 & 1;
  }
  void classify(const ArrowSchema& schema);
  std::pair<std::size_t, std::size_t> range(std::size_t index) const;
  std::string_view varying_bytes(std::size_t index) const;
  void write_scalar(std::size_t index, Buffer& out) const;
  void write_key(std::size_t index, Buffer& out) const;

  const ArrowArray* data_;
  std::size_t offset_;
  const char* validity_ = nullptr;
  const char* values_ = nullptr;  // the second buffer
  std::size_t width_ = 0;         // with Bounds::fixed: a value's bytes, or a list's elements
  std::string lead_;              // "name":
};

}  // namespace streamapi::columnar
