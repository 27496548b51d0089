#pragma once

#include <bit>
#include <cstddef>
#include <cstring>
#include <string_view>

namespace streamapi {

static_assert(std::endian::native == std::endian::little,
              "words are loaded and stored as they lie");

// Bytes that may be read, or written, past the end of any Buffer. Kernels copy whole vectors
// without asking how long a short value is.
inline constexpr std::size_t kPadding = 64;

// Growable padded bytes, for blocks going in and batches coming out. Large allocations are
// recycled, because faulting in a fresh megabyte costs more than parsing one.
class Buffer {
 public:
  Buffer() : Buffer(0) {}
  explicit Buffer(std::size_t capacity);
  Buffer(Buffer&& other) noexcept;
  Buffer& operator=(Buffer&& other) noexcept;
  ~Buffer();

  char* data() { return data_; }
  char* end() { return data_ + size_; }
  char* limit() { return data_ + capacity_; }
  std::size_t size() const { return size_; }
  std::string_view view() const { return {data_, size_}; }

  // Makes room for `count` more bytes, and returns where they go; `set_end` then keeps them.
  char* reserve(std::size_t count) {
    if (count > capacity_ - size_) grow(size_ + count);
    return end();
  }
  void set_end(const char* position) { size_ = static_cast<std::size_t>(position - data_); }
  void resize(std::size_t size) {
    if (size > capacity_) grow(size);
    size_ = size;
  }
  void append(char byte) {
    *reserve(1) = byte;
    ++size_;
  }
  void append(std::string_view text) {
    if (text.empty()) return;
    std::memcpy(reserve(text.size()), text.data(), text.size());
    size_ += text.size();
  }

 private:
  void grow(std::size_t needed);

  char* data_ = nullptr;
  std::size_t size_ = 0;
  std::size_t capacity_ = 0;
};

// Gives the system back the pooled buffers, and whatever else the allocator holds unused.
void release_unused_memory();

// Lets `release_unused_memory` reach what any thread has freed. Call it before starting threads.
void share_one_heap();

}  // namespace streamapi
