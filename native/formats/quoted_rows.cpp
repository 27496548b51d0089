#include "formats/quoted_rows.hpp"

#include <algorithm>
#include <stdexcept>

#include "scan/names.hpp"

namespace streamapi {
namespace {

constexpr char kEscape = '\x1B';

// The last byte is a newline, so any byte that is not one has another after it.
class Packer {
 public:
  Packer(std::string_view lines, const Quoting& rules, char* out)
      : at_(lines.data()), end_(at_ + lines.size()), out_(out), quoting_(rules) {}

  const char* at() const { return at_; }
  char* out() const { return out_; }

  // False for a row in doubt, after which the packer is spent.
  bool pack_row() {
    const char* const start = at_;
    if (size_of_line_marks({at_, end_}) != 0) return false;
    has_line_break_ = false;
    std::size_t cells = 1;
    for (;; ++cells, ++at_, *out_++ = '\t') {
      if (*at_ != '"') {
        copy_bare_cell();
      } else if (!copy_quoted_cell()) {
        return false;
      }
      if (*at_ != quoting_.delimiter) break;
    }
    if (*at_ == '\r') ++at_;
    if (*at_++ != '\n') return false;
    *out_++ = '\n';
    return !has_line_break_ || (cells == quoting_.width && is_surely_one_row({start, at_}));
  }

 private:
  void copy(char byte) {
    if (byte <= kEscape && (byte == '\t' || byte == '\n' || byte == '\r' || byte == kEscape)) {
      has_line_break_ |= byte == '\n';
      *out_++ = kEscape;
      byte ^= 0x40;
    }
    *out_++ = byte;
  }

  void copy_bare_cell() {
    while (*at_ != quoting_.delimiter && *at_ != '\n' && *at_ != '\r') copy(*at_++);
  }

  bool copy_quoted_cell() {
    for (++at_; at_ != end_; copy(*at_++)) {
      if (*at_ == '"' && *++at_ != '"') return true;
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

}  // namespace

PackedRows pack_rows(std::string_view lines, std::uint64_t address, const Quoting& quoting) {
  if (!lines.ends_with('\n') || quoting.delimiter == '\n') {
    throw std::invalid_argument("rows end in a newline, which is not their delimiter");
  }
  PackedRows packed;
  char* const first = packed.lines.reserve(2 * lines.size());
  Packer packer(lines, quoting, first);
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

}  // namespace streamapi
