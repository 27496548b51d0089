// Steps through JSON that is known to be valid, and that lies in padded memory.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "encode/value.hpp"
#include "scan/arena.hpp"
#include "scan/strings.hpp"

namespace streamapi::json {

inline bool is_space(char byte) { return byte == ' ' || byte == '\t' || byte == '\r'; }
inline bool is_object(std::string_view text) { return text.starts_with('{'); }
inline bool is_list(std::string_view text) { return text.starts_with('['); }

// Takes the next key or value from what is left of an object or list; empty at its end.
std::string_view take_item(std::string_view& rest);

template <typename Visit>
void for_each_element(std::string_view list, Visit visit) {
  list.remove_prefix(1);
  for (std::string_view element; !(element = take_item(list)).empty();) visit(element);
}

// Gives each key with its quotes, and its value.
template <typename Visit>
void for_each_member(std::string_view object, Visit visit) {
  object.remove_prefix(1);
  for (std::string_view key; !(key = take_item(object)).empty();) visit(key, take_item(object));
}

// Gives a string's text, without its quotes and escapes.
std::string_view decode_string(std::string_view quoted, Arena& arena);

// A string is decoded, and null has no text.
Value value_of(std::string_view text, Arena& arena);

// What follows `name` in a dotted path that starts with it: nothing, or a dot and more.
inline std::optional<std::string_view> path_after(std::string_view name, std::string_view path) {
  if (!path.starts_with(name)) return std::nullopt;
  path.remove_prefix(name.size());
  return path.empty() || path.front() == '.' ? std::optional(path) : std::nullopt;
}

// Appends the values at a path such as ".pos.lat", or at an empty one. A list stands for its
// elements, and a key may itself hold dots. Returns whether the path ended at a list.
bool collect(std::string_view text, std::string_view path, Arena& arena,
             std::vector<std::string_view>& found);

// Rewrites JSON as Type::nested has it. A repeated key keeps its first place and its last value.
class Tidier {
 public:
  // `types` says by dotted name how to read the scalars inside the field `name`.
  std::string_view tidy(std::string_view text, Arena& arena, const StringMap<Type>* types = nullptr,
                        std::string_view name = {});
  // Gives the tidy form of a Type::nested or Type::json value, or "" where it is not JSON.
  std::string_view checked(Value value, Arena& arena);

 private:
  struct Member {
    std::string_view key, value;
  };

  void write(std::string_view text);
  void write_object(std::string_view text);
  void merge_repeats(std::size_t first);

  Arena* arena_ = nullptr;
  const StringMap<Type>* types_ = nullptr;
  std::size_t longest_typed_ = 0;
  std::string path_;
  std::vector<Member> members_;  // of the objects that are open
  Buffer compact_, out_;
};

}  // namespace streamapi::json
