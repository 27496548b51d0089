// The sealed cursors of one block's lines. The core has no cipher: it asks for many at a time.
#pragma once

#include <functional>
#include <span>

#include "select/block.hpp"

namespace streamapi {

// Only one thread at a time may use it.
class SealedCursors {
 public:
  static constexpr std::size_t kSealedBytes = 16;

  // A cursor is `head`, then its address's kSealedBytes in base64url. See sources/seal.py.
  struct Sealed {
    std::string head;
    std::string addresses;
  };
  using Seal = std::function<Sealed(const std::string& prefix, std::span<const std::uint64_t>)>;

  SealedCursors(const Block& block, Seal seal) : block_(block), seal_(std::move(seal)) {}

  void write(std::size_t line_end, Buffer& out);

 private:
  void seal_from(std::size_t line_end);

  const Block& block_;
  const Seal seal_;
  std::vector<std::size_t> line_ends_;
  Sealed sealed_;
  std::size_t next_ = 0;  // where the last search ended
};

}  // namespace streamapi
