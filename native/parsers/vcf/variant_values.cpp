// A variant's fields as expressions and summaries see them.
#include "parsers/vcf/values.hpp"
#include "parsers/vcf/variant.hpp"
#include "scan/scalars.hpp"

namespace streamapi::vcf {

std::span<const Value> Variant::values(FieldId id) {
  const BoundField& field = fields_[id];
  if (field.raw && original_) return original_->values(id);
  const auto add_name = [&](std::string_view name) { values_.push_back({name, Type::string}); };
  values_.clear();
  if (list_ != nullptr) {
    add_item_values(field);
    return values_;
  }
  switch (field.member) {
    case Member::chrom:
      add_name(columns_->chrom);
      break;
    case Member::pos:
      values_.push_back({columns_->pos, Type::integer});
      break;
    case Member::end:
      values_.push_back({made_texts_.emplace_back(std::to_string(end())), Type::integer});
      break;
    case Member::id:
      for_each_name<';'>(columns_->id, [&](auto name) { add_value(name, Type::string); });
      break;
    case Member::ref:
      add_name(columns_->ref);
      break;
    case Member::alt:
      for_each_name<','>(columns_->alt, add_name);
      break;
    case Member::qual:
      add_value(columns_->qual, Type::number);
      break;
    case Member::filter:
      for_each_name<';'>(columns_->filter, add_name);
      break;
    case Member::info:
      if (const InfoEntry* entry = find_info(field); entry && entry->is_flag()) {
        values_.push_back({"true", Type::boolean});
      } else if (entry) {
        add_values(entry->text, entry->key->declaration);
      }
      break;
    case Member::calls:
      if (const CallKey* key = calls_.find_key(field.key_name)) {
        for (const std::string_view text : calls_.permitted_texts(*key)) {
          add_values(text, key->key->declaration);
        }
      }
      break;
  }
  return values_;
}

std::span<const Value> Variant::sent_values(FieldId id) {
  if (const BoundField& field = fields_[id]; field.member != Member::calls) {
    values(id);
  } else {
    values_.clear();
    for (const CallKey& key : calls_.keys()) {
      if (key.key->name != field.key_name) continue;
      for (const std::string_view text : calls_.texts(key)) add_values(text, key.key->declaration);
    }
  }
  for (Value& value : values_) {
    if (value.type != Type::number || is_digit(value.text.back())) continue;
    if (const auto odd = parse_non_finite(value.text)) value.text = spell_non_finite(*odd);
  }
  return values_;
}

const InfoEntry* Variant::find_info(const BoundField& field) {
  if (field.info_key == nullptr) return nullptr;
  if (field.raw || !is_recounted(field.key_name)) return find_raw(*field.info_key);
  for (const InfoEntry& entry : recounted()) {
    if (entry.key->name == field.key_name) return &entry;
  }
  return nullptr;
}

void Variant::add_values(std::string_view text, Declaration declaration) {
  if (!declaration.is_list || is_missing(text)) return add_value(text, declaration.type);
  for_each_name<','>(text, [&](auto element) { add_value(element, declaration.type); });
}

void Variant::add_value(std::string_view text, Type type) {
  if (is_missing(text) || (text.empty() && type != Type::string)) {
    type = Type::null;
  } else if (parser().has_percent_escapes && text.find('%') != std::string_view::npos) {
    text = made_texts_.emplace_back(decode_percent_escapes(text));
  }
  values_.push_back({text, type});
}

}  // namespace streamapi::vcf
