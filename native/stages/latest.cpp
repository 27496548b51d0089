#include "stages/latest.hpp"

#include <algorithm>
#include <stdexcept>

namespace streamapi {
namespace {

constexpr std::size_t kFirstSlots = 256;
constexpr std::size_t kTextBytes = 16 << 10;
constexpr std::size_t kBytesPerFile = 200;

}  // namespace

void LastPlaces::set(std::string_view key, std::uint32_t file, std::uint64_t address) {
  if (4 * entries_.size() >= 3 * slots_.size()) grow();
  const auto hash = static_cast<std::uint32_t>(std::hash<std::string_view>{}(key));
  const std::size_t mask = slots_.size() - 1;
  std::size_t at = hash & mask;
  for (; slots_[at].number != 0; at = (at + 1) & mask) {
    if (slots_[at].hash != hash) continue;
    Entry& entry = entries_[slots_[at].number - 1];
    if (std::string_view(entry.key, entry.size) == key) {
      entry.address = address;
      entry.file = file;
      return;
    }
  }
  entries_.push_back({address, keep(key), static_cast<std::uint32_t>(key.size()), file});
  slots_[at] = {hash, static_cast<std::uint32_t>(entries_.size())};
}

std::size_t LastPlaces::held_bytes() const {
  return slots_.size() * sizeof(Slot) + entries_.size() * sizeof(Entry) + text_bytes_;
}

void LastPlaces::grow() {
  if (slots_.size() > UINT32_MAX / 2) throw std::length_error("too many keys");
  std::vector<Slot> grown(std::max(kFirstSlots, 2 * slots_.size()));
  const std::size_t mask = grown.size() - 1;
  for (const Slot& slot : slots_) {
    if (slot.number == 0) continue;
    std::size_t at = slot.hash & mask;
    while (grown[at].number != 0) at = (at + 1) & mask;
    grown[at] = slot;
  }
  slots_ = std::move(grown);
}

// A text never outgrows its capacity, so the keys in it stay where they are.
const char* LastPlaces::keep(std::string_view key) {
  if (texts_.empty() || texts_.back().capacity() - texts_.back().size() < key.size()) {
    texts_.emplace_back().reserve(std::max(kTextBytes, key.size()));
    text_bytes_ += texts_.back().capacity();
  }
  std::string& text = texts_.back().append(key);
  return text.data() + text.size() - key.size();
}

void Latest::absorb(const KeySink& pass, const std::string& prefix, std::uint64_t reached) {
  const auto [known, is_new] = numbers_.try_emplace(prefix.substr(0, kFileNameBytes),
                                                    static_cast<std::uint32_t>(files_.size()));
  if (is_new) files_.push_back({prefix});
  files_[known->second].reached = reached;
  for (const LastPlaces::Entry& entry : pass.keys.entries()) {
    keys_.set({entry.key, entry.size}, known->second, entry.address);
  }
  count_ = keys_.entries().size();
}

void Latest::close() {
  std::vector<std::size_t> counts(files_.size());
  for (const LastPlaces::Entry& entry : keys_.entries()) ++counts[entry.file];
  for (std::size_t at = 0; at < files_.size(); ++at) files_[at].addresses.reserve(counts[at]);
  for (const LastPlaces::Entry& entry : keys_.entries()) {
    files_[entry.file].addresses.push_back(entry.address);
  }
  keys_ = LastPlaces();
  for (File& file : files_) std::ranges::sort(file.addresses);
}

std::size_t Latest::held_bytes() const {
  return keys_.held_bytes() + count_ * sizeof(std::uint64_t) + files_.size() * kBytesPerFile;
}

std::optional<std::pair<std::string, std::uint64_t>> Latest::position_before(
    std::size_t count) const {
  for (auto file = files_.rbegin(); file != files_.rend(); ++file) {
    const std::size_t size = file->addresses.size();
    if (count < size) return std::pair(file->prefix, file->addresses[size - 1 - count]);
    count -= size;
  }
  return std::nullopt;
}

bool Latest::has_any(const std::string& prefix, std::uint64_t after, std::uint64_t until) const {
  const File* const file = find(prefix);
  if (file == nullptr) return false;
  const auto next = std::ranges::upper_bound(file->addresses, after);
  return next != file->addresses.end() && *next <= until;
}

Verdict Latest::judge(Candidate& candidate) {
  const Locator& locator = candidate.block.locator;
  const std::uint64_t address = locator.address_after(candidate.line->end);
  const File* const file = find(locator.prefix);
  const bool is_sent = file == nullptr || address > file->reached ||
                       std::ranges::binary_search(file->addresses, address);
  return is_sent ? Verdict::pass : Verdict::drop;
}

const Latest::File* Latest::find(std::string_view prefix) const {
  const auto found = numbers_.find(prefix.substr(0, kFileNameBytes));
  return found == numbers_.end() ? nullptr : &files_[found->second];
}

}  // namespace streamapi
