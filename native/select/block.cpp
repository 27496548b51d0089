#include "select/block.hpp"

#include <stdexcept>

namespace streamapi {

Block::Block(std::shared_ptr<Buffer> buffer, std::size_t first, std::size_t last,
             std::shared_ptr<Parser> layout, Locator addresses)
    : begin(first),
      end(last),
      parser(std::move(layout)),
      locator(std::move(addresses)),
      buffer_(std::move(buffer)) {
  if (!buffer_ || !parser || begin > end || end > buffer_->size() || end >= std::size_t{1} << 31) {
    throw std::invalid_argument("a block lies inside its buffer, and under 2 GiB");
  }
  if (begin != end && text().back() != '\n') {
    throw std::invalid_argument("a block ends in a newline");
  }
  if (locator.segments.empty() || locator.segments.front().first != 0) {
    throw std::invalid_argument("a block's first segment starts at offset 0");
  }
}

Block Block::slice(std::size_t first, std::size_t last) const {
  if (first < begin || last > end) throw std::invalid_argument("a slice lies inside its block");
  return Block(buffer_, first, last, parser, locator);
}

void Block::parse_once() {
  shared_rows_ = parser->make_rows();
  shared_rows_->parse(text(), begin, end);
}

}  // namespace streamapi
