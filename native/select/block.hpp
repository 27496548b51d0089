#pragma once

#include <memory>

#include "encode/cursor.hpp"
#include "parsers/parser.hpp"

namespace streamapi {

// Whole lines from one file. Immutable once handed to streams.
class Block {
 public:
  Block(std::shared_ptr<Buffer> buffer, std::size_t first, std::size_t last,
        std::shared_ptr<Parser> layout, Locator addresses);

  // Gives a block of some of its lines, which shares its text.
  Block slice(std::size_t first, std::size_t last) const;

  std::string_view text() const { return buffer_->view().substr(0, end); }

  // Parses it all now, for followers to share.
  void parse_once();
  const Rows* shared_rows() const { return shared_rows_.get(); }

  const std::size_t begin;
  const std::size_t end;
  const std::shared_ptr<Parser> parser;
  const Locator locator;

 private:
  std::shared_ptr<Buffer> buffer_;
  std::unique_ptr<Rows> shared_rows_;
};

}  // namespace streamapi
