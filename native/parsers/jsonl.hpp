#pragma once

#include "parsers/cells.hpp"

namespace streamapi {

// One JSON object a line. Its members are the row's cells.
class JsonlParser final : public CellParser {
 public:
  JsonlParser() { has_paths = true; }
  std::unique_ptr<Rows> make_rows() const override;
};

}  // namespace streamapi
