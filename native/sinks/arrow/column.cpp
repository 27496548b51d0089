#include "sinks/arrow/column.hpp"

#include <array>
#include <charconv>
#include <cmath>
#include <limits>
#include <stdexcept>
#include <utility>

#include "encode/json.hpp"
#include "scan/scalars.hpp"
#include "scan/utf8.hpp"
#include "sinks/plain_number.hpp"

namespace streamapi::arrow {
namespace {

// What an exported array points to.
struct Holdings {
  ~Holdings() {
    for (ArrowArray& child : children) {
      if (child.release != nullptr) child.release(&child);
    }
  }

  std::vector<Buffer> buffers;
  std::array<const void*, 3> addresses{};
  std::vector<ArrowArray> children;
  std::vector<ArrowArray*> child_addresses;
};

void release_holdings(ArrowArray* array) {
  delete static_cast<Holdings*>(array->private_data);
  array->release = nullptr;
}

std::size_t with_margin(std::size_t size) { return size + size / 4; }

// Recycled memory holds other streams' data, so every byte that goes out is written.
void append_bytes(char byte, std::size_t count, Buffer& buffer) {
  std::memset(buffer.reserve(count), byte, count);
  buffer.set_end(buffer.end() + count);
}

Buffer pack_bits(std::string_view truths) {
  Buffer bits;
  append_bytes(0, (truths.size() + 7) / 8, bits);
  char* const bytes = bits.data();
  for (std::size_t at = 0; at < truths.size(); ++at) {
    bytes[at / 8] = static_cast<char>(bytes[at / 8] | truths[at] << at % 8);
  }
  return bits;
}

bool to_int64(std::string_view padded, std::int64_t& value) {
  if (padded.empty()) return false;
  if (read_plain(padded, value)) return true;
  if (padded.size() > 1 && padded[0] == '+' && is_digit(padded[1])) padded.remove_prefix(1);
  const char* const end = padded.data() + padded.size();
  const auto [stop, error] = std::from_chars(padded.data(), end, value);
  return error == std::errc{} && stop == end;
}

bool to_double(std::string_view padded, double& value) {
  if (padded.empty()) return false;
  if (read_plain(padded, value)) return true;
  auto parsed = parse_number(padded);
  if (!parsed || !std::isfinite(*parsed)) parsed = parse_non_finite(padded);
  value = parsed.value_or(0);
  return parsed.has_value();
}

}  // namespace

Shape Shape::structure(const std::vector<std::pair<std::string, Shape>>& members) {
  Shape shape{Kind::structure, Type::null, {}, {}};
  for (const auto& [name, member] : members) {
    shape.places[name] = shape.children.size();
    shape.children.push_back(member);
  }
  return shape;
}

Shape Shape::map(const Shape& key, const Shape& value) {
  Shape shape = list(structure({{"key", key}, {"value", value}}));
  shape.is_map = true;
  return shape;
}

Shape Shape::stored_as(const ArrowSchema& schema) {
  Shape shape = scalar(Type::null);
  shape.stored = columnar::Scalar::of(schema);
  if (!shape.stored) throw std::invalid_argument("not the type of a scalar");
  return shape;
}

std::size_t Shape::array_count() const {
  std::size_t count = 1;
  for (const Shape& child : children) count += child.array_count();
  return count;
}

Column::Column(const Shape& shape)
    : values_(with_margin(shape.last_sizes->values)),
      offsets_(with_margin(shape.last_sizes->offsets)),
      shape_(&shape),
      children_(shape.children.begin(), shape.children.end()) {
  if (has_offsets()) append(std::uint32_t{0}, offsets_);
}

bool Column::has_offsets() const {
  return shape_->kind == Shape::Kind::list || shape_->type == Type::string ||
         shape_->type == Type::json || (shape_->stored && shape_->stored->width == 0);
}

std::size_t Column::last_offset() const {
  return shape_->kind == Shape::Kind::list ? children_.front().size() : values_.size();
}

std::size_t Column::byte_count() const {
  std::size_t count = values_.size() + (size_ == 0 ? 0 : offsets_.size());
  for (const Column& child : children_) count += child.byte_count();
  return count;
}

Column* Column::member(std::string_view name) {
  const auto found = shape_->places.find(name);
  return found == shape_->places.end() ? nullptr : &children_[found->second];
}

void Column::add_nulls(std::size_t count) {
  if (nulls_.empty() || nulls_.back().end != size_) nulls_.push_back({size_, size_});
  nulls_.back().end = size_ += count;
  if (has_offsets()) {
    const auto offset = static_cast<std::uint32_t>(last_offset());
    while (count-- > 0) append(offset, offsets_);
  } else if (shape_->kind == Shape::Kind::scalar) {
    const std::size_t usual = shape_->type == Type::boolean ? 1 : 8;
    append_bytes(0, count * (shape_->stored ? shape_->stored->width : usual), values_);
  }
}

Fit Column::add(std::string_view text) {
  const Type type = shape_->type;
  if (std::int64_t value; type == Type::integer && to_int64(text, value)) {
    add_fixed(value);
  } else if (double number; type == Type::number && to_double(text, number)) {
    add_fixed(number);
  } else if (type == Type::string) {
    return add_mending(text);
  } else if (type == Type::json && !text.empty()) {
    const bool is_whole = write_value({text, type}, values_);
    end_text();
    return is_whole ? Fit::whole : Fit::mended;
  } else if (const auto truth = type == Type::boolean ? parse_boolean(text) : std::nullopt) {
    add_fixed(*truth);
  } else if (shape_->stored) {
    return add_stored(text);
  } else {
    add_nulls(1);
    return text.empty() ? Fit::whole : Fit::lost;
  }
  return Fit::whole;
}

Fit Column::add_stored(std::string_view text) {
  if (!shape_->stored->read(text, values_)) {
    add_nulls(1);
    return Fit::lost;
  }
  has_offsets() ? end_text() : static_cast<void>(++size_);
  return Fit::whole;
}

Fit Column::add_mending(std::string_view text) {
  Fit fit = Fit::whole;
  for (std::size_t at = 0; at < text.size();) {
    const auto [character, size] = decode_utf8(text.substr(at));
    at += size;
    if (character != CodePoint::kInvalid) continue;
    values_.append(text.substr(0, at - size));
    values_.append("\xEF\xBF\xBD");
    text.remove_prefix(std::exchange(at, 0));
    fit = Fit::mended;
  }
  values_.append(text);
  end_text();
  return fit;
}

void Column::add_triples(const char* padded, std::size_t count) {
  const auto first = static_cast<std::uint32_t>(values_.size());
  char* const texts = values_.reserve(3 * count + 1);
  char* const ends = offsets_.reserve(4 * count);
#pragma GCC unroll 4
  for (std::size_t at = 0; at < count; ++at) std::memcpy(texts + 3 * at, padded + 4 * at, 4);
  std::uint32_t end = first;
  for (std::size_t at = 0; at < count; ++at) std::memcpy(ends + 4 * at, &(end += 3), 4);
  values_.set_end(texts + 3 * count);
  offsets_.set_end(ends + 4 * count);
  size_ += count;
}

Buffer Column::validity() const {
  Buffer bits;
  append_bytes('\xFF', (size_ + 7) / 8, bits);
  char* const bytes = bits.data();
  for (const auto [first, end] : nulls_) {
    for (std::size_t at = first; at < end; ++at) {
      bytes[at / 8] = static_cast<char>(bytes[at / 8] ^ 1 << at % 8);
    }
  }
  return bits;
}

void Column::move_into(ArrowArray& array) && {
  Holdings& held = *new Holdings;
  array = {};
  array.private_data = &held;
  array.release = release_holdings;
  if (has_offsets() && last_offset() > std::numeric_limits<std::int32_t>::max()) {
    throw std::length_error("a column of one batch holds over 2 GiB");
  }

  shape_->last_sizes->values = values_.size();
  shape_->last_sizes->offsets = offsets_.size();
  array.length = static_cast<std::int64_t>(size_);
  for (const auto [first, end] : nulls_) array.null_count += static_cast<std::int64_t>(end - first);
  const auto hold = [&](Buffer buffer) {
    held.addresses[static_cast<std::size_t>(array.n_buffers++)] = buffer.data();
    held.buffers.push_back(std::move(buffer));
  };
  held.buffers.reserve(held.addresses.size());
  if (nulls_.empty()) {
    ++array.n_buffers;
  } else {
    hold(validity());
  }
  if (has_offsets()) hold(std::move(offsets_));
  if (shape_->kind == Shape::Kind::scalar) {
    hold(shape_->type == Type::boolean ? pack_bits(values_.view()) : std::move(values_));
  }
  array.buffers = held.addresses.data();

  held.children.resize(children_.size());
  for (std::size_t place = 0; place < children_.size(); ++place) {
    if (shape_->kind == Shape::Kind::structure) children_[place].pad_to(size_);
    std::move(children_[place]).move_into(held.children[place]);
    held.child_addresses.push_back(&held.children[place]);
  }
  array.n_children = std::ssize(held.children);
  array.children = held.child_addresses.data();
}

}  // namespace streamapi::arrow
