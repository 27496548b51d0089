#pragma once

#include <array>
#include <string>

#include "parsers/nested.hpp"

namespace streamapi {

// A row of cells, seen through a plan. What to do with a key is decided once per block.
class CellRecord final : public Record {
 public:
  CellRecord(const CellRows& rows, const Plan& plan);

  void move_to(std::size_t row) override;
  bool passes_kind_rules() override;
  std::span<const Value> values(FieldId field) override;
  std::vector<std::string> shown_names() override;

  std::optional<std::size_t> enter_list(FieldId list) override { return nested().enter_list(list); }
  void move_to_item(std::size_t item) override { nested_->move_to_item(item); }
  void leave_list() override { nested_->leave_list(); }

  std::span<const Cell> members() override;
  std::string_view name(KeyId key) const override { return rows_.keys().name(key); }
  Type type(KeyId key) const override { return keys_[key].type; }
  void write_members(Buffer& out) override;

 private:
  static constexpr std::uint32_t kNone = ~std::uint32_t{0};
  static constexpr std::size_t kVector = 16;

  struct alignas(64) BoundKey {
    std::array<char, 2 * kVector> lead{};  // ,"name":"
    std::uint32_t lead_size = 0;           // 0 until first written, or where it does not fit
    std::uint32_t short_below = 0;         // under this size, lead and text are a vector each
    std::uint32_t rank;                    // its place in the projection; kNone when left out
    Type type;
    bool is_copied = false;  // whether clean text may follow `lead` as it is
    bool is_quoted = true;   // whether `lead` ends in a quote, and another follows the text
    bool is_opened = false;  // a rule sees the values inside it
    bool is_masked = false;  // only some of its members go out
  };
  struct BoundField {
    KeyId key = kNone;
    bool is_nested = false;  // it has no key, and is left to Nested
    std::size_t last_place = 0;
  };
  struct Copied {
    std::size_t place;
    char* end;
  };

  Nested& nested();
  void bind_new_keys();
  BoundKey bind_path(KeyId key, Type type);
  Cell* mask_members(Cell* end);
  // Copies cells until `last`, or until one that needs more than copying.
  template <bool kHasVerbatimKeys>
  Copied copy_clean(const auto& row, std::size_t place, std::size_t last, char* next) const;
  void write_cells(const auto& cells, Buffer& out);
  void write_slowly(Cell cell, Buffer& out);

  const CellRows& rows_;
  const Plan& plan_;
  std::vector<BoundKey> keys_;
  std::vector<BoundField> fields_;
  std::vector<bool> evades_grant_;  // by key, as far as the last that disguises a tested field
  std::size_t row_ = 0;
  bool shows_all_ = true;  // of the keys so far
  bool masks_members_ = false;
  std::unique_ptr<Nested> nested_;  // null until needed
  std::vector<Cell> chosen_;
  Value value_{};
};

}  // namespace streamapi
