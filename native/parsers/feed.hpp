#pragma once

#include "parsers/cells.hpp"

namespace streamapi {

// key, tab, value, tab, key, ... with no quoting.
class FeedParser final : public CellParser {
 public:
  std::unique_ptr<Rows> make_rows() const override;
};

}  // namespace streamapi
