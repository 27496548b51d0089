// One INFO or FORMAT value: how its text splits, what is missing, and how it looks in JSON.
#pragma once

#include <optional>
#include <string>

#include "encode/json.hpp"
#include "parsers/vcf/parser.hpp"
#include "scan/lanes.hpp"

namespace streamapi::vcf {

// A missing value, with the padding of one that lies in a block.
inline constexpr char kPaddedDot[1 + kPadding] = ".";
inline constexpr std::string_view kMissing{kPaddedDot, 1};

inline bool is_missing(std::string_view text) { return text.size() == 1 && text[0] == '.'; }

// Bytes that cannot be copied into a JSON string as they are.
inline Lanes needs_care(Lanes bytes) {
  return (bytes < ' ') | (bytes == '"') | (bytes == '\\') | (bytes == '%');
}

// Says whether all `count` sample columns have three bytes, none of which `is_unfit`. Nearly all of
// a big cohort's are such as 0|0 and ./., and can then be taken in bulk. A tab must be unfit: the
// text has count - 1 of them, so if no other byte is one, each fourth is.
bool are_triples(std::string_view columns, std::size_t count, auto is_unfit) {
  constexpr Lanes kInTriple = {-1, -1, -1, 0, -1, -1, -1, 0, -1, -1, -1, 0, -1, -1, -1, 0};
  return columns.size() + 1 == 4 * count &&
         !has_any(columns, [&](Lanes bytes) { return is_unfit(bytes) & kInTriple; });
}

// Says whether each column is a triple that holds one value, which needs no escaping or decoding.
inline bool are_plain_triples(std::string_view columns, std::size_t count) {
  return are_triples(columns, count,
                     [](Lanes bytes) { return needs_care(bytes) | (bytes == ':'); });
}

// These stand for any allele that the line does not list.
inline bool is_placeholder(std::string_view allele) {
  return allele == "<*>" || allele == "<NON_REF>";
}

// Takes up to 18 digits, so that two results can be added.
std::optional<std::int64_t> parse_integer(std::string_view text);

// Decodes only the eight that the specification lists: "50%25" is "50%", and "%41" stays.
std::string decode_percent_escapes(std::string_view text);

// Visits the elements of ID, ALT or FILTER, of which a dot has none.
template <signed char Separator, typename Visit>
void for_each_name(std::string_view column, Visit visit) {
  if (!column.empty() && !is_missing(column)) split<Separator>(column, visit);
}

// Writes texts that lie in a block as JSON.
class JsonValues {
 public:
  JsonValues(Buffer& out, bool has_percent_escapes, bool& mended)
      : out_(out), has_percent_escapes_(has_percent_escapes), mended_(mended) {}

  // A scalar, a list or null, as the declaration says.
  void value(std::string_view text, Declaration declaration) {
    if (!is_plain_number(text, declaration.type)) return any_value(text, declaration);
    out_.set_end(copy_number(text, declaration.is_list, out_.reserve(kLanes + 2)));
  }

  // One scalar, or one element of a list.
  void element(std::string_view text, Type type);

  void string(std::string_view text, bool may_be_escaped = false) {
    if (text.size() > kLanes ||
        (to_bits(needs_care(load(text.data()))) & bits_below(text.size()))) {
      return any_string(text, may_be_escaped);
    }
    char* const at = out_.reserve(kLanes + 2);
    at[0] = '"';
    std::memcpy(at + 1, text.data(), kLanes);
    at[text.size() + 1] = '"';
    out_.set_end(at + text.size() + 2);
  }

  // Whether it is short, unsigned, and already as JSON spells a number of this type. The tests
  // are joined without branches, as real columns mix "0" and "0.25" unpredictably.
  static bool is_plain_number(std::string_view text, Type type) {
    if ((type != Type::integer && type != Type::number) || text.size() - 1 >= kLanes) return false;
    const Lanes bytes = load(text.data());
    const unsigned inside = bits_below(text.size());
    const unsigned digits = to_bits((bytes >= '0') & (bytes <= '9')) & inside;
    const unsigned inner = type == Type::number ? inside >> 1 & ~1u : 0;
    const unsigned points = to_bits(bytes == '.') & inner;
    const bool has_leading_zero = (text[0] == '0') & (digits >> 1 & 1);
    return ((digits | points) == inside) & ((points & (points - 1)) == 0) & !has_leading_zero;
  }

  // Writes a plain number, touching at most kLanes + 2 bytes, and returns where it ends.
  static char* copy_number(std::string_view text, bool is_list, char* at) {
    *at = '[';
    at += is_list;
    std::memcpy(at, text.data(), kLanes);
    at += text.size();
    *at = ']';
    return at + is_list;
  }

 private:
  static unsigned bits_below(std::size_t count) { return (1u << count) - 1; }

  void any_value(std::string_view text, Declaration declaration);
  void any_string(std::string_view text, bool may_be_escaped);

  Buffer& out_;
  const bool has_percent_escapes_;
  bool& mended_;
};

}  // namespace streamapi::vcf
