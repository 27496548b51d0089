#include "scan/skim.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <stdexcept>

#include "scan/buffer.hpp"
#include "scan/kernels.hpp"
#include "scan/lanes.hpp"
#include "scan/masks.hpp"

namespace streamapi {

Skim::Skim(const std::vector<std::string_view>& keys) {
  for (const std::string_view name : keys) {
    if (name.empty() || name.size() >= kPadding) throw std::invalid_argument("a key's length");
    keys_.push_back({name});
  }
}

// Only the words that `present` names have bits.
void Skim::Places::add(std::size_t base, const std::uint64_t* words, std::uint64_t present) {
  for (; present != 0; present &= present - 1) {
    const auto word = static_cast<std::size_t>(std::countr_zero(present));
    for (std::uint64_t bits = words[word]; bits != 0; bits &= bits - 1) {
      const auto bit = static_cast<std::size_t>(std::countr_zero(bits));
      offsets.push_back(static_cast<std::uint32_t>(base + 64 * word + bit));
    }
  }
}

// No store's address depends on the text: see "Stores" in docs/architecture.md.
STREAMAPI_VECTORS void Skim::find_places(std::size_t begin, std::size_t end) {
  // All bits of the first are set within a value; the second is 1 where a word starts with a key.
  std::uint64_t in_value = 0, starts_with_key = 1;
  for (std::size_t base = begin; base < end_ && base + 64 <= block_.size(); base += 64 * 64) {
    const char* const text = block_.data() + base;
    const std::size_t words =
        std::min({std::size_t{64}, (end - base + 63) / 64, (block_.size() - base) / 64});
    std::uint64_t key_starts[64], found[64], present = 0;
    for (std::size_t word = 0; word < words; ++word) {
      const char* const bytes = text + 64 * word;
      const std::uint64_t newlines = Vectors::find(bytes, '\n'), nuls = Vectors::find(bytes, '\0');
      const std::uint64_t separators = newlines | Vectors::find(bytes, '\t');
      const std::uint64_t values = Vectors::running_xor(separators) ^ in_value;
      const std::uint64_t cell_ends = separators & ~values;
      key_starts[word] = cell_ends << 1 | starts_with_key;
      starts_with_key = cell_ends >> 63;
      in_value = 0 - (values >> 63);
      found[word] = newlines;
      present |= std::uint64_t{newlines != 0} << word;
      if (const std::uint64_t faults = (newlines & values) | nuls) [[unlikely]] {
        end_ = std::min(end_, base + 64 * word + Vectors::lowest_bit(faults));
      }
    }
    newlines_.add(base, found, present);
    for (Key& key : keys_) {
      const std::size_t size = key.name.size();
      const Probes probes{{{0, key.name[0]}, {size - 1, key.name[size - 1]}, {size, '\t'}}};
      present = 0;
      for (std::size_t word = 0; word < words; ++word) {
        const std::uint64_t hits = Vectors::find_all(text + 64 * word, probes) & key_starts[word];
        found[word] = hits;
        present |= std::uint64_t{hits != 0} << word;
      }
      key.places.add(base, found, present);
    }
  }
}

void Skim::start(std::string_view block, std::size_t begin, std::size_t end) {
  block_ = block;
  line_begin_ = begin;
  end_ = end;
  newlines_.clear();
  for (Key& key : keys_) key.places.clear();
  if (uses_vectors()) find_places(begin, end);
}

void Skim::take_values(std::size_t newline) {
  const char* const text = block_.data();
  const char* line_end = text + newline;
  while (line_end[-1] == '\r') --line_end;
  for (auto& [name, places, found] : keys_) {
    found.reset();
    for (; places.taken < places.offsets.size() && places.offsets[places.taken] < newline;
         ++places.taken) {
      const char* const key = text + places.offsets[places.taken];
      if (std::memcmp(key, name.data(), name.size()) != 0) continue;
      const char* const first = key + name.size() + 1;
      if (first > line_end) continue;
      found = std::string_view(first, std::min(find<'\t'>(first, line_end), line_end));
    }
  }
}

std::optional<std::size_t> Skim::next() {
  if (newlines_.taken == newlines_.offsets.size()) return std::nullopt;
  const std::size_t newline = newlines_.offsets[newlines_.taken];
  if (newline >= end_) return std::nullopt;
  // A line has a tab. At its ends, other control bytes and those of a BOM may be marks.
  std::size_t last = newline - 1;
  while (block_[last] == '\r') --last;
  const auto is_mark = [](char byte) { return static_cast<unsigned char>(byte) < ' '; };
  const char first = block_[line_begin_];
  if (is_mark(first) || first == ' ' || first == '\xEF') return std::nullopt;
  if (is_mark(block_[last]) && block_[last] != '\t') return std::nullopt;
  ++newlines_.taken;
  take_values(newline);
  return line_begin_ = newline + 1;
}

}  // namespace streamapi
