#include "encode/json_walk.hpp"

#include <charconv>

#include "encode/json.hpp"
#include "scan/lanes.hpp"

namespace streamapi::json {
namespace {

// Goes from a string's opening quote to just past its closing one.
const char* string_end(const char* at, const char* end) {
  for (++at; *(at = find<'"', '\\'>(at, end)) == '\\';) at += 2;
  return at + 1;
}

const char* value_end(const char* at, const char* end) {
  if (*at == '"') return string_end(at, end);
  if (*at != '{' && *at != '[') return find<',', '}', ']', ' ', '\t', '\r'>(at, end);
  int depth = 0;
  do {
    at = find<'"', '{', '[', '}', ']'>(at, end);
    if (*at == '"') {
      at = string_end(at, end);
    } else {
      depth += *at == '{' || *at == '[' ? 1 : -1;
      ++at;
    }
  } while (depth != 0);
  return at;
}

// Reads a \uXXXX escape, and moves past it.
char32_t take_unit(const char*& at) {
  unsigned unit = 0;
  at = std::from_chars(at + 2, at + 6, unit, 16).ptr;
  return unit;
}

char* put_utf8(char32_t character, char* out) {
  const int more = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
  *out++ = static_cast<char>((more == 0 ? 0 : 0xFF80 >> more) | character >> 6 * more);
  for (int left = more - 1; left >= 0; --left) {
    *out++ = static_cast<char>(0x80 | (character >> 6 * left & 0x3F));
  }
  return out;
}

}  // namespace

std::string_view take_item(std::string_view& rest) {
  const char* at = rest.data();
  const char* const end = at + rest.size();
  while (*at == ',' || *at == ':' || is_space(*at)) ++at;
  if (*at == '}' || *at == ']') return {};
  rest = {value_end(at, end), end};
  return {at, rest.data()};
}

std::string_view decode_string(std::string_view quoted, Arena& arena) {
  const char* at = quoted.data() + 1;
  const char* const end = quoted.data() + quoted.size() - 1;
  if (find<'\\'>(at, end) == end) return {at, end};
  char* const first = arena.take<char>(quoted.size());
  char* out = first;
  while (at != end) {
    if (*at != '\\') {
      *out++ = *at++;
    } else if (at[1] != 'u') {
      const std::size_t control = std::string_view("bfnrt").find(at[1]);
      *out++ = control == std::string_view::npos ? at[1] : "\b\f\n\r\t"[control];
      at += 2;
    } else if (const char32_t unit = take_unit(at); (unit & 0xFC00) == 0xD800) {
      out = put_utf8(0x10000 + ((unit & 0x3FF) << 10 | (take_unit(at) & 0x3FF)), out);
    } else {
      out = put_utf8(unit, out);
    }
  }
  return {first, out};
}

Value value_of(std::string_view text, Arena& arena) {
  switch (text.front()) {
    case '"':
      return {decode_string(text, arena), Type::string};
    case '{':
    case '[':
      return {text, Type::nested};
    case 't':
    case 'f':
      return {text, Type::boolean};
    case 'n':
      return {text.substr(0, 0), Type::null};
  }
  const char* const end = text.data() + text.size();
  return {text, find<'.', 'e', 'E'>(text.data(), end) == end ? Type::integer : Type::number};
}

bool collect(std::string_view text, std::string_view path, Arena& arena,
             std::vector<std::string_view>& found) {
  bool is_at_list = is_list(text) && path.empty();
  if (is_list(text)) {
    for_each_element(text, [&](auto each) { is_at_list |= collect(each, path, arena, found); });
  } else if (path.empty()) {
    found.push_back(text);
  } else if (is_object(text)) {
    for_each_member(text, [&](std::string_view key, std::string_view value) {
      if (const auto rest = path_after(decode_string(key, arena), path.substr(1))) {
        is_at_list |= collect(value, *rest, arena, found);
      }
    });
  }
  return is_at_list;
}

std::string_view Tidier::tidy(std::string_view text, Arena& arena, const StringMap<Type>* types,
                              std::string_view name) {
  if (types != nullptr && types != types_) {
    longest_typed_ = 0;
    for (const auto& typed : *types) longest_typed_ = std::max(longest_typed_, typed.first.size());
  }
  arena_ = &arena;
  types_ = types;
  path_ = name;
  out_.resize(0);
  write(text);
  return arena.keep(out_.view());
}

std::string_view Tidier::checked(Value value, Arena& arena) {
  if (value.type == Type::nested) return value.text;
  compact_.resize(0);
  return write_embedded_json(value.text, compact_) ? tidy(compact_.view(), arena) : "";
}

void Tidier::write(std::string_view text) {
  if (is_object(text)) return write_object(text);
  if (is_list(text)) {
    out_.append('[');
    for_each_element(text, [&](std::string_view element) {
      write(element);
      out_.append(',');
    });
    return close_with(']', out_);
  }
  Value value = value_of(text, *arena_);
  if (types_ != nullptr && value.type != Type::null && path_.size() <= longest_typed_) {
    const auto declared = types_->find(path_);
    const Type type = declared == types_->end() ? Type::json : declared->second;
    if (type == Type::string || (value.type == Type::string && type != Type::json))
      value.type = type;
  }
  write_value(value, out_);
}

void Tidier::write_object(std::string_view text) {
  const std::size_t first = members_.size(), path_size = path_.size();
  for_each_member(text, [&](std::string_view key, std::string_view value) {
    members_.push_back({decode_string(key, *arena_), value});
  });
  merge_repeats(first);
  out_.append('{');
  for (std::size_t place = first; place < members_.size(); ++place) {
    const auto [key, value] = members_[place];
    write_string(key, out_);
    out_.append(':');
    if (types_ != nullptr) path_.append(".").append(key);
    write(value);
    path_.resize(path_size);
    out_.append(',');
  }
  close_with('}', out_);
  members_.resize(first);
}

void Tidier::merge_repeats(std::size_t first) {
  constexpr std::size_t kFew = 32;
  const bool are_few = members_.size() - first <= kFew;
  std::unordered_map<std::string_view, Member*> places;
  Member* const begin = members_.data() + first;
  Member* kept = begin;
  for (std::size_t next = first; next < members_.size(); ++next) {
    const Member member = members_[next];
    Member* const place = are_few ? std::ranges::find(begin, kept, member.key, &Member::key)
                                  : places.try_emplace(member.key, kept).first->second;
    *place = member;
    kept += place == kept;
  }
  members_.resize(static_cast<std::size_t>(kept - members_.data()));
}

}  // namespace streamapi::json
