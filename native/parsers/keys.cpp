#include "parsers/keys.hpp"

#include <functional>
#include <utility>

namespace streamapi {

KeyId KeyTable::probe(std::string_view name) {
  Slot wanted = name.size() <= 16 ? short_key(name)
                                  : Slot{std::hash<std::string_view>{}(name), 0,
                                         static_cast<std::uint32_t>(name.size()), 0};
  for (std::size_t at = hash(wanted) >> shift_; slots_[at].size != kEmpty;
       at = (at + 1) & (slots_.size() - 1)) {
    const Slot& slot = slots_[at];
    if (slot.is_like(wanted) && (name.size() <= 16 || names_[slot.id] == name)) return slot.id;
  }
  wanted.id = static_cast<KeyId>(names_.size());
  names_.push_back(name);
  if (names_.size() * 2 > slots_.size()) {
    --shift_;
    for (const Slot& slot : std::exchange(slots_, std::vector<Slot>(slots_.size() * 2))) {
      if (slot.size != kEmpty) place(slot);
    }
  }
  place(wanted);
  return wanted.id;
}

void KeyTable::place(const Slot& slot) {
  std::size_t at = hash(slot) >> shift_;
  while (slots_[at].size != kEmpty) at = (at + 1) & (slots_.size() - 1);
  slots_[at] = slot;
}

}  // namespace streamapi
