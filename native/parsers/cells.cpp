#include "parsers/cells.hpp"

#include <algorithm>
#include <utility>

#include "parsers/cell_record.hpp"

namespace streamapi {
namespace {

// Words are parted by spaces and by the braces of Tcl lists.
std::string_view nth_word(std::string_view text, std::size_t word) {
  const auto parts_words = [](char byte) { return byte == ' ' || byte == '{' || byte == '}'; };
  for (auto end = text.begin();; --word) {
    const auto begin = std::find_if_not(end, text.end(), parts_words);
    end = std::find_if(begin, text.end(), parts_words);
    if (word == 0 || begin == end) return {begin, end};
  }
}

}  // namespace

std::optional<Type> CellParser::declared_type(std::string_view name) const {
  const auto declared = types.find(name);
  return declared == types.end() ? std::nullopt : std::optional(declared->second);
}

std::optional<std::string_view> CellParser::json_root(std::string_view name) const {
  std::optional<std::string_view> root;
  for (const auto& [field, type] : types) {
    const bool is_outermost = !root || field.size() < root->size();
    if (type == Type::json && is_outermost && json::path_after(field, name)) root = field;
  }
  return root;
}

CellRows::CellRows(const CellParser& parser) : parser_(parser) {
  for (const Extract& extract : parser.extracts) {
    const KeyId field = keys_.intern(extract.field.view());
    extract_keys_.emplace_back(field, keys_.intern(extract.origin.view()));
  }
}

Type CellRows::type(KeyId key) const {
  if (is_verbatim(key)) return aliases_[key].type;
  return parser_.declared_type(keys_.name(key)).value_or(Type::string);
}

KeyId CellRows::typed_key(KeyId key, Type own) {
  const Type declared = parser_.declared_type(keys_.name(key)).value_or(Type::json);
  if (own == Type::integer && declared == Type::number) own = declared;
  if (declared == Type::string && own != Type::null && own != Type::nested) return key;
  KeyId last = key;
  while (last < aliases_.size() && aliases_[last].next != 0) {
    last = aliases_[last].next;
    if (aliases_[last].type == own) return last;
  }
  const KeyId alias = keys_.add_alias(key);
  while (aliases_.size() < alias) aliases_.push_back({static_cast<KeyId>(aliases_.size())});
  aliases_.push_back({key, own});
  return aliases_[last].next = alias;
}

void CellRows::clear_rows() {
  lines.clear();
  rows_.clear();
  bounds_.clear();
  texts_.clear();
  cell_count_ = 0;
}

bool CellRows::keep_shaped(const std::uint32_t* bounds, const Shape& shape) {
  if (!extract_keys_.empty()) {
    keep_cells(copy_cells(ShapedCells{base_, bounds, shape}, room_for(shape.size())));
    return false;
  }
  rows_.back() = {shape.data(), static_cast<std::uint32_t>(bounds - bounds_.data()),
                  static_cast<std::uint32_t>(shape.size())};
  return true;
}

Cell* CellRows::room_for(std::size_t count) {
  const std::size_t needed = cell_count_ + count + extract_keys_.size();
  if (needed > cells_.size()) cells_.resize(needed + needed / 2);
  return cells_.data() + cell_count_;
}

void CellRows::keep_cells(Cell* end) {
  Cell* const first = cells_.data() + cell_count_;
  if (!extract_keys_.empty()) end = add_extracts(first, end);
  rows_.back() = {nullptr, static_cast<std::uint32_t>(cell_count_),
                  static_cast<std::uint32_t>(end - first)};
  cell_count_ += rows_.back().count;
}

Cell* CellRows::merge_repeats(Cell* first, Cell* end) {
  place_of_key_.resize(keys_.size());
  for (const Cell* cell = first; cell != end; ++cell) place_of_key_[primary(cell->key)] = nullptr;
  Cell* kept = first;
  for (const Cell* cell = first; cell != end; ++cell) {
    Cell*& place = place_of_key_[primary(cell->key)];
    if (place == nullptr) place = kept++;
    *place = *cell;
  }
  return kept;
}

// The first value at a dotted path inside one of the cells.
std::optional<Cell> CellRows::find_member(std::span<const Cell> cells, std::string_view path) {
  if (path.find('.') == path.npos) return std::nullopt;
  std::vector<std::string_view> found;
  for (const Cell& cell : cells) {
    const auto rest = json::path_after(keys_.name(cell.key), path);
    const Type own = rest ? type(cell.key) : Type::null;
    if (own != Type::json && own != Type::nested) continue;
    json::collect(tidier().checked({cell.text(), own}, texts_), *rest, texts_, found);
    if (!found.empty()) return Cell::special(json::value_of(found[0], texts_).text, cell.key);
  }
  return std::nullopt;
}

Cell* CellRows::add_extracts(Cell* first, Cell* end) {
  const auto find_cell = [&](KeyId key) {
    if (aliases_.empty()) return std::ranges::find(first, end, key, &Cell::key);
    return std::ranges::find(first, end, key, [&](const Cell& cell) { return primary(cell.key); });
  };
  // All are read before any is written, since a field may replace its own origin.
  extracted_.clear();
  for (std::size_t rule = 0; rule < extract_keys_.size(); ++rule) {
    const auto [field, origin] = extract_keys_[rule];
    const Cell* const whole = find_cell(origin);
    const auto source = whole != end ? *whole : find_member({first, end}, keys_.name(origin));
    if (!source) continue;
    const std::string_view word = nth_word(source->text(), parser_.extracts[rule].word);
    if (word.empty() && field != origin) continue;
    const std::uint32_t flag = source->size_and_flag & kSpecial;
    extracted_.push_back({word.data(), static_cast<std::uint32_t>(word.size()) | flag, field});
  }
  for (const Cell& cell : extracted_) {
    Cell* place = find_cell(cell.key);
    *place = cell;
    if (place == end) ++end;
  }
  return end;
}

std::unique_ptr<Record> CellRows::bind(const Plan& plan) const {
  return std::make_unique<CellRecord>(*this, plan);
}

}  // namespace streamapi
