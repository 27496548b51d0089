#include "sinks/arrow/arrow_sink.hpp"

#include <utility>

#include "encode/json.hpp"
#include "encode/json_walk.hpp"

namespace streamapi::arrow {
namespace {

constexpr std::size_t kValueBytes = 8;
constexpr std::size_t kMostNamedLosses = 16;
constexpr std::size_t kLongestName = 1024;

class CellSink final : public ArrowSink {
 public:
  using ArrowSink::ArrowSink;

  void begin_pass() override { keys_.clear(); }

 private:
  enum class Way : std::uint8_t { unbound, text, scalar, nested, nothing };
  struct BoundKey {
    Way way = Way::unbound;
    Column* column = nullptr;
  };

  std::size_t fill(Record& record) override {
    const std::size_t number = batch_.size();
    for (const Cell& cell : record.members()) {
      if (cell.key >= keys_.size() || keys_[cell.key].way == Way::unbound) [[unlikely]] {
        bind(record, cell.key);
      }
      const auto [way, column] = keys_[cell.key];
      if (way == Way::text && !cell.is_special()) {
        column->pad_to(number);
        column->add_padded_text(cell.text());
      } else if (way == Way::text || way == Way::scalar) {
        column->pad_to(number);
        report(column->add(cell.text()), record, cell.key);
      } else if (way == Way::nested) {
        decoded_.clear();
        const Value value = typed_value(cell.text(), record.type(cell.key));
        report(put_member(batch_, number, record.outward_name(cell.key), value), record, cell.key);
      }
    }
    return std::exchange(nested_values_, 0);
  }

  void bind(const Record& record, KeyId key) {
    if (key >= keys_.size()) keys_.resize(key + 1);
    Column* const column = batch_.member(record.outward_name(key));
    const Way way = record.type(key) == Type::null ? Way::nothing
                    : column == nullptr || column->shape().kind != Shape::Kind::scalar ? Way::nested
                    : column->shape().type == Type::string ? Way::text
                                                           : Way::scalar;
    keys_[key] = {way, column};
  }

  void report(std::optional<Fit> fit, Record& record, KeyId key) {
    if (!fit || fit == Fit::lost) lose(record.outward_name(key), fit.has_value());
    record.mended_text |= fit == Fit::mended;
  }

  // Gives nothing where there is no such column. A key with a dot may name one in a struct.
  std::optional<Fit> put_member(Column& parent, std::size_t row, std::string_view name,
                                Value value) {
    if (Column* const column = parent.member(name)) return put(*column, row, value);
    for (auto dot = name.find('.'); dot < kLongestName; dot = name.find('.', dot + 1)) {
      Column* const group = parent.member(name.substr(0, dot));
      if (group == nullptr || group->shape().kind != Shape::Kind::structure) continue;
      open_struct(*group, row);
      return put_member(*group, row, name.substr(dot + 1), value);
    }
    return std::nullopt;
  }

  static void open_struct(Column& column, std::size_t row) {
    column.pad_to(row);
    if (column.size() == row) column.end_struct();
  }

  // What it leaves out becomes null when the column is next padded.
  Fit put(Column& column, std::size_t row, Value value) {
    if (value.type == Type::null) return Fit::whole;
    const Shape& shape = column.shape();
    const bool is_nested = value.type == Type::nested;
    Fit fit = Fit::whole;
    if (shape.kind == Shape::Kind::structure) {
      if (!is_nested || !json::is_object(value.text)) return Fit::lost;
      open_struct(column, row);
      json::for_each_member(value.text, [&](std::string_view key, std::string_view member) {
        const std::string_view name = json::decode_string(key, decoded_);
        const Value inner = json::value_of(member, decoded_);
        fit = std::max(fit, put_member(column, row, name, inner).value_or(Fit::lost));
      });
      return fit;
    }
    if (column.size() > row) return Fit::lost;  // The record spells this member twice.
    column.pad_to(row);
    if (shape.kind == Shape::Kind::scalar) {
      if (shape.type != Type::json || value.type != Type::string) return column.add(value.text);
      write_string(value.text, column.text());
      column.end_text();
      return fit;
    }
    if (shape.is_map)
      return is_nested && json::is_object(value.text) ? put_map(column, value) : Fit::lost;
    if (!is_nested || !json::is_list(value.text)) return Fit::lost;
    Column& elements = column.element();
    const std::size_t arrays = elements.shape().array_count();
    json::for_each_element(value.text, [&](std::string_view element) {
      const std::size_t place = elements.size();
      fit = std::max(fit, put(elements, place, json::value_of(element, decoded_)));
      elements.pad_to(place + 1);
      nested_values_ += arrays;
    });
    column.end_list();
    return fit;
  }

  Fit put_map(Column& column, Value object) {
    Column& entries = column.element();
    Column &keys = *entries.member("key"), &values = *entries.member("value");
    const std::size_t arrays = entries.shape().array_count();
    Fit fit = Fit::whole;
    json::for_each_member(object.text, [&](std::string_view key, std::string_view member) {
      const std::size_t place = entries.size();
      entries.end_struct();
      fit = std::max({fit, keys.add(json::decode_string(key, decoded_)),
                      put(values, place, json::value_of(member, decoded_))});
      nested_values_ += arrays;
    });
    column.end_list();
    return fit;
  }

  std::vector<BoundKey> keys_;
  Arena decoded_;
  std::size_t nested_values_ = 0;
};

}  // namespace

ArrowSink::ArrowSink(std::shared_ptr<const Shape> shape)
    : shape_(std::move(shape)),
      batch_(*shape_),
      row_bytes_(kValueBytes * shape_->array_count()),
      cursors_(batch_.member("_cursor")) {}

void ArrowSink::add(Record& record, const Line& line, const Locator& locator) {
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

std::vector<Loss> ArrowSink::losses() const {
  std::vector<Loss> all;
  for (const auto& [field, loss] : losses_) all.push_back(loss);
  return all;
}

void ArrowSink::lose(std::string_view field, bool has_column) {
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

std::unique_ptr<ArrowSink> make_cell_sink(std::shared_ptr<const Shape> shape) {
  return std::make_unique<CellSink>(std::move(shape));
}

}  // namespace streamapi::arrow
