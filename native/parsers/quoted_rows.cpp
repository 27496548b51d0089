#include "parsers/quoted_rows.hpp"

#include <algorithm>
#include <stdexcept>

#include "parsers/delimited.hpp"
#include "scan/names.hpp"

namespace streamapi {
namespace {

constexpr char kEscape = '\x1B';
constexpr std::string_view kLetters = "tnr0bfv";
constexpr std::string_view kControls{"\t\n\r\0\b\f\v", kLetters.size()};

// The last byte is a newline, so any byte that is not one has another after it.
// Escapes and alignment are compiled apart, so that they cost plain CSV nothing.
template <bool kIsUnusual>
class Packer {
 public:
  Packer(std::string_view lines, const Quoting& rules, char* out)
      : at_(lines.data()), end_(at_ + lines.size()), out_(out), quoting_(rules) {}

  const char* at() const { return at_; }
  char* out() const { return out_; }

  // Returns false for a row in doubt, after which the packer is spent.
  bool pack_row() {
    const char* const start = at_;
    if (size_of_line_marks({at_, end_}) != 0) return false;
    has_line_break_ = false;
    std::size_t cells = 1;
    if (is_comment({at_, end_}, quoting_.comments)) at_ = std::find(at_, end_, '\n');
    if (quoting_.is_aligned) skip_spaces();
    for (;; ++cells, *out_++ = '\t') {
      const bool is_quoted = *at_ == '"' && quoting_.has_quotes;
      if (!(is_quoted ? copy_quoted_cell() : copy_bare_cell())) return false;
      if (!skip_delimiter()) break;
    }
    if (*at_ == '\r') ++at_;
    if (*at_++ != '\n') return false;
    *out_++ = '\n';
    if (!has_line_break_) return true;
    const bool is_countable = !quoting_.is_aligned && !quoting_.is_ragged;
    return is_countable && cells == quoting_.width && is_surely_one_row({start, at_});
  }

 private:
  static bool is_space(char byte) { return byte == ' ' || byte == '\t'; }
  static bool ends_line(char byte) { return byte == '\n' || byte == '\r'; }

  bool is_delimiter(char byte) const {
    return byte == quoting_.delimiter || (kIsUnusual && quoting_.is_aligned && is_space(byte));
  }
  bool is_escape(char byte) const { return kIsUnusual && byte != '\0' && byte == quoting_.escape; }

  void skip_spaces() {
    while (is_space(*at_)) ++at_;
  }

  // Returns whether another cell follows.
  bool skip_delimiter() {
    if (!is_delimiter(*at_)) return false;
    ++at_;
    if (!kIsUnusual || !quoting_.is_aligned) return true;
    skip_spaces();
    return !ends_line(*at_);
  }

  void copy(char byte) {
    if (byte <= kEscape && (byte == '\t' || byte == '\n' || byte == '\r' || byte == kEscape)) {
      has_line_break_ |= byte == '\n';
      *out_++ = kEscape;
      byte ^= 0x40;
    }
    *out_++ = byte;
  }

  // Returns false at an escaped line end, which is rare enough to leave.
  bool copy_escape() {
    const char escape = *at_, byte = at_[1];
    if (ends_line(byte)) return false;
    at_ += 2;
    const auto letter = quoting_.delimiter == '\t' ? kLetters.find(byte) : kLetters.npos;
    if (letter != kLetters.npos) {
      const bool had_line_break = has_line_break_;
      copy(kControls[letter]);
      has_line_break_ = had_line_break;
      return true;
    }
    if (byte != '"' && byte != escape && !is_delimiter(byte)) copy(escape);
    copy(byte);
    return true;
  }

  bool copy_bare_cell() {
    while (!is_delimiter(*at_) && !ends_line(*at_)) {
      if (!is_escape(*at_) || !quoting_.escapes_bare_cells) {
        copy(*at_++);
      } else if (!copy_escape()) {
        return false;
      }
    }
    return true;
  }

  bool copy_quoted_cell() {
    for (++at_; at_ != end_;) {
      if (is_escape(*at_)) {
        if (!copy_escape()) return false;
      } else if (*at_ == '"' && *++at_ != '"') {
        return true;
      } else {
        copy(*at_++);
      }
    }
    return false;
  }

  // Where its first and last lines are both whole rows, two stray quotes may have paired up.
  bool is_surely_one_row(std::string_view row) const {
    const auto is_part = [&](std::string_view line) {
      const auto delimiters = std::ranges::count(line, quoting_.delimiter);
      return static_cast<std::size_t>(delimiters) + 1 < quoting_.width;
    };
    return row.size() <= quoting_.line_bytes &&
           (is_part(row.substr(0, row.find('\n'))) ||
            is_part(row.substr(row.rfind('\n', row.size() - 2))));
  }

  const char* at_;
  const char* const end_;
  char* out_;
  const Quoting quoting_;
  bool has_line_break_ = false;
};

template <bool kIsUnusual>
PackedRows pack(std::string_view lines, std::uint64_t address, const Quoting& quoting) {
  PackedRows packed;
  char* const first = packed.lines.reserve(2 * lines.size());
  Packer<kIsUnusual> packer(lines, quoting, first);
  while (packed.consumed < lines.size() && packer.pack_row()) {
    const auto line_end = static_cast<std::size_t>(packer.out() - first) - 1;
    if (line_end > packed.lines.size()) {
      packed.segments.emplace_back(packed.lines.size(), address + packed.consumed);
    }
    packed.consumed = static_cast<std::size_t>(packer.at() - lines.data());
    packed.segments.emplace_back(line_end, address + packed.consumed - 1);
    packed.lines.set_end(packer.out());
  }
  return packed;
}

}  // namespace

PackedRows pack_rows(std::string_view lines, std::uint64_t address, const Quoting& quoting) {
  if (!lines.ends_with('\n') || quoting.delimiter == '\n' || quoting.escape == '\n') {
    throw std::invalid_argument("rows end in a newline, which has no other use");
  }
  const bool is_unusual = quoting.is_aligned || quoting.escape != '\0';
  return is_unusual ? pack<true>(lines, address, quoting) : pack<false>(lines, address, quoting);
}

bool has_quoting(std::string_view lines, const Quoting& quoting) {
  if (quoting.escape != '\0' && lines.find(quoting.escape) != lines.npos) return true;
  if (!quoting.has_quotes) return false;
  for (auto at = lines.find('"'); at != lines.npos; at = lines.find('"', at + 1)) {
    if (at == 0 || quoting.is_aligned) return true;
    const char before = lines[at - 1];
    if (before == quoting.delimiter || before == '\n' || before == '\0') return true;
    if (lines.substr(0, at).ends_with("\xEF\xBB\xBF")) return true;
  }
  return false;
}

}  // namespace streamapi
