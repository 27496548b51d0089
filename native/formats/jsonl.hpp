#pragma once

#include "formats/cells.hpp"

namespace streamapi {

// One JSON object a line. Its members are the row's cells.
class JsonlFormat final : public CellFormat {
 public:
  JsonlFormat() { has_paths = true; }
  std::unique_ptr<Rows> make_rows() const override;
};

}  // namespace streamapi
