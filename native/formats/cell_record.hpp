#pragma once

#include <array>
#include <string>

#include "formats/cells.hpp"

namespace streamapi {

// A row of cells, seen through a plan. What to do with a key is decided once per block.
class CellRecord final : public Record {
 public:
  CellRecord(const CellRows& rows, const Plan& plan);

  void move_to(std::size_t row) override;
  bool passes_format_rules() override;
  std::span<const Value> values(FieldId field) override;
  void write_members(Buffer& out) override;
  std::vector<std::string> shown_names() override;

  // The cells that the plan lets out, in the order in which they go.
  std::span<const Cell> visible_cells();
  // A key's name as it goes out: one that could pass for a control key gains an underscore.
  std::string outward_name(KeyId key) const;
  Type type(KeyId key) const { return keys_[key].type; }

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
  };
  struct BoundField {
    KeyId key = kNone;
    std::size_t last_place = 0;
  };
  struct Copied {
    std::size_t place;
    char* end;
  };

  void bind_new_keys();
  // Copies cells until `last`, or until one that needs more than copying.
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
  std::vector<Cell> chosen_;
  Value value_{};
};

}  // namespace streamapi
