// The names of some samples: those of a file, of a dataset, or of the people who have withdrawn.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "scan/strings.hpp"

namespace streamapi::vcf {

class Roster {
 public:
  explicit Roster(std::vector<std::string> names);

  const std::vector<std::string>& names() const { return names_; }
  std::size_t size() const { return names_.size(); }
  std::optional<std::uint32_t> place_of(std::string_view name) const;

  // Whether a text holds one of the names, other than those whose place is set in `excepted`.
  // A short or numeric name counts only as a word of its own, since chance would spell it often.
  bool is_named_in(std::string_view text, const std::vector<bool>& excepted = {}) const;

 private:
  std::vector<std::string> names_;
  StringMap<std::uint32_t> places_;
  std::vector<std::size_t> lengths_;  // ascending
  std::array<bool, 256> is_initial_{};
};

}  // namespace streamapi::vcf
