#include "scan/buffer.hpp"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <mutex>
#include <new>
#include <utility>
#include <vector>

#if defined(__GLIBC__)
#include <malloc.h>
#include <sys/mman.h>
#endif

namespace streamapi {
namespace {

constexpr std::size_t kSmallestRecycled = 64 << 10;
constexpr std::size_t kLargestRecycled = 8 << 20;
constexpr std::size_t kHugePage = 2 << 20;
constexpr std::size_t kMostPooledBytes = 24 << 20;

class BufferPool {
 public:
  char* take(std::size_t capacity) {
    const std::lock_guard lock(mutex_);
    // The newest is the likeliest to be in cache.
    const auto found = std::find_if(idle_.rbegin(), idle_.rend(), [&](const Allocation& idle) {
      return idle.capacity == capacity;
    });
    if (found == idle_.rend()) return nullptr;
    char* data = found->data;
    idle_.erase(std::next(found).base());
    bytes_ -= capacity;
    return data;
  }

  void give(char* data, std::size_t capacity) {
    const std::lock_guard lock(mutex_);
    idle_.push_back({data, capacity});
    bytes_ += capacity;
    while (bytes_ > kMostPooledBytes) {
      bytes_ -= idle_.front().capacity;
      std::free(idle_.front().data);
      idle_.erase(idle_.begin());
    }
  }

  void clear() {
    const std::lock_guard lock(mutex_);
    for (const Allocation& idle : idle_) std::free(idle.data);
    idle_.clear();
    bytes_ = 0;
  }

 private:
  struct Allocation {
    char* data;
    std::size_t capacity;
  };
  std::mutex mutex_;
  std::vector<Allocation> idle_;
  std::size_t bytes_ = 0;
};

// Never destroyed: worker threads may still hold buffers while the process exits.
BufferPool& pool() {
  static auto* const instance = new BufferPool;
  return *instance;
}

bool is_recycled(std::size_t capacity) {
  return capacity >= kSmallestRecycled && capacity <= kLargestRecycled;
}

// Huge pages spare a pass over megabytes its TLB misses, which are dear in a virtual machine.
char* allocate(std::size_t capacity) {
  const bool is_huge = capacity >= kHugePage && is_recycled(capacity);
  void* data = nullptr;
  if (posix_memalign(&data, is_huge ? kHugePage : alignof(std::max_align_t), capacity + kPadding)) {
    throw std::bad_alloc();
  }
#if defined(__GLIBC__)
  if (is_huge) madvise(data, capacity, MADV_HUGEPAGE);
#endif
  return static_cast<char*>(data);
}

}  // namespace

void release_unused_memory() {
  pool().clear();
#if defined(__GLIBC__)
  malloc_trim(0);
#endif
}

// glibc makes up to eight arenas for each core, and malloc_trim leaves the top of all but the
// first, megabytes apiece. One lock is enough, since the core allocates by block and not by record.
void share_one_heap() {
#if defined(__GLIBC__)
  mallopt(M_ARENA_MAX, 1);
#endif
}

Buffer::Buffer(std::size_t capacity) : capacity_(capacity) {
  if (is_recycled(capacity_)) {
    capacity_ = std::bit_ceil(capacity_);
    data_ = pool().take(capacity_);
  }
  if (data_ == nullptr) data_ = allocate(capacity_);
}

Buffer::Buffer(Buffer&& other) noexcept { *this = std::move(other); }

Buffer& Buffer::operator=(Buffer&& other) noexcept {
  std::swap(data_, other.data_);
  std::swap(size_, other.size_);
  std::swap(capacity_, other.capacity_);
  return *this;
}

Buffer::~Buffer() {
  if (is_recycled(capacity_)) {
    pool().give(data_, capacity_);
  } else {
    std::free(data_);
  }
}

void Buffer::grow(std::size_t needed) {
  Buffer larger(std::max({needed, 2 * capacity_, std::size_t{256}}));
  larger.append(view());
  *this = std::move(larger);
}

}  // namespace streamapi
