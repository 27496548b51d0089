#include "parsers/columnar/parser.hpp"

#include <algorithm>
#include <stdexcept>

#include "scan/lanes.hpp"
#include "scan/scalars.hpp"

namespace streamapi::columnar {
namespace {

// Rows are filled a column at a time, and so few that their cells stay in cache.
constexpr std::size_t kRun = 64;
constexpr char kWords[10 + kPadding] = "truefalse";

bool is_special(std::string_view padded) {
  return has_any(padded, [](Lanes bytes) {
    return (bytes < ' ') | (bytes == '"') | (bytes == '\\') | (bytes == 0x7F);
  });
}

class ColumnarRows final : public CellRows {
 public:
  explicit ColumnarRows(const ColumnarParser& parser) : CellRows(parser), batch_(parser) {
    for (const Array& array : parser.columns()) {
      const std::string_view name = parser.padded_name(columns_.size());
      const Array& values = array.kind == Array::Kind::dictionary ? array.children[0] : array;
      const KeyId key = keys_.intern(name);
      const Type own = own_type(values);
      const bool has_typed_members = std::ranges::any_of(parser.types, [&](const auto& typed) {
        return json::path_after(name, typed.first) && typed.second != Type::json;
      });
      columns_.push_back({&array, key, own == Type::string ? key : typed_key(key, own),
                          typed_key(key, Type::null), has_typed_members});
    }
  }

  void parse(std::string_view, std::size_t begin, std::size_t end) override {
    clear_rows();
    for (std::size_t row = begin / kRowBytes; row < end / kRowBytes;) {
      run_.clear();
      for (; row < end / kRowBytes && run_.size() < kRun; ++row) {
        if (batch_.is_kept(row)) run_.push_back(static_cast<std::uint32_t>(row));
      }
      if (!run_.empty()) add_run();
    }
  }

 private:
  struct Column {
    const Array* array;
    KeyId text_key, own_key, null_key;
    bool has_typed_members;
  };

  static Type own_type(const Array& array) {
    if (array.kind == Array::Kind::scalar) return array.scalar.type();
    if (array.kind == Array::Kind::boolean) return Type::boolean;
    return array.children.empty() && array.kind != Array::Kind::structure ? Type::string
                                                                          : Type::nested;
  }

  void add_run() {
    const std::size_t width = columns_.size(), count = run_.size() * width;
    // Extracts add cells to a row, so the next cannot be in its place beforehand.
    const bool is_in_place = parser().extracts.empty();
    if (!is_in_place) apart_.resize(count);
    Cell* cells = is_in_place ? room_for(count) : apart_.data();
    for (std::size_t place = 0; place < width; ++place) fill(columns_[place], cells + place, width);
    for (const std::uint32_t row : run_) {
      add_row();
      keep_cells(is_in_place ? cells + width : std::copy_n(cells, width, room_for(width)));
      cells += width;
      const auto start = static_cast<std::uint32_t>(row * kRowBytes);
      lines.push_back({start, static_cast<std::uint32_t>(start + kRowBytes), nullptr});
    }
  }

  void fill(const Column& column, Cell* cell, std::size_t step) {
    const Array& array = *column.array;
    if (array.kind == Array::Kind::text && array.bounds == Array::Bounds::offsets &&
        fill_with_clean_texts(column, cell, step)) {
      return;
    }
    if (array.kind == Array::Kind::scalar && array.scalar.width != 0) {
      return fill_with_scalars(column, cell, step);
    }
    for (std::size_t at = 0; at < run_.size(); ++at) cell[at * step] = any(column, array, run_[at]);
  }

  // Cells point into the array, unless a text needs care, or too little follows them for padding.
  bool fill_with_clean_texts(const Column& column, Cell* cell, std::size_t step) {
    const Array& array = *column.array;
    const std::int32_t* const offsets = array.offsets();
    const std::int32_t first = offsets[run_.front()], end = offsets[run_.back() + 1];
    const bool is_padded = static_cast<std::size_t>(offsets[array.size()] - end) >= kPadding;
    if (first != end && !is_padded) return false;
    const char* const start = first == end ? kWords : array.characters() + first;
    if (is_special({start, static_cast<std::size_t>(end - first)})) return false;
    const KeyId text_key = column.text_key, null_key = column.null_key;
    for (const std::uint32_t row : run_) {
      const bool is_null = array.is_null(row);
      const auto size = static_cast<std::uint32_t>(offsets[row + 1] - offsets[row]);
      *cell = {start + (offsets[row] - first), is_null ? 0 : size, is_null ? null_key : text_key};
      cell += step;
    }
    return true;
  }

