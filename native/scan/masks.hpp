// What a vector kernel provides: one bit for each of 64 bytes, and two operations on such bits.
//
// Callers are marked STREAMAPI_VECTORS, and run only where `uses_vectors()`.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <string_view>
#include <utility>

#if defined(__x86_64__)
#include <immintrin.h>
#define STREAMAPI_VECTORS [[gnu::target("avx2,bmi,bmi2,popcnt,pclmul")]]
#elif defined(__aarch64__)
#include <arm_neon.h>
#define STREAMAPI_VECTORS
#else
#error "streamapi builds for x86-64 and AArch64"
#endif

namespace streamapi {

struct Masks {
  std::uint64_t separators;  // delimiters and newlines
  std::uint64_t events;      // newlines, and the other bytes that JSON cannot just copy
};

// Bytes that must stand at these offsets from a place.
using Probes = std::array<std::pair<std::size_t, char>, 3>;

#if defined(__x86_64__)

class Vectors {
 public:
  static constexpr std::string_view kName = "avx2";
  static constexpr std::uint32_t kStep = 32;

  static bool is_supported() {
    __builtin_cpu_init();
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2") &&
           __builtin_cpu_supports("pclmul");
  }

  STREAMAPI_VECTORS static std::uint64_t find(const char* bytes, char wanted) {
    return to_mask(equal(load(bytes), wanted), equal(load(bytes + 32), wanted));
  }

  STREAMAPI_VECTORS static std::uint64_t find_all(const char* bytes, const Probes& probes) {
    __m256i low = _mm256_set1_epi8(-1), high = low;
    for (const auto& [offset, wanted] : probes) {
      low &= equal(load(bytes + offset), wanted);
      high &= equal(load(bytes + offset + 32), wanted);
    }
    return to_mask(low, high);
  }

  STREAMAPI_VECTORS static Masks classify(const char* bytes, char delimiter) {
    const __m256i low = load(bytes), high = load(bytes + 32);
    return {to_mask(separators(low, delimiter), separators(high, delimiter)),
            to_mask(events(low, delimiter), events(high, delimiter))};
  }

  // Counts how many of kStep bytes come before the first that JSON cannot just copy.
  STREAMAPI_VECTORS static std::uint32_t plain_size(const char* bytes) {
    return _tzcnt_u32(static_cast<std::uint32_t>(_mm256_movemask_epi8(unusual(load(bytes)))));
  }

  // Counts how many of kStep bytes come before the first difference.
  STREAMAPI_VECTORS static std::uint32_t common_size(const char* one, const char* other) {
    const __m256i same = _mm256_cmpeq_epi8(load(one), load(other));
    return _tzcnt_u32(~static_cast<std::uint32_t>(_mm256_movemask_epi8(same)));
  }

  STREAMAPI_VECTORS static std::uint64_t running_xor(std::uint64_t bits) {
    const __m128i product =
        _mm_clmulepi64_si128(_mm_cvtsi64_si128(static_cast<long long>(bits)), _mm_set1_epi8(-1), 0);
    return static_cast<std::uint64_t>(_mm_cvtsi128_si64(product));
  }

  // GCC would give std::countr_zero a branch for zero.
  STREAMAPI_VECTORS static std::uint32_t lowest_bit(std::uint64_t bits) {
    return static_cast<std::uint32_t>(_tzcnt_u64(bits));
  }

 private:
  STREAMAPI_VECTORS static __m256i load(const char* bytes) {
    return _mm256_loadu_si256(reinterpret_cast<const __m256i*>(bytes));
  }

  STREAMAPI_VECTORS static std::uint64_t to_mask(__m256i low, __m256i high) {
    return static_cast<std::uint32_t>(_mm256_movemask_epi8(low)) |
           std::uint64_t{static_cast<std::uint32_t>(_mm256_movemask_epi8(high))} << 32;
  }

  STREAMAPI_VECTORS static __m256i equal(__m256i bytes, char wanted) {
    return _mm256_cmpeq_epi8(bytes, _mm256_set1_epi8(wanted));
  }

  STREAMAPI_VECTORS static __m256i separators(__m256i bytes, char delimiter) {
    return equal(bytes, delimiter) | equal(bytes, '\n');
  }

