#include "sinks/batch/builder.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <utility>

#include "encode/json.hpp"
#include "scan/scalars.hpp"
#include "scan/utf8.hpp"

namespace streamapi::batch {
namespace {

constexpr std::size_t kMostPerKey = 12;  // besides its name

// Drops the sign, the point, the exponent, and the zeros at either end.
std::string significant_digits(std::string_view number) {
  std::string digits;
  for (const char byte : number.substr(0, number.find_first_of("eE"))) {
    if (is_digit(byte) && (byte != '0' || !digits.empty())) digits += byte;
  }
  digits.erase(digits.find_last_not_of('0') + 1);
  return digits;
}

// Whether printing the double in the fewest digits gives the number back.
bool survives(std::string_view number, double nearest) {
  const std::string digits = significant_digits(number);
  if (digits.size() <= 15 && std::isnormal(nearest)) return true;
  char shortest[32];
  char* const end =
      std::to_chars(shortest, std::end(shortest), nearest, std::chars_format::scientific).ptr;
  return significant_digits({shortest, end}) == digits;
}

}  // namespace

// The result lasts until the next call.
std::string_view Builder::mend(std::string_view bytes) {
  if (is_utf8(bytes)) return bytes;
  is_mended = true;
  mended_.clear();
  while (!bytes.empty()) {
    const auto [character, size] = decode_utf8(bytes);
    mended_ += character == CodePoint::kInvalid ? "\xEF\xBF\xBD" : bytes.substr(0, size);
    bytes.remove_prefix(size);
  }
  return mended_;
}

Item Builder::text(std::string_view bytes, Kind kind) {
  return clean_text(arena_.keep(mend(bytes)), kind);
}

std::optional<Item> Builder::typed(std::string_view text, Type type) {
  if (type == Type::string) return std::nullopt;
  if (text.empty() || type == Type::null) return null();
  if (type == Type::boolean) {
    const auto truth = parse_boolean(text);
    return truth ? std::optional(flag(*truth)) : std::nullopt;
  }
  if (type == Type::nested) return clean_text(text, Kind::json);
  if (type != Type::json) return exact_number(text, type);
  scratch_.resize(0);
  if (!write_embedded_json(text, scratch_)) return std::nullopt;
  return this->text(scratch_.view(), Kind::json);
}

std::optional<Item> Builder::exact_number(std::string_view text, Type type) {
  scratch_.resize(0);
  if (!write_number(text, type == Type::integer, scratch_)) return std::nullopt;
  const std::string_view json = scratch_.view();
  if (json.find_first_of(".eE") != json.npos) {
    if (const double nearest = *parse_number(json); survives(json, nearest)) return number(nearest);
  } else if (std::int64_t whole;
             std::from_chars(json.data(), json.data() + json.size(), whole).ec == std::errc{}) {
    constexpr std::int64_t kExactInDouble = std::int64_t{1} << 53;
    const bool is_exact = whole >= -kExactInDouble && whole <= kExactInDouble;
    return type == Type::number && is_exact ? number(static_cast<double>(whole)) : integer(whole);
  }
  return this->text(json, Kind::digits);
}

std::uint32_t Builder::key(std::string_view name) {
  const auto [entry, is_new] =
      key_indexes_.try_emplace(std::string(mend(name)), static_cast<std::uint32_t>(keys_.size()));
  if (is_new) most_key_bytes += keys_.emplace_back(entry->first).size() + kMostPerKey;
  return entry->second;
}

void Builder::clear_keys() {
  keys_.clear();
  key_indexes_.clear();
  most_key_bytes = 0;
}

}  // namespace streamapi::batch
