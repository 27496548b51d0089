#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "scan/buffer.hpp"

namespace streamapi {

// Padded memory for a record or a few. What it has handed out stays where it is until `clear`.
class Arena {
 public:
  template <typename T>
  T* take(std::size_t count) {
    const std::size_t size = (count * sizeof(T) + 7) & ~std::size_t{7};
    if (size > static_cast<std::size_t>(current_.limit() - current_.end())) add_buffer(size);
    char* const start = current_.end();
    current_.set_end(start + size);
    return reinterpret_cast<T*>(start);
  }
  std::string_view keep(std::string_view text) {
    char* const copy = take<char>(text.size());
    std::ranges::copy(text, copy);
    return {copy, text.size()};
  }
  void clear() {
    full_.clear();
    current_.resize(0);
  }

 private:
  [[gnu::noinline]] void add_buffer(std::size_t size) {
    const auto capacity = static_cast<std::size_t>(current_.limit() - current_.data());
    full_.push_back(std::exchange(current_, Buffer(std::max(2 * capacity, size + 1024))));
  }

  Buffer current_;
  std::vector<Buffer> full_;
};

}  // namespace streamapi