  STREAMAPI_VECTORS static __m256i unusual(__m256i bytes) {
    // Each of the two stands where its low four bits point.
    const __m256i escaped = _mm256_broadcastsi128_si256(
        _mm_setr_epi8(0, 0, '"', 0, 0, 0, 0, 0, 0, 0, 0, 0, '\\', 0, 0, 0));
    // As signed bytes, non-ASCII is below the space too.
    return _mm256_cmpgt_epi8(_mm256_set1_epi8(' '), bytes) |
           _mm256_cmpeq_epi8(_mm256_shuffle_epi8(escaped, bytes), bytes);
  }

  STREAMAPI_VECTORS static __m256i events(__m256i bytes, char delimiter) {
    return _mm256_andnot_si256(equal(bytes, delimiter), unusual(bytes));
  }
};

#else

class Vectors {
 public:
  static constexpr std::string_view kName = "neon";
  static constexpr std::uint32_t kStep = 32;

  static bool is_supported() { return true; }

  static std::uint64_t find(const char* bytes, char wanted) {
    return to_mask(bytes, [=](uint8x16_t vector) { return equal(vector, wanted); });
  }

  static std::uint64_t find_all(const char* bytes, const Probes& probes) {
    std::uint64_t found = ~std::uint64_t{0};
    for (const auto& [offset, wanted] : probes) found &= find(bytes + offset, wanted);
    return found;
  }

  static Masks classify(const char* bytes, char delimiter) {
    const auto separators = [=](uint8x16_t vector) {
      return equal(vector, delimiter) | equal(vector, '\n');
    };
    const auto events = [=](uint8x16_t vector) {
      return unusual(vector) & ~equal(vector, delimiter);
    };
    return {to_mask(bytes, separators), to_mask(bytes, events)};
  }

  static std::uint32_t plain_size(const char* bytes) {
    return size_before(unusual(load(bytes)), unusual(load(bytes + 16)));
  }

  static std::uint32_t common_size(const char* one, const char* other) {
    return size_before(~vceqq_u8(load(one), load(other)),
                       ~vceqq_u8(load(one + 16), load(other + 16)));
  }

  static std::uint64_t running_xor(std::uint64_t bits) {
    for (int shift = 1; shift < 64; shift *= 2) bits ^= bits << shift;
    return bits;
  }

  static std::uint32_t lowest_bit(std::uint64_t bits) {
    return static_cast<std::uint32_t>(std::countr_zero(bits));
  }

 private:
  static uint8x16_t load(const char* bytes) {
    return vld1q_u8(reinterpret_cast<const std::uint8_t*>(bytes));
  }

  // As signed bytes, non-ASCII is below the space too.
  static uint8x16_t unusual(uint8x16_t bytes) {
    return vcltq_s8(vreinterpretq_s8_u8(bytes), vdupq_n_s8(' ')) | equal(bytes, '"') |
           equal(bytes, '\\');
  }

  // How many lanes come before the first that is set. Narrowing leaves four bits of each.
  static std::uint32_t size_before(uint8x16_t low, uint8x16_t high) {
    const auto count = [](uint8x16_t lanes) {
      const uint8x8_t narrow = vshrn_n_u16(vreinterpretq_u16_u8(lanes), 4);
      return lowest_bit(vget_lane_u64(vreinterpret_u64_u8(narrow), 0)) / 4;
    };
    const std::uint32_t size = count(low);
    return size < 16 ? size : 16 + count(high);
  }

  // Each byte keeps its own bit, and three rounds of sums of neighbours gather eight into one.
  template <typename Test>
  static std::uint64_t to_mask(const char* bytes, Test test) {
    const uint8x16_t own_bits = vreinterpretq_u8_u64(vdupq_n_u64(0x8040201008040201));
    const auto bits = [&](int offset) { return test(load(bytes + offset)) & own_bits; };
    const uint8x16_t sums = vpaddq_u8(vpaddq_u8(bits(0), bits(16)), vpaddq_u8(bits(32), bits(48)));
    return vgetq_lane_u64(vreinterpretq_u64_u8(vpaddq_u8(sums, sums)), 0);
  }

  static uint8x16_t equal(uint8x16_t bytes, char wanted) {
    return vceqq_u8(bytes, vdupq_n_u8(static_cast<std::uint8_t>(wanted)));
  }
};

#endif

}  // namespace streamapi