  void fill_with_scalars(const Column& column, Cell* cell, std::size_t step) {
    const Array& array = *column.array;
    spelt_.resize(0);
    char* const start = spelt_.reserve(run_.size() * Scalar::longest_text(array.scalar.width));
    std::array<std::uint32_t, kRun + 1> ends{};
    char* next = start;
    for (std::size_t at = 0; at < run_.size(); ++at) {
      if (!array.is_null(run_[at])) next = array.scalar.spell(array.bytes(run_[at]), next);
      ends[at + 1] = static_cast<std::uint32_t>(next - start);
    }
    const char* const kept = keep({start, next}).data();
    for (std::size_t at = 0; at < run_.size(); ++at, cell += step) {
      const std::uint32_t size = ends[at + 1] - ends[at];
      *cell = {kept + ends[at], size,
               size == 0 ? column.null_key : key_of(column, start[ends[at + 1] - 1])};
    }
  }

  // JSON has no NaN or Infinity, so a scalar that does not end in a digit goes as text.
  static KeyId key_of(const Column& column, char last) {
    return is_digit(last) ? column.own_key : column.text_key;
  }

  Cell any(const Column& column, const Array& array, std::size_t row) {
    switch (array.is_null(row) ? Array::Kind::null : array.kind) {
      case Array::Kind::null:
        return {kWords, 0, column.null_key};
      case Array::Kind::boolean:
        return array.truth(row) ? Cell{kWords, 4, column.own_key}
                                : Cell{kWords + 4, 5, column.own_key};
      case Array::Kind::dictionary:
        return any(column, array.children[0], array.entry(row));
      case Array::Kind::text: {
        const std::string_view text = keep(array.bytes(row));
        const auto size = static_cast<std::uint32_t>(text.size());
        return {text.data(), is_special(text) ? size | kSpecial : size, column.text_key};
      }
      case Array::Kind::scalar: {
        const std::string_view value = array.bytes(row);
        spelt_.resize(0);
        char* const start = spelt_.reserve(Scalar::longest_text(value.size()));
        const std::string_view text = keep({start, array.scalar.spell(value, start)});
        return {text.data(), static_cast<std::uint32_t>(text.size()),
                key_of(column, text.empty() ? ' ' : text.back())};
      }
      default:
        return Cell::special(nested(column, array, row), column.own_key);
    }
  }

  std::string_view nested(const Column& column, const Array& array, std::size_t row) {
    spelt_.resize(0);
    array.write_json(row, spelt_);
    const std::string_view json = keep(spelt_.view());
    if (column.has_typed_members) {
      return tidier().tidy(json, texts_, &parser().types, keys_.name(column.text_key));
    }
    return array.may_repeat_keys ? tidier().tidy(json, texts_) : json;
  }

  std::string_view keep(std::string_view text) {
    if (text.size() >= kSpecial) throw std::length_error("a value takes over 2 GiB");
    return text.empty() ? std::string_view(kWords, 0) : texts_.keep(text);
  }

  const ColumnarParser& batch_;
  std::vector<Column> columns_;
  std::vector<std::uint32_t> run_;
  std::vector<Cell> apart_;
  Buffer spelt_;
};

}  // namespace

std::shared_ptr<Buffer> filler() {
  // It is never destroyed, since a Buffer goes back to a pool that may have gone first.
  static const auto& lines = *new std::shared_ptr<Buffer>([] {
    auto buffer = std::make_shared<Buffer>(kMostRows * kRowBytes);
    const std::string line = std::string(kRowBytes - 1, '.') + '\n';
    for (std::size_t row = 0; row < kMostRows; ++row) buffer->append(line);
    return buffer;
  }());
  return lines;
}

ColumnarParser::ColumnarParser(const ArrowSchema& schema, ArrowArray& batch)
    : batch_(batch), root_(schema, batch_) {
  if (root_.kind != Array::Kind::structure || batch_.offset != 0 || root_.size() > kMostRows) {
    throw std::invalid_argument("not a record batch that a block can hold");
  }
  has_paths = true;
  for (const Array& column : columns()) names_.emplace_back(column.name);
}

std::unique_ptr<Rows> ColumnarParser::make_rows() const {
  return std::make_unique<ColumnarRows>(*this);
}

std::size_t ColumnarParser::keep_only(std::size_t column, const StringSet& texts) {
  const Array& array = columns().at(column);
  const bool is_coded = array.kind == Array::Kind::dictionary;
  const Array& values = is_coded ? array.children[0] : array;
  if (values.kind != Array::Kind::text && values.kind != Array::Kind::scalar) return root_.size();
  Buffer spelt;
  const auto is_wanted = [&](std::size_t index) {
    if (values.is_null(index)) return false;
    std::string_view text = values.bytes(index);
    if (values.kind == Array::Kind::scalar) {
      char* const start = spelt.reserve(Scalar::longest_text(text.size()));
      text = {start, values.scalar.spell(text, start)};
    }
    return texts.size() == 1 ? *texts.begin() == text : texts.contains(text);
  };
  kept_.assign(root_.size(), false);
  std::size_t count = 0;
  for (std::size_t row = 0; row < root_.size(); ++row) {
    if (array.is_null(row) || !is_wanted(is_coded ? array.entry(row) : row)) continue;
    kept_[row] = true;
    ++count;
  }
  return count;
}

}  // namespace streamapi::columnar
