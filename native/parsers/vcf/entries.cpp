#include "parsers/vcf/entries.hpp"

#include "encode/json.hpp"

namespace streamapi::vcf {

std::unique_ptr<Key> Keys::make(std::string_view name) const {
  auto key = std::make_unique<Key>();
  key->name = name;
  key->is_sent = sent_.contains(name);
  if (const auto found = declarations_.find(name); found != declarations_.end()) {
    key->declaration = found->second;
  }
  Buffer lead;
  key->is_mended = !write_string(name, lead);
  lead.append(':');
  key->lead = lead.view();
  key->lead_size = lead.size();
  key->lead.resize(std::max(lead.size(), Key::kLeadBlock));
  return key;
}

}  // namespace streamapi::vcf
