#include "scan/separators.hpp"

#include <algorithm>
#include <bit>
#include <span>

#include "scan/buffer.hpp"
#include "scan/kernels.hpp"
#include "scan/masks.hpp"

namespace streamapi {
namespace {

void scan_portable(std::string_view text, Delimiting delimiting, Separators& index) {
  std::uint32_t count = 0, flag = 0;
  bool is_in_key = delimiting.in_pairs;
  index.line_count = 0;
  for (std::uint32_t offset = 0; offset < text.size(); ++offset) {
    const auto byte = static_cast<unsigned char>(text[offset]);
    if (byte != '\n' && text[offset] != delimiting.delimiter) {
      if (byte < 0x20 || byte >= 0x80 || byte == '"' || byte == '\\') flag = kSpecial;
    } else if (byte != '\n' && is_in_key) {
      is_in_key = false;
    } else {
      if (byte == '\n') index.line_ends[index.line_count++] = count;
      index.ends[count++] = offset | flag;
      flag = 0;
      is_in_key = delimiting.in_pairs;
    }
  }
}

// The vector kernels take 64 words of 64 bytes at a time, in three loops. Kept apart, these have
// few branches to mispredict, and the first loads without waiting: see "Stores" in
// docs/architecture.md.
template <bool kInPairs>
class MaskScan {
 public:
  MaskScan(char delimiter, Separators& index)
      : delimiter_(delimiter),
        index_(index),
        line_end_(index.line_ends.get()),
        special_(index.special_cells.get()) {}

  STREAMAPI_VECTORS [[gnu::flatten]] void run(std::string_view text) {
    std::uint32_t base = 0;
    while (const std::size_t word_count = std::min<std::size_t>((text.size() - base) / 64, 64)) {
      scan_words(text.data(), base, word_count, ~std::uint64_t{0});
      base += static_cast<std::uint32_t>(64 * word_count);
    }
    scan_words(text.data(), base, 1, (std::uint64_t{1} << text.size() % 64) - 1);
    for (const std::uint32_t cell : std::span(index_.special_cells.get(), special_)) {
      index_.ends[cell] |= kSpecial;
    }
    index_.line_count = static_cast<std::size_t>(line_end_ - index_.line_ends.get());
  }

 private:
  struct Word {
    std::uint64_t ends;
    std::uint64_t events;  // newlines and special bytes
    std::size_t cells_before;
  };

  // Only the bytes that have a bit in `inside` count.
  STREAMAPI_VECTORS void scan_words(const char* text, std::uint32_t base, std::size_t word_count,
                                    std::uint64_t inside) {
    const std::uint64_t eventful = classify(text + base, word_count, inside);
    write_ends(base, word_count);
    write_events(eventful);
  }

  // Returns a bit for each word that has events.
  STREAMAPI_VECTORS std::uint64_t classify(const char* text, std::size_t word_count,
                                           std::uint64_t inside) {
    const char delimiter = delimiter_;
    std::uint64_t eventful = 0, in_value = in_value_;
    std::size_t cell_count = cell_count_;
#pragma GCC unroll 2
    for (std::size_t word = 0; word < word_count; ++word) {
      auto [ends, events] = Vectors::classify(text + 64 * word, delimiter);
      ends &= inside;
      events &= inside;
      if constexpr (kInPairs) {
        std::uint64_t values = Vectors::running_xor(ends) ^ in_value;
        // A newline where a key's delimiter should be: counting starts afresh after it.
        while (const std::uint64_t early = ends & events & values) values ^= -(early & -early);
        in_value = -(values >> 63);
        ends &= ~values;
      }
      words_[word] = {ends, events, cell_count};
      eventful |= std::uint64_t{events != 0} << word;
      cell_count += static_cast<std::size_t>(std::popcount(ends));
    }
    in_value_ = in_value;
    cell_count_ = cell_count;
    return eventful;
  }

  STREAMAPI_VECTORS void write_ends(std::uint32_t base, std::size_t word_count) {
    constexpr int kUsual = kInPairs ? 6 : 10;
    std::uint32_t* const ends = index_.ends.get();
    for (std::size_t word = 0; word < word_count; ++word, base += 64) {
      std::uint64_t bits = words_[word].ends;
      std::uint32_t* next = ends + words_[word].cells_before;
      take_offsets<kUsual>(bits, base, next);
      for (next += kUsual; bits != 0; next += 4) take_offsets<4>(bits, base, next);
    }
  }

  // Writes so many whether or not so many bits are left.
  template <int kCount>
  STREAMAPI_VECTORS static void take_offsets(std::uint64_t& bits, std::uint32_t base,
                                             std::uint32_t* offsets) {
#pragma GCC unroll 16
    for (int index = 0; index < kCount; ++index) {
      offsets[index] = base + Vectors::lowest_bit(bits);
      bits &= bits - 1;
      asm volatile("" ::: "memory");  // Gathering these into a vector would be slower.
    }
  }

  STREAMAPI_VECTORS void write_events(std::uint64_t eventful) {
    std::uint32_t *line_end = line_end_, *special = special_;
    for (; eventful != 0; eventful &= eventful - 1) {
      auto [ends, events, cells_before] = words_[Vectors::lowest_bit(eventful)];
      while (events != 0) {
        const std::uint64_t bit = events & -events, later_ends = ends & -bit;
        const auto cell =
            static_cast<std::uint32_t>(cells_before + std::popcount(ends & (bit - 1)));
        const bool is_newline = bit & ends;
        *line_end = *special = cell;
        line_end += is_newline;
        special += !is_newline;
        // One special byte is enough for a cell.
        events &= -(later_ends & -later_ends) & ~bit;
      }
    }
    line_end_ = line_end, special_ = special;
  }

  const char delimiter_;
  Separators& index_;
  std::uint32_t* line_end_;
  std::uint32_t* special_;
  std::uint64_t in_value_ = 0;  // all ones where the last word ended in one
  std::size_t cell_count_ = 0;
  Word words_[64];
};

}  // namespace

void Separators::scan(std::string_view text, Delimiting delimiting) {
  if (text.size() + kPadding > capacity_) {
    capacity_ = text.size() + kPadding;
    for (auto* list : {&ends, &line_ends, &special_cells}) {
      list->reset(new std::uint32_t[capacity_]);
    }
  }
  if (!uses_vectors()) return scan_portable(text, delimiting, *this);
  if (delimiting.in_pairs) return MaskScan<true>(delimiting.delimiter, *this).run(text);
  MaskScan<false>(delimiting.delimiter, *this).run(text);
}

}  // namespace streamapi
