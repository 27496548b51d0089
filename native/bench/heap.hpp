#pragma once

#include <malloc.h>

namespace streamapi::bench {

// Bytes that the process holds from glibc's malloc, overhead included. Sanitizers replace malloc,
// so under them this is zero.
inline double heap_bytes() {
  const auto heap = mallinfo2();
  return static_cast<double>(heap.uordblks + heap.hblkhd);
}

}  // namespace streamapi::bench
