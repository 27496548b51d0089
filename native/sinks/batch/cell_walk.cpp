#include "scan/utf8.hpp"
#include "sinks/batch/walk.hpp"

namespace streamapi::batch {
namespace {

class CellWalk final : public Walk {
 public:
  CellWalk(Record& row, Builder& builder) : row_(row), builder_(builder) {}

  OpenFields fields() override {
    const std::span<const Cell> cells = row_.members();
    OpenFields open = builder_.open_fields(cells.size() + 1);
    const Cell* cell = cells.data();
    const Cell* const end = cell + cells.size();
    while ((cell = add_plain_cells(cell, end, open)) != end) add_any_cell(*cell++, open);
    return open;
  }

  void forget_keys() override {
    for (const KeyId key : bound_) keys_[key] = {};
    bound_.clear();
  }

 private:
  struct BoundKey {
    std::uint32_t index = 0;
    Type type = Type::null;
    // False before its first use, and always if its name is mended, since each record with such a
    // name gets a warning.
    bool is_bound = false;
  };

  // Stops at the first cell that needs more care.
  const Cell* add_plain_cells(const Cell* cell, const Cell* end, OpenFields& open) {
    const std::span<const BoundKey> keys = keys_;
    auto [text, integer, number, _] = open.next;
    std::size_t text_bytes = 0;
    for (; cell != end && cell->key < keys.size(); ++cell) {
      const auto [index, type, is_bound] = keys[cell->key];
      const std::string_view bytes = cell->text();
      if (type == Type::string) [[likely]] {
        if (cell->is_special() && !is_utf8(bytes)) [[unlikely]]
          break;
        text_bytes += bytes.size();
        // Among a record's texts, the kind goes without saying.
        text.item->data = bytes.data();
        text.item->size = static_cast<std::uint32_t>(bytes.size());
        text.keep(index);
      } else if (type == Type::integer && read_plain_number(bytes, type, *integer.item)) {
        integer.keep(index);
      } else if (type == Type::number && read_plain_number(bytes, type, *number.item)) {
        number.keep(index);
      } else {
        break;
      }
    }
    open.next = {text, integer, number, open.next[kValues]};
    builder_.most_bytes += text_bytes;
    return cell;
  }

  void add_any_cell(const Cell& cell, OpenFields& open) {
    const std::uint32_t key = index_of(cell.key);
    const std::string_view text = cell.text();
    if (const auto item = builder_.typed(text, row_.type(cell.key))) return open.add(key, *item);
    open.add(key, cell.is_special() ? builder_.text(text) : builder_.clean_text(text));
  }

  std::uint32_t index_of(KeyId key) {
    if (key >= keys_.size()) keys_.resize(key + 1);
    if (keys_[key].is_bound) return keys_[key].index;
    const std::string name = row_.outward_name(key);
    const std::uint32_t index = builder_.key(name);
    if (builder_.keys()[index] == name) {
      keys_[key] = {index, row_.type(key), true};
      bound_.push_back(key);
    }
    return index;
  }

  Record& row_;
  Builder& builder_;
  std::vector<BoundKey> keys_;
  std::vector<KeyId> bound_;
};

}  // namespace

std::unique_ptr<Walk> walk_cells(Record& record, Builder& builder) {
  return std::make_unique<CellWalk>(record, builder);
}

}  // namespace streamapi::batch
