// What feeds and tables share: a delimiter parts a line's cells.
#pragma once

#include "parsers/cells.hpp"
#include "scan/separators.hpp"

namespace streamapi {

// One line as the scan found it, without its leading marks, carriage return and newline.
struct SplitLine {
  const char* base;  // what the offsets count from
  std::uint32_t begin;
  std::uint32_t end;
  std::span<const std::uint32_t> bounds;  // as in ShapedCells

  std::size_t cell_count() const { return bounds.size() - 1; }
  // The offset of a cell's first byte.
  std::uint32_t start_of(std::size_t cell) const { return (bounds[cell] + 1) & ~kSpecial; }
};

inline bool is_comment(std::string_view line, std::span<const std::string> comments) {
  for (const std::string& start : comments) {
    if (line.starts_with(start)) return true;
  }
  return false;
}

class DelimitedRows : public CellRows {
 public:
  DelimitedRows(const CellParser& parser, Delimiting delimiting,
                std::span<const std::string> comments = {})
      : CellRows(parser), delimiting_(delimiting), comments_(comments) {}

  void parse(std::string_view block, std::size_t begin, std::size_t end) final;

 protected:
  // Keeps the line's cells, or returns its fault.
  virtual const char* split(const SplitLine& line) = 0;

  void keep_shaped(const SplitLine& line, const Shape& shape) {
    needs_bounds_ = CellRows::keep_shaped(line.bounds.data(), shape);
  }

  const char* doubt_ = nullptr;  // `split` may set it, for Line::doubt

 private:
  const Delimiting delimiting_;
  const std::span<const std::string> comments_;
  bool needs_bounds_ = false;
};

}  // namespace streamapi
