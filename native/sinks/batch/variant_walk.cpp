// Follows parsers/vcf/variant_json.cpp and values.cpp, value for value.
#include <cmath>

#include "encode/json.hpp"
#include "parsers/vcf/values.hpp"
#include "parsers/vcf/variant.hpp"
#include "scan/scalars.hpp"
#include "sinks/batch/walk.hpp"

namespace streamapi::batch {
namespace {

using namespace vcf;

Group group_of_number(Type type) { return type == Type::integer ? kIntegers : kNumbers; }

class VariantWalk final : public Walk {
 public:
  VariantWalk(Variant& variant, Builder& builder) : variant_(variant), builder_(builder) {}

  [[gnu::flatten]] OpenFields fields() override {
    OpenFields open = builder_.open_fields(variant_.rules().sent.size() + 1);
    for (const Member member : variant_.rules().sent) {
      const auto place = static_cast<std::size_t>(member);
      auto& key = member_keys_[place];
      if (!key) key = builder_.key(kMemberNames[place]);
      open.add(*key, item_of(member));
    }
    return open;
  }

  void forget_keys() override {
    member_keys_ = {};
    recent_keys_ = {};
  }

 private:
  Item item_of(Member member) {
    const Columns& columns = variant_.columns();
    const auto name = [&](std::string_view text) { return string(text, false); };
    switch (member) {
      case Member::chrom:
        return name(columns.chrom);
      case Member::pos:
        return element(columns.pos, Type::integer);
      case Member::end:
        return end();
      case Member::id:
        return array<';'>(columns.id, [&](auto text) { return element(text, Type::string); });
      case Member::ref:
        return name(columns.ref);
      case Member::alt:
        return array<','>(columns.alt, name);
      case Member::qual:
        return element(columns.qual, Type::number);
      case Member::filter:
        return array<';'>(columns.filter, name);
      case Member::info:
        return info();
      case Member::calls:
        break;
    }
    return calls();
  }

  Item end() {
    const std::int64_t last = variant_.end();
    const Columns& columns = variant_.columns();
    return last != columns.position ? Builder::integer(last) : element(columns.pos, Type::integer);
  }

  [[gnu::noinline, gnu::flatten]] Item info() {
    const std::span<const InfoEntry> entries = variant_.info();
    OpenFields open = builder_.open_fields(entries.size());
    for (const InfoEntry& entry : entries) {
      const Declaration declaration = entry.key->declaration;
      const std::uint32_t key = index_of(*entry.key);
      const auto add_plain = [&](Place& place, Declaration as) {
        if (!read_plain_value(entry.text, as, *place.item)) return false;
        place.keep(key);
        return true;
      };
      if (declaration.is_list ? add_plain(open.next[kValues], declaration)
          : declaration.type == Type::integer
              ? add_plain(open.next[kIntegers], {Type::integer})
              : declaration.type == Type::number &&
                    add_plain(open.next[kNumbers], {Type::number})) {
        continue;
      }
      open.add(key, entry.is_flag() ? Builder::flag(true) : value(entry.text, declaration));
    }
    return Builder::record(builder_.close(open));
  }

  [[gnu::noinline]] Item calls() {
    const std::span<const CallKey> keys = variant_.calls().keys();
    OpenFields open = builder_.open_fields(keys.size());
    for (const CallKey& entry : keys) open.add(index_of(*entry.key), samples(entry));
    return Builder::record(builder_.close(open));
  }

  Item samples(const CallKey& entry) {
    const Declaration declaration = entry.key->declaration;
    const std::size_t count = variant_.rules().chosen.size();
    if (declaration.type == Type::string && !declaration.is_list && entry.place == 0) {
      const auto columns = variant_.calls().whole_columns();
      if (columns && are_plain_triples(*columns, count))
        return builder_.triples(columns->data(), count);
    }
    const std::span<const std::string_view> texts = variant_.calls().texts(entry);
    Item* const first = builder_.open_array(texts.size());
    Item* next = first;
    for (const std::string_view text : texts) {
      if (!read_plain_value(text, declaration, *next)) *next = value(text, declaration);
      ++next;
    }
    return Builder::array(first, next);
  }

