// Searches that look at 16 bytes at once. Every text here lies in a Buffer, whose padding lets
// them read past its end.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <string_view>

#if defined(__SSE2__)
#include <emmintrin.h>
#endif

namespace streamapi {

inline constexpr std::size_t kLanes = 16;
// Comparing these gives -1 in each lane that passes. Non-ASCII bytes are negative.
using Lanes = signed char __attribute__((vector_size(kLanes)));

inline Lanes load(const char* bytes) {
  Lanes lanes;
  std::memcpy(&lanes, bytes, kLanes);
  return lanes;
}

// A bit for each lane that passed.
inline unsigned to_bits(Lanes passed) {
#if defined(__SSE2__)
  return static_cast<unsigned>(_mm_movemask_epi8(std::bit_cast<__m128i>(passed)));
#else
  unsigned bits = 0;
  for (unsigned lane = 0; lane < kLanes; ++lane) bits |= (passed[lane] & 1u) << lane;
  return bits;
#endif
}

// The first byte in [at, end) that passes `test`, or `end`.
template <typename Test>
const char* find_where(const char* at, const char* end, Test test) {
  for (; at < end; at += kLanes) {
    if (const unsigned bits = to_bits(test(load(at)))) {
      return std::min(at + std::countr_zero(bits), end);
    }
  }
  return end;
}

template <typename Test>
bool has_any(std::string_view text, Test test) {
  const char* const end = text.data() + text.size();
  return find_where(text.data(), end, test) != end;
}

template <signed char... Wanted>
const char* find(const char* at, const char* end) {
  return find_where(at, end, [](Lanes bytes) { return ((bytes == Wanted) | ...); });
}

// Calls `visit` with each part of `text`, of which there is at least one.
template <signed char Separator, typename Visit>
void split(std::string_view text, Visit visit) {
  const char* const end = text.data() + text.size();
  for (const char* at = text.data();;) {
    const char* const stop = find<Separator>(at, end);
    visit(std::string_view(at, stop));
    if (stop == end) return;
    at = stop + 1;
  }
}

inline std::size_t count_tabs(std::string_view text) {
  constexpr std::size_t kStep = 4 * kLanes;
  constexpr std::size_t kStepsBeforeOverflow = 31;
  const char* at = text.data();
  std::size_t count = 0;
  for (std::size_t left = text.size() / kStep; left != 0;) {
    const std::size_t steps = std::min(left, kStepsBeforeOverflow);
    Lanes sums{};
    for (const char* const stop = at + steps * kStep; at != stop; at += kStep) {
      sums -= ((load(at) == '\t') + (load(at + kLanes) == '\t')) +
              ((load(at + 2 * kLanes) == '\t') + (load(at + 3 * kLanes) == '\t'));
    }
    for (unsigned lane = 0; lane < kLanes; ++lane) count += static_cast<std::size_t>(sums[lane]);
    left -= steps;
  }
  return count + static_cast<std::size_t>(std::count(at, text.data() + text.size(), '\t'));
}

// Just past the next `count` tabs, which are there.
inline const char* skip_tabs(const char* at, const char* end, std::size_t count) {
  // Fewer than `count` bytes cannot hold them all, so such a stretch only needs counting.
  while (count > 4 * kLanes) {
    const std::size_t size = (count - 1) / (4 * kLanes) * (4 * kLanes);
    count -= count_tabs({at, size});
    at += size;
  }
  for (; count != 0; --count) at = find<'\t'>(at, end) + 1;
  return at;
}

}  // namespace streamapi
