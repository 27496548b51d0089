// The keys of INFO or of FORMAT. What to do with a key is decided once per block.
#pragma once

#include "parsers/keys.hpp"
#include "parsers/vcf/parser.hpp"
#include "parsers/vcf/rules.hpp"

namespace streamapi::vcf {

struct Key {
  static constexpr std::size_t kLeadBlock = 48;

  // Appends "name":
  void write_lead(Buffer& out) const {
    if (lead_size > kLeadBlock) return out.append({lead.data(), lead_size});
    std::memcpy(out.reserve(kLeadBlock), lead.data(), kLeadBlock);
    out.set_end(out.end() + lead_size);
  }

  std::string_view name;
  Declaration declaration;
  bool is_sent = false;
  bool is_mended = false;  // the name is not UTF-8
  std::string lead;        // padded to kLeadBlock
  std::size_t lead_size = 0;

  // Where it was last met, to find a key that a line repeats.
  std::size_t line = 0;
  std::size_t place = 0;
};

class Keys {
 public:
  Keys(const StringMap<Declaration>& declarations, const KeySet& sent)
      : declarations_(declarations), sent_(sent) {}

  // `name` lies in the block. The key stays where it is.
  Key& operator[](std::string_view name) {
    const KeyId id = table_.intern(name);
    return id < by_id_.size() ? *by_id_[id] : *by_id_.emplace_back(make(name));
  }

  std::unique_ptr<Key> make(std::string_view name) const;

 private:
  const StringMap<Declaration>& declarations_;
  const KeySet& sent_;
  KeyTable table_;
  std::vector<std::unique_ptr<Key>> by_id_;
};

struct InfoEntry {
  // A key with no value that the header does not declare counts as a flag too.
  bool is_flag() const {
    return key->declaration.type == Type::boolean || (!has_value && !key->declaration.is_declared);
  }

  const Key* key;
  std::string_view text;  // as written, with its escapes; a dot where it has no value
  bool has_value;
};

struct CallKey {
  const Key* key;
  std::size_t place;  // among FORMAT's keys
};

}  // namespace streamapi::vcf
