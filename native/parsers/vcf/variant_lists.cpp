// A variant's calls, trios and annotations, item by item.
#include "parsers/vcf/values.hpp"
#include "parsers/vcf/variant.hpp"

namespace streamapi::vcf {

std::optional<std::size_t> Variant::enter_list(FieldId id) {
  const BoundField& list = fields_[id];
  Variant& reader = list.raw && original_ ? *original_ : *this;
  const std::optional<std::size_t> count = list.member == Member::calls
                                               ? reader.call_items_.enter(list.call)
                                               : reader.read_annotations(reader.fields_[id]);
  if (count) reader.list_ = &reader.fields_[id];
  return count;
}

void Variant::move_to_item(std::size_t item) {
  if (list_ == nullptr) return original_->move_to_item(item);
  if (list_->member == Member::calls) return call_items_.move_to(item);
  std::string_view text = annotations_[item];
  // SnpEff writes LOF and NMD in parentheses.
  if (text.starts_with('(') && text.ends_with(')')) text = text.substr(1, text.size() - 2);
  subfields_.clear();
  split<'|'>(text, [&](std::string_view part) { subfields_.push_back(part); });
}

void Variant::leave_list() {
  list_ = nullptr;
  if (original_) original_->leave_list();
}

std::optional<std::size_t> Variant::read_annotations(const BoundField& list) {
  const InfoEntry* const entry = find_info(list);
  if (entry == nullptr || is_missing(entry->text)) return std::nullopt;
  annotations_.clear();
  for_each_name<','>(entry->text, [&](std::string_view text) { annotations_.push_back(text); });
  return annotations_.size();
}

void Variant::add_item_values(const BoundField& field) {
  if (list_->member != Member::calls) {
    if (field.subfield >= subfields_.size()) return;
    for_each_name<'&'>(subfields_[field.subfield],
                       [&](std::string_view text) { add_value(text, Type::string); });
  } else if (field.call.trait != CallField::Trait::key) {
    values_.push_back(call_items_.trait(field.call));
  } else if (const CallKey* const key = calls_.find_key(field.call.key)) {
    add_values(call_items_.text(field.call, *key), key->key->declaration);
  }
}

}  // namespace streamapi::vcf
