// One line's calls or trios, as the items of `any`, `all` and `count`.
#pragma once

#include "parsers/vcf/calls.hpp"
#include "parsers/vcf/sample_list.hpp"

namespace streamapi::vcf {

// What a plan's field under `calls` or `trios` means inside a list. See query/variant_lists.py.
struct CallField {
  enum class Trait : std::uint8_t { key, sample, zygosity, sex, affected };

  CallField() = default;
  // Takes a name such as calls.DP, trios.mother.sex, or "trios. asked ff" for a list itself.
  explicit CallField(std::string_view name);

  // These describe a field of an item.
  Trait trait = Trait::key;
  std::uint8_t role = 0;  // a place in a Trio
  std::string_view key;

  // These describe a list itself.
  bool is_of_trios = false;
  bool is_asked = false;  // it has the query's samples, rather than all that are permitted
  // A bit for each zygosity, or each three of them, with which an item can change the answer.
  std::uint64_t telling = ~std::uint64_t{0};
};

class CallItems {
 public:
  CallItems(const VcfParser& parser, const VariantRules& rules, Calls& calls)
      : parser_(parser), rules_(rules), calls_(calls) {}

  // Gives the number of items that can change the answer, which are the only ones to move to.
  std::optional<std::size_t> enter(const CallField& list);
  void move_to(std::size_t item) { item_ = items_[item]; }

  // `trait` reads any trait but a FORMAT key, and `text` reads such a key's value.
  Value trait(const CallField& field) const;
  std::string_view text(const CallField& field, const CallKey& key) const;

 private:
  std::uint32_t place_of(const CallField& field) const;
  void read_zygosities();

  const VcfParser& parser_;
  const VariantRules& rules_;
  Calls& calls_;
  std::array<std::shared_ptr<const Seating>, 4> seatings_;  // by is_asked and is_of_trios

  const SampleList* list_ = nullptr;
  bool is_of_trios_ = false;
  std::vector<std::string_view> columns_;  // by place
  std::vector<std::uint8_t> zygosities_;   // likewise
  std::vector<std::uint32_t> items_;       // places, or indexes of trios
  std::uint32_t item_ = 0;
};

}  // namespace streamapi::vcf
