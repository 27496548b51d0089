#include "stages/latest.hpp"

#include <algorithm>
#include <stdexcept>

#include "scan/buffer.hpp"

namespace streamapi {
namespace {

constexpr std::size_t kFirstSlots = 256;
constexpr std::size_t kPageBytes = 32 << 10;
constexpr std::size_t kWorthReturningBytes = 16 << 20;
constexpr std::size_t kBytesPerFile = 200;

}  // namespace

void LastPlaces::set(std::string_view key, std::uint32_t file, std::uint64_t address) {
  if (4 * size_ >= 3 * slots_.size()) grow();
  const Entry entry{address, file, static_cast<std::uint32_t>(key.size())};
  const auto hash = static_cast<std::uint32_t>(std::hash<std::string_view>{}(key));
  const std::size_t mask = slots_.size() - 1;
  std::size_t at = hash & mask;
  for (; slots_[at].word != kNone; at = (at + 1) & mask) {
    if (slots_[at].hash != hash) continue;
    const std::size_t offset = slots_[at].word * kWordBytes;
    char* const place = pages_[offset / kPageBytes].data() + offset % kPageBytes;
    Entry known;
    std::memcpy(&known, place, sizeof known);
    if (std::string_view(place + sizeof known, known.size) == key) {
      std::memcpy(place, &entry, sizeof entry);
      return;
    }
  }
  slots_[at] = {hash, add(key, entry)};
  ++size_;
}

void LastPlaces::grow() {
  if (slots_.size() > UINT32_MAX / 2) throw std::length_error("too many keys");
  std::vector<Slot> grown(std::max(kFirstSlots, 2 * slots_.size()));
  const std::size_t mask = grown.size() - 1;
  for (const Slot& slot : slots_) {
    if (slot.word == kNone) continue;
    std::size_t at = slot.hash & mask;
    while (grown[at].word != kNone) at = (at + 1) & mask;
    grown[at] = slot;
  }
  slots_ = std::move(grown);
}

std::uint32_t LastPlaces::add(std::string_view key, const Entry& entry) {
  const std::size_t room = room_for(key.size());
  if (pages_.empty() || pages_.back().size() + room > kPageBytes) {
    if ((pages_.size() + 1) * kPageBytes / kWordBytes > kNone)
      throw std::length_error("too many keys");
    pages_.emplace_back().reserve(std::max(kPageBytes, room));
    page_bytes_ += pages_.back().capacity();
  }
  std::string& page = pages_.back();
  const std::size_t start = page.size();
  page.append(reinterpret_cast<const char*>(&entry), sizeof entry).append(key).resize(start + room);
  return static_cast<std::uint32_t>(((pages_.size() - 1) * kPageBytes + start) / kWordBytes);
}

void Latest::absorb(const KeySink& pass, const std::string& prefix, std::uint64_t reached) {
  const auto [known, is_new] = numbers_.try_emplace(prefix.substr(0, kFileNameBytes),
                                                    static_cast<std::uint32_t>(files_.size()));
  if (is_new) files_.push_back({prefix});
  files_[known->second].reached = reached;
  pass.keys.for_each([&, file = known->second](std::string_view key, const auto& entry) {
    keys_.set(key, file, entry.address);
  });
  count_ = keys_.size();
}

void Latest::close() {
  const bool is_large = keys_.held_bytes() > kWorthReturningBytes;
  keys_.drop_slots();
  std::vector<std::size_t> counts(files_.size());
  keys_.for_each([&](std::string_view, const auto& entry) { ++counts[entry.file]; });
  for (std::size_t at = 0; at < files_.size(); ++at) files_[at].addresses.reserve(counts[at]);
  keys_.for_each([&](std::string_view, const auto& entry) {
    files_[entry.file].addresses.push_back(entry.address);
  });
  keys_ = LastPlaces();
  // The second reading's blocks are made on other threads, which could not use what was freed.
  if (is_large) release_unused_memory();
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
