#pragma once

#include "formats/cells.hpp"

namespace streamapi {

// key, tab, value, tab, key, ... with no quoting.
class FeedFormat final : public CellFormat {
 public:
  std::unique_ptr<Rows> make_rows() const override;
};

}  // namespace streamapi
