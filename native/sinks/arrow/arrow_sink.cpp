#include "sinks/arrow/arrow_sink.hpp"

#include <utility>

#include "formats/cell_record.hpp"

namespace streamapi::arrow {
namespace {

constexpr std::size_t kValueBytes = 8;
constexpr std::size_t kMostNamedLosses = 16;

class CellSink final : public BatchSink {
 public:
  using BatchSink::BatchSink;

  void begin_pass() override {
    row_ = nullptr;
    keys_.clear();
  }

 private:
  struct BoundKey {
    bool is_bound = false;
    bool is_text = false;
    Column* column = nullptr;
  };

  std::size_t fill(Record& record) override {
    auto& row = &record == row_ ? *row_ : *(row_ = &dynamic_cast<CellRecord&>(record));
    const std::size_t number = batch_.size();
    for (const Cell& cell : row.visible_cells()) {
      if (cell.key >= keys_.size() || !keys_[cell.key].is_bound) [[unlikely]] {
        bind(row, cell.key);
      }
      const BoundKey key = keys_[cell.key];
      if (key.column == nullptr) [[unlikely]] {
        lose(row.outward_name(cell.key), false);
        continue;
      }
      key.column->pad_to(number);
      if (key.is_text && !cell.is_special()) {
        key.column->add_padded_text(cell.text());
      } else if (const Fit fit = key.column->add(cell.text()); fit == Fit::lost) {
        lose(row.outward_name(cell.key), true);
      } else if (fit == Fit::mended) {
        row.mended_text = true;
      }
    }
    return 0;
  }

  void bind(const CellRecord& row, KeyId key) {
    if (key >= keys_.size()) keys_.resize(key + 1);
    Column* const column = batch_.member(row.outward_name(key));
    keys_[key] = {true, column != nullptr && column->shape().type == Type::string, column};
  }

  CellRecord* row_ = nullptr;
  std::vector<BoundKey> keys_;
};

}  // namespace

BatchSink::BatchSink(std::shared_ptr<const Shape> shape)
    : shape_(std::move(shape)),
      batch_(*shape_),
      row_bytes_(kValueBytes * shape_->array_count()),
      cursors_(batch_.member("_cursor")) {}

void BatchSink::add(Record& record, const Line& line, const Locator& locator) {
  line_offset_ = line.begin;
  std::size_t bytes = row_bytes_ + kValueBytes * fill(record);
  if (cursors_ != nullptr) {
    write_cursor_after(line, locator, cursors_->text());
    cursors_->end_text();
    bytes += 2 * (locator.prefix.size() + kValueBytes);
  }
  batch_.end_struct();
  // Nothing is written to `out`, but a pass stops by its size. Unlike text, which the block
  // bounds, nulls take room that the lines do not.
  bytes += out.size();
  out.resize(0);  // so that growing copies nothing
  out.resize(bytes);
}

std::vector<Loss> BatchSink::losses() const {
  std::vector<Loss> all;
  for (const auto& [field, loss] : losses_) all.push_back(loss);
  return all;
}

void BatchSink::lose(std::string_view field, bool has_column) {
  auto known = losses_.find(field);
  if (known == losses_.end()) {
    const std::string name(has_column || losses_.size() < kMostNamedLosses ? field : "");
    const char* const cause =
        has_column ? "has a value that its Arrow type cannot hold, which becomes null"
                   : "has no Arrow column and is left out; name it in fields";
    known = losses_.emplace(name, Loss{line_offset_, name, 0, cause}).first;
  }
  ++known->second.count;
}

std::unique_ptr<BatchSink> make_cell_sink(std::shared_ptr<const Shape> shape) {
  return std::make_unique<CellSink>(std::move(shape));
}

}  // namespace streamapi::arrow
