// Validates a `json` value while copying it. Unchecked, it could close the record around it and
// forge another.
#include <charconv>

#include "encode/json.hpp"
#include "scan/utf8.hpp"

namespace streamapi {
namespace {

// This depth is well under what clients' parsers accept.
constexpr int kDeepest = 128;

class Copier {
 public:
  Copier(std::string_view text, Buffer& out) : text_(text), out_(out) {}

  bool document() {
    if (!value(0)) return false;
    skip_space();
    return text_.empty();
  }

 private:
  void skip_space() {
    text_.remove_prefix(std::min(text_.find_first_not_of(" \t\r\n"), text_.size()));
  }

  void copy(std::size_t size) {
    out_.append(text_.substr(0, size));
    text_.remove_prefix(size);
  }

  bool token(std::string_view wanted) {
    skip_space();
    if (!text_.starts_with(wanted)) return false;
    copy(wanted.size());
    return true;
  }

  bool value(int depth) {
    if (depth > kDeepest) return false;
    if (token("[")) {
      if (token("]")) return true;
      do {
        if (!value(depth + 1)) return false;
      } while (token(","));
      return token("]");
    }
    if (token("{")) {
      if (token("}")) return true;
      do {
        if (!(token("\"") && rest_of_string() && token(":") && value(depth + 1))) return false;
      } while (token(","));
      return token("}");
    }
    if (token("\"")) return rest_of_string();
    return token("true") || token("false") || token("null") || number();
  }

  // A number is JSON when writing it mends nothing.
  bool number() {
    const std::string_view digits = text_.substr(0, text_.find_first_not_of("+-.0123456789eE"));
    const std::size_t start = out_.size();
    text_.remove_prefix(digits.size());
    return write_number(digits, false, out_) && out_.view().substr(start) == digits;
  }

  bool rest_of_string() {
    while (!text_.empty()) {
      const auto [character, size] = decode_utf8(text_);
      if (character == CodePoint::kInvalid || character < 0x20) return false;
      if (character == '\\') {
        if (!escape()) return false;
      } else if (character == 0x85 || character == 0x2028 || character == 0x2029) {
        out_.append(character == 0x85 ? "\\u0085" : character == 0x2028 ? "\\u2028" : "\\u2029");
        text_.remove_prefix(size);
      } else {
        copy(size);
        if (character == '"') return true;
      }
    }
    return false;
  }

  bool escape() {
    if (text_.size() > 1 && std::string_view("\"\\/bfnrt").find(text_[1]) != text_.npos) {
      copy(2);
      return true;
    }
    unsigned unit = 0;
    if (!code_unit(unit) || (unit & 0xFC00) == 0xDC00) return false;
    return (unit & 0xFC00) != 0xD800 || (code_unit(unit) && (unit & 0xFC00) == 0xDC00);
  }

  bool code_unit(unsigned& unit) {
    if (text_.size() < 6 || !text_.starts_with("\\u") ||
        std::from_chars(text_.data() + 2, text_.data() + 6, unit, 16).ptr != text_.data() + 6) {
      return false;
    }
    copy(6);
    return true;
  }

  std::string_view text_;
  Buffer& out_;
};

}  // namespace

bool write_embedded_json(std::string_view text, Buffer& out) {
  const std::size_t start = out.size();
  if (Copier(text, out).document()) return true;
  out.resize(start);
  return false;
}

}  // namespace streamapi
