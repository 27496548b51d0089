#include "parsers/columnar/array.hpp"

#include <algorithm>
#include <stdexcept>

#include "encode/json.hpp"
#include "scan/scalars.hpp"

namespace streamapi::columnar {

Array::Array(const ArrowSchema& schema, const ArrowArray& data)
    : name(schema.name ? schema.name : ""),
      data_(&data),
      offset_(static_cast<std::size_t>(data.offset)) {
  classify(schema);
  if (data.n_buffers > 0 && data.null_count != 0) {
    validity_ = static_cast<const char*>(data.buffers[0]);
  }
  if (data.n_buffers > 1) values_ = static_cast<const char*>(data.buffers[1]);
  for (std::int64_t child = 0; child < schema.n_children; ++child) {
    children.emplace_back(*schema.children[child], *data.children[child]);
  }
  if (kind == Kind::dictionary) {
    const std::size_t count = children.emplace_back(*schema.dictionary, *data.dictionary).size();
    for (std::size_t index = 0; index < size(); ++index) {
      if (!is_null(index) && entry(index) >= count) {
        throw std::invalid_argument("an index lies outside its dictionary");
      }
    }
  }
  may_repeat_keys = kind == Kind::map || std::ranges::any_of(children, &Array::may_repeat_keys);
  if (kind != Kind::structure) return;
  for (Array& member : children) {
    Buffer lead;
    write_string(member.name, lead);
    member.lead_ = std::string(lead.view()) + ':';
  }
}

void Array::classify(const ArrowSchema& schema) {
  const std::string_view format = schema.format;
  const auto is_among = [&](auto... formats) { return ((format == formats) || ...); };
  if (is_among("u", "z", "+l", "+m")) bounds = Bounds::offsets;
  if (is_among("U", "Z", "+L")) bounds = Bounds::large_offsets;
  if (is_among("vu", "vz", "+vl")) bounds = Bounds::views;
  if (is_among("+vL")) bounds = Bounds::large_views;
  if (const auto found = Scalar::of(schema)) {
    kind = schema.dictionary ? Kind::dictionary : Kind::scalar;
    scalar = *found;
    width_ = scalar.width;
  } else if (format.starts_with("+w:")) {
    kind = Kind::list;
    width_ = std::stoul(std::string(format.substr(3)));
  } else if (is_among("+l", "+L", "+vl", "+vL")) {
    kind = Kind::list;
  } else if (is_among("u", "U", "vu")) {
    kind = Kind::text;
  } else if (is_among("b", "+m", "+s")) {
    kind = format == "b" ? Kind::boolean : format == "+m" ? Kind::map : Kind::structure;
  } else if (format != "n") {
    throw std::invalid_argument("a column has a type that cannot be read");
  }
}

std::size_t Array::entry(std::size_t index) const {
  std::size_t place = 0;
  std::memcpy(&place, bytes(index).data(), width_);
  return place;
}

std::pair<std::size_t, std::size_t> Array::range(std::size_t index) const {
  index += offset_;
  if (bounds == Bounds::fixed) return {index * width_, (index + 1) * width_};
  const bool is_large = bounds == Bounds::large_offsets || bounds == Bounds::large_views;
  const auto number = [&](const void* buffer, std::size_t at) -> std::size_t {
    const char* const numbers = static_cast<const char*>(buffer);
    return is_large ? load_as<std::uint64_t>(numbers + 8 * at)
                    : load_as<std::uint32_t>(numbers + 4 * at);
  };
  const std::size_t first = number(values_, index);
  const bool has_sizes = bounds >= Bounds::views;
  return {first, has_sizes ? first + number(data_->buffers[2], index) : number(values_, index + 1)};
}

std::string_view Array::varying_bytes(std::size_t index) const {
  if (bounds != Bounds::views) {
    const auto [first, end] = range(index);
    return first == end ? "" : std::string_view(characters() + first, end - first);
  }
  // A view is a size, and then up to 12 bytes; or else 4, a buffer's number and an offset.
  const char* const view = values_ + 16 * (offset_ + index);
  const std::size_t size = load_as<std::uint32_t>(view);
  if (size <= 12) return {view + 4, size};
  const void* const buffer = data_->buffers[2 + load_as<std::uint32_t>(view + 8)];
  return {static_cast<const char*>(buffer) + load_as<std::uint32_t>(view + 12), size};
}

void Array::write_scalar(std::size_t index, Buffer& out) const {
  const std::string_view value = bytes(index);
  char* const start = out.reserve(Scalar::longest_text(value.size()) + 2);
  char* end = scalar.spell(value, start + 1);
  if (scalar.type() != Type::string && is_digit(end[-1])) {
    return out.set_end(std::copy(start + 1, end, start));
  }
  *start = *end++ = '"';
  out.set_end(end);
}

// A map's key may be of any type.
void Array::write_key(std::size_t index, Buffer& out) const {
  const std::size_t start = out.size();
  write_json(index, out);
  if (out.view()[start] == '"') return;
  const std::string json(out.view().substr(start));
  out.resize(start);
  write_string(json, out);
}

void Array::write_json(std::size_t index, Buffer& out) const {
  switch (is_null(index) ? Kind::null : kind) {
    case Kind::null:
      return out.append("null");
    case Kind::boolean:
      return out.append(truth(index) ? "true" : "false");
    case Kind::text:
      return static_cast<void>(write_string(bytes(index), out));
    case Kind::scalar:
      return write_scalar(index, out);
    case Kind::dictionary:
      return children[0].write_json(entry(index), out);
    case Kind::list:
      out.append('[');
      for (auto [at, end] = range(index); at < end; ++at) {
        children[0].write_json(at, out);
        out.append(',');
      }
      return close_with(']', out);
    case Kind::map:
      out.append('{');
      for (auto [at, end] = range(index); at < end; ++at) {
        const Array& entries = children[0];
        entries.children[0].write_key(entries.offset_ + at, out);
        out.append(':');
        entries.children[1].write_json(entries.offset_ + at, out);
        out.append(',');
      }
      return close_with('}', out);
    case Kind::structure:
      out.append('{');
      for (const Array& member : children) {
        out.append(member.lead_);
        member.write_json(offset_ + index, out);
        out.append(',');
      }
      return close_with('}', out);
  }
}

}  // namespace streamapi::columnar
