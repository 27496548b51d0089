// Rows that come as an Arrow record batch, as Parquet's do.
//
// The rest of the core and the engine count in the bytes of lines. So each row stands for a line
// of kRowBytes, and a block of rows lies in `filler`, whose text means nothing. The values are in
// the block's Parser, of which each batch has its own.
#pragma once

#include "parsers/cells.hpp"
#include "parsers/columnar/array.hpp"

namespace streamapi::columnar {

inline constexpr std::size_t kRowBytes = 256;  // Cursors depend on it.
inline constexpr std::size_t kMostRows = 16384;

// Gives the one shared buffer of kMostRows such lines.
std::shared_ptr<Buffer> filler();

class ColumnarParser final : public CellParser {
 public:
  // Takes over `batch`, a struct of at most kMostRows rows. Throws as Array does.
  ColumnarParser(const ArrowSchema& schema, ArrowArray& batch);
  std::unique_ptr<Rows> make_rows() const override;

  // Leaves out each row whose value in a column is not spelt as one of these. Returns how many
  // remain.
  std::size_t keep_only(std::size_t column, const StringSet& texts);
  bool is_kept(std::size_t row) const { return kept_.empty() || kept_[row]; }

  const std::vector<Array>& columns() const { return root_.children; }
  std::string_view padded_name(std::size_t column) const { return names_[column].view(); }

 private:
  struct Owned : ArrowArray {
    explicit Owned(ArrowArray& from) : ArrowArray(from) { from.release = nullptr; }
    Owned(const Owned&) = delete;
    ~Owned() { release(this); }
  };

  Owned batch_;
  Array root_;
  std::vector<PaddedName> names_;
  std::vector<bool> kept_;
};

}  // namespace streamapi::columnar