  // A plain number, or a short list of them. False leaves the text to `value`.
  [[gnu::always_inline]] bool read_plain_value(std::string_view text, Declaration declaration,
                                               Item& item) {
    const Type type = declaration.type;
    if (type != Type::integer && type != Type::number) return false;
    if (!declaration.is_list) return read_plain_number(text, type, item);
    if (text.size() >= kLanes) return false;
    const unsigned end = 1u << text.size();
    unsigned stops = (to_bits(load(text.data()) == ',') & (end - 1)) | end;
    Item* const first = stops == end ? &item : builder_.open_array(text.size() / 2 + 1);
    Item* next = first;
    for (std::size_t begin = 0; stops != 0; stops &= stops - 1) {
      const auto stop = static_cast<std::size_t>(std::countr_zero(stops));
      if (!read_plain_number({text.data() + begin, stop - begin}, type, *next++)) return false;
      begin = stop + 1;
    }
    if (first != &item) item.first = first;
    item.size = static_cast<std::uint32_t>(next - first);
    item.kind = Kind::array;
    item.group = group_of_number(type);
    return true;
  }

  [[gnu::noinline, gnu::flatten]] Item value(std::string_view text, Declaration declaration) {
    if (declaration.type == Type::boolean) return Builder::flag(true);
    if (!declaration.is_list || is_missing(text)) return element(text, declaration.type);
    return array<','>(text, [&](std::string_view part) { return element(part, declaration.type); });
  }

  template <signed char Separator, typename Make>
  Item array(std::string_view text, Make make) {
    if (text.empty() || is_missing(text)) return Builder::array(nullptr, nullptr);
    if (!has_any(text, [](Lanes bytes) { return bytes == Separator; })) {
      Item* const only = builder_.open_array(1);
      *only = make(text);
      return Builder::array(only, only + 1);
    }
    const auto count = static_cast<std::size_t>(std::ranges::count(text, Separator)) + 1;
    Item* const first = builder_.open_array(count);
    Item* next = first;
    split<Separator>(text, [&](std::string_view part) { *next++ = make(part); });
    return Builder::array(first, next);
  }

  Item element(std::string_view text, Type type) {
    if (is_missing(text)) return Builder::null();
    if (type != Type::integer && type != Type::number) return string(text, true);
    Item item{};
    return read_plain_number(text, type, item) ? item : odd_number(text, type);
  }

  [[gnu::noinline]] Item odd_number(std::string_view text, Type type) {
    if (const auto item = builder_.typed(text, type)) return *item;
    const auto odd = type == Type::number ? parse_non_finite(text) : std::nullopt;
    if (!odd) return string(text, true);
    return builder_.text(spell_non_finite(*odd));
  }

  Item string(std::string_view text, bool may_be_escaped) {
    return has_any(text, needs_care) ? odd_string(text, may_be_escaped) : builder_.clean_text(text);
  }

  [[gnu::noinline]] Item odd_string(std::string_view text, bool may_be_escaped) {
    if (!may_be_escaped || !variant_.parser().has_percent_escapes) return builder_.text(text);
    return builder_.text(decode_percent_escapes(text));
  }

  std::uint32_t index_of(const Key& key) {
    builder_.is_mended |= key.is_mended;
    auto& [known, index] =
        recent_keys_[reinterpret_cast<std::uintptr_t>(&key) * 0x9E3779B97F4A7C15ull >> 54];
    if (known != &key) {
      known = &key;
      index = builder_.key(key.name);
    }
    return index;
  }

  Variant& variant_;
  Builder& builder_;
  std::array<std::optional<std::uint32_t>, kMemberNames.size()> member_keys_;
  // This is indexed by a hash of the key's address, which is fixed.
  std::array<std::pair<const Key*, std::uint32_t>, 1 << 10> recent_keys_{};
};

}  // namespace

std::unique_ptr<Walk> walk_variant(Variant& variant, Builder& builder) {
  return std::make_unique<VariantWalk>(variant, builder);
}

}  // namespace streamapi::batch
