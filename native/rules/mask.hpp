// What a plan lets out of nested values.
//
// A member's path is the keys that lead to it, decoded and joined by dots, with lists left out. So
// every way of spelling a member has the same path. A name covers its path and all that lie below.
#pragma once

#include "rules/plan.hpp"
#include "scan/arena.hpp"

namespace streamapi {

enum class Sight : std::uint8_t {
  nothing,
  some,  // only members that are named, so of a scalar nothing
  most,  // all but members that are hidden
  whole,
};

class Mask {
 public:
  // It applies the grant and, with `projects`, the query's `fields` too.
  Mask(const Plan& plan, bool projects);

  // No name that is shorter than `root_size` covers the path. In a feed or a table, that is the
  // size of the field's own name, whose dots mean nothing.
  Sight sight(std::string_view path, std::size_t root_size) const;
  // Gives a path's place in the projection. The path must not be out of sight.
  std::uint32_t rank(std::string_view path, std::size_t root_size) const;

  // What is in sight of the tidy JSON of the field `name`; empty for nothing.
  std::string_view apply(std::string_view json, std::string_view name, std::size_t root_size,
                         Arena& arena);

 private:
  struct Outline {
    void add(std::string_view name);
    // Gives the names that lie below a path.
    std::span<const std::string_view> below(std::string_view path) const;
    // The first of the path's leading parts, or the path itself, that passes.
    std::optional<std::string_view> cover(std::string_view path, std::size_t root_size,
                                          auto passes) const;

    std::vector<std::string_view> dotted;  // sorted
    std::size_t longest = 0;
  };

  bool copy(std::string_view json, Sight seen, Arena& arena);
  Sight remembered_sight();

  const Plan& plan_;
  const bool projects_;
  Outline hidden_, allowed_, projected_;

  std::string path_;
  std::size_t root_size_ = 0;
  StringMap<Sight> known_;
  Buffer out_;
};

}  // namespace streamapi
