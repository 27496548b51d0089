// The first pass over text: where its fields and lines end, and which bytes JSON cannot copy.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace streamapi {

class Separators {
 public:
  // Indexes `text`, which lies in a Buffer, replacing the previous index.
  void scan(std::string_view text, char delimiter);

  // Offsets of every delimiter and newline.
  std::unique_ptr<std::uint32_t[]> offsets;
  // For each line, the index in `offsets` of its newline.
  std::unique_ptr<std::uint32_t[]> line_ends;
  // Offsets where a run of quotes, backslashes, controls or non-ASCII bytes starts; then a
  // sentinel above any offset.
  std::unique_ptr<std::uint32_t[]> specials;
  std::size_t line_count = 0;
  std::size_t capacity = 0;
};

// The kernels that this processor can run, fastest last. The fastest is the default.
std::vector<std::string> available_kernels();
std::string current_kernel();
void use_kernel(std::string_view name);

}  // namespace streamapi
