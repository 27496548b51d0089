#include "scan/separators.hpp"

#include <array>
#include <atomic>
#include <bit>
#include <limits>
#include <stdexcept>

#include "scan/buffer.hpp"

#if defined(__x86_64__)
#include <immintrin.h>
#endif

namespace streamapi {
namespace {

constexpr std::uint32_t kNoMoreSpecials = std::numeric_limits<std::uint32_t>::max();

void scan_portable(std::string_view text, char delimiter, Separators& index) {
  std::uint32_t count = 0;
  std::uint32_t* line_end = index.line_ends.get();
  std::uint32_t* special = index.specials.get();
  bool in_run = false;
  for (std::uint32_t offset = 0; offset < text.size(); ++offset) {
    const auto byte = static_cast<unsigned char>(text[offset]);
    const bool separates = text[offset] == delimiter || byte == '\n';
    const bool is_special =
        !separates && (byte < 0x20 || byte >= 0x80 || byte == '"' || byte == '\\');
    if (byte == '\n') *line_end++ = count;
    if (is_special && !in_run) *special++ = offset;
    in_run = is_special;
    index.offsets[count] = offset;
    count += separates;
  }
  *special = kNoMoreSpecials;
  index.line_count = static_cast<std::size_t>(line_end - index.line_ends.get());
}

#if defined(__x86_64__)
#define STREAMAPI_AVX2 __attribute__((target("avx2,bmi,bmi2,popcnt")))

// For each byte value, the positions of its set bits.
constexpr auto kBitPositions = [] {
  std::array<std::array<std::uint8_t, 8>, 256> table{};
  for (unsigned byte = 0; byte < 256; ++byte) {
    unsigned count = 0;
    for (std::uint8_t bit = 0; bit < 8; ++bit) {
      if (byte >> bit & 1) table[byte][count++] = bit;
    }
  }
  return table;
}();

STREAMAPI_AVX2 inline std::uint64_t to_mask(__m256i low, __m256i high) {
  return static_cast<std::uint32_t>(_mm256_movemask_epi8(low)) |
         std::uint64_t{static_cast<std::uint32_t>(_mm256_movemask_epi8(high))} << 32;
}

STREAMAPI_AVX2 inline __m256i equal(__m256i bytes, char wanted) {
  return _mm256_cmpeq_epi8(bytes, _mm256_set1_epi8(wanted));
}

STREAMAPI_AVX2 inline __m256i special_bytes(__m256i bytes) {
  // As signed bytes, non-ASCII is below the space too.
  return _mm256_or_si256(_mm256_cmpgt_epi8(_mm256_set1_epi8(' '), bytes),
                         _mm256_or_si256(equal(bytes, '"'), equal(bytes, '\\')));
}

// One bit for each of 64 bytes.
struct Masks {
  std::uint64_t newlines;
  std::uint64_t separators;
  std::uint64_t odd;
};

STREAMAPI_AVX2 inline Masks classify(std::string_view text, std::size_t base, char delimiter) {
  if (base >= text.size()) return {};
  const auto* vectors = reinterpret_cast<const __m256i*>(text.data() + base);
  const __m256i low = _mm256_loadu_si256(vectors);
  const __m256i high = _mm256_loadu_si256(vectors + 1);
  const std::size_t left = text.size() - base;
  const std::uint64_t inside = left < 64 ? (std::uint64_t{1} << left) - 1 : ~std::uint64_t{0};
  const std::uint64_t newlines = to_mask(equal(low, '\n'), equal(high, '\n')) & inside;
  const std::uint64_t separators =
      (to_mask(equal(low, delimiter), equal(high, delimiter)) & inside) | newlines;
  return {newlines, separators,
          to_mask(special_bytes(low), special_bytes(high)) & inside & ~separators};
}

STREAMAPI_AVX2 void scan_avx2(std::string_view text, char delimiter, Separators& index) {
  std::uint32_t* const first = index.offsets.get();
  std::uint32_t* next = first;
  std::uint32_t* line_end = index.line_ends.get();
  std::uint32_t* special = index.specials.get();
  std::uint64_t run_carry = 0;
  __m256i bases = _mm256_setzero_si256();
  Masks upcoming = classify(text, 0, delimiter);
  for (std::uint32_t base = 0; base < text.size(); base += 64) {
    // Loaded a turn early: see "Stores" in docs/architecture.md.
    auto [newlines, separators, odd] = upcoming;
    upcoming = classify(text, base + 64, delimiter);

    for (; newlines != 0; newlines &= newlines - 1) {
      const std::uint64_t before = separators & ~newlines & (newlines ^ (newlines - 1));
      *line_end++ = static_cast<std::uint32_t>(next - first + std::popcount(before));
    }
    for (std::uint64_t runs = odd & ~(odd << 1 | run_carry); runs != 0; runs &= runs - 1) {
      *special++ = base + static_cast<std::uint32_t>(std::countr_zero(runs));
    }
    run_carry = odd >> 63;

    // A table turns eight bits at a time into offsets, with no branch to mispredict.
#pragma GCC unroll 8
    for (int shift = 0; shift < 64; shift += 8) {
      const auto bits = static_cast<std::uint8_t>(separators >> shift);
      const __m128i positions =
          _mm_loadl_epi64(reinterpret_cast<const __m128i*>(kBitPositions[bits].data()));
      _mm256_storeu_si256(reinterpret_cast<__m256i*>(next),
                          _mm256_add_epi32(_mm256_cvtepu8_epi32(positions), bases));
      next += std::popcount(unsigned{bits});
      bases = _mm256_add_epi32(bases, _mm256_set1_epi32(8));
    }
  }
  *special = kNoMoreSpecials;
  index.line_count = static_cast<std::size_t>(line_end - index.line_ends.get());
}
#endif

struct Kernel {
  const char* name;
  void (*scan)(std::string_view, char, Separators&);
};

const std::vector<Kernel> kKernels = [] {
  std::vector<Kernel> kernels{{"portable", scan_portable}};
#if defined(__x86_64__)
  __builtin_cpu_init();
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2")) {
    kernels.push_back({"avx2", scan_avx2});
  }
#endif
  return kernels;
}();

std::atomic<Kernel const*> chosen{&kKernels.back()};

}  // namespace

void Separators::scan(std::string_view text, char delimiter) {
  if (text.size() + kPadding > capacity) {
    capacity = text.size() + kPadding;
    for (auto* list : {&offsets, &line_ends, &specials}) list->reset(new std::uint32_t[capacity]);
  }
  chosen.load(std::memory_order_relaxed)->scan(text, delimiter, *this);
}

std::vector<std::string> available_kernels() {
  std::vector<std::string> names;
  for (const Kernel& kernel : kKernels) names.emplace_back(kernel.name);
  return names;
}

std::string current_kernel() { return chosen.load()->name; }

void use_kernel(std::string_view name) {
  for (const Kernel& kernel : kKernels) {
    if (name == kernel.name) return chosen.store(&kernel);
  }
  throw std::invalid_argument("this processor has no kernel named " + std::string(name));
}

}  // namespace streamapi
