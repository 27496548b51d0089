// A variant as JSON.

#include "encode/json_walk.hpp"
#include "parsers/vcf/values.hpp"
#include "parsers/vcf/variant.hpp"

namespace streamapi::vcf {
namespace {

template <signed char Separator, typename Write>
void write_names(std::string_view column, Buffer& out, Write write) {
  out.append('[');
  for_each_name<Separator>(column, [&](std::string_view name) {
    write(name);
    out.append(',');
  });
  close_with(']', out);
}

// Writes plain triples, each with a comma after it. For any other text it writes nothing, and
// returns false.
bool write_short_genotypes(std::string_view text, std::size_t count, Buffer& out) {
  if (!are_plain_triples(text, count)) return false;
  constexpr std::uint64_t kQuotesAndComma = '"' | std::uint64_t{'"' | ',' << 8} << 32;
  char* at = out.reserve(6 * count);
  const char* from = text.data();
#pragma GCC unroll 4
  for (std::size_t sample = 0; sample < count; ++sample, from += 4, at += 6) {
    std::uint32_t genotype;
    std::memcpy(&genotype, from, 4);
    const std::uint64_t quoted = genotype << 8 | kQuotesAndComma;
    std::memcpy(at, &quoted, 8);
  }
  out.set_end(at);
  return true;
}

}  // namespace

std::span<const Cell> Variant::members() {
  json_.resize(0);
  decoded_.clear();
  members_.clear();
  json_.append('{');
  write_members(json_);
  json_.append('}');
  json::for_each_member(json_.view(), [&](std::string_view, std::string_view text) {
    const auto member = static_cast<KeyId>(rules_.sent[members_.size()]);
    const Value value = json::value_of(text, decoded_);
    members_.push_back(
        Cell::special(value.text, member * kTypeCount + static_cast<KeyId>(value.type)));
  });
  return members_;
}

void Variant::write_members(Buffer& out) {
  JsonValues json(out, parser().has_percent_escapes, mended_text);
  const auto write_name = [&](std::string_view name) { json.string(name); };
  for (const Member member : rules_.sent) {
    switch (member) {
      case Member::chrom:
        out.append(",\"chrom\":");
        json.string(columns_->chrom);
        break;
      case Member::pos:
        out.append(",\"pos\":");
        json.value(columns_->pos, {Type::integer});
        break;
      case Member::end:
        out.append(",\"end\":");
        if (const std::int64_t last = end(); last != columns_->position) {
          write_shortest(last, out);
        } else {
          json.value(columns_->pos, {Type::integer});
        }
        break;
      case Member::id:
        out.append(",\"id\":");
        write_names<';'>(columns_->id, out, [&](auto name) { json.element(name, Type::string); });
        break;
      case Member::ref:
        out.append(",\"ref\":");
        json.string(columns_->ref);
        break;
      case Member::alt:
        out.append(",\"alt\":");
        write_names<','>(columns_->alt, out, write_name);
        break;
      case Member::qual:
        out.append(",\"qual\":");
        json.value(columns_->qual, {Type::number});
        break;
      case Member::filter:
        out.append(",\"filter\":");
        write_names<';'>(columns_->filter, out, write_name);
        break;
      case Member::info:
        write_info(out);
        break;
      case Member::calls:
        write_calls(out);
        break;
    }
  }
}

void Variant::write_info(Buffer& out) {
  constexpr std::ptrdiff_t kRoom = Key::kLeadBlock + kLanes + 3;
  JsonValues json(out, parser().has_percent_escapes, mended_text);
  const std::span<const InfoEntry> entries = info();
  out.append(",\"info\":{");
  // Kept in registers: any byte written might otherwise be taken to change the Buffer's own fields.
  char* at = out.end();
  const char* limit = out.limit();
  for (const InfoEntry entry : entries) {
    const Key& key = *entry.key;
    const Declaration declaration = key.declaration;
    const std::size_t lead_size = key.lead_size;
    if (JsonValues::is_plain_number(entry.text, declaration.type) && lead_size <= Key::kLeadBlock &&
        !key.is_mended && limit - at >= kRoom) [[likely]] {
      std::memcpy(at, key.lead.data(), Key::kLeadBlock);
      at = JsonValues::copy_number(entry.text, declaration.is_list, at + lead_size);
      *at++ = ',';
      continue;
    }
    out.set_end(at);
    key.write_lead(out);
    mended_text |= key.is_mended;
    entry.is_flag() ? out.append("true") : json.value(entry.text, declaration);
    out.append(',');
    at = out.end();
    limit = out.limit();
  }
  out.set_end(at);
  close_with('}', out);
}

void Variant::write_calls(Buffer& out) {
  JsonValues json(out, parser().has_percent_escapes, mended_text);
  out.append(",\"calls\":{");
  for (const CallKey& entry : calls_.keys()) {
    const Key& key = *entry.key;
    const bool is_text = key.declaration.type == Type::string && !key.declaration.is_list;
    const auto columns = is_text && entry.place == 0 ? calls_.whole_columns() : std::nullopt;
    key.write_lead(out);
    mended_text |= key.is_mended;
    out.append('[');
    if (!columns || !write_short_genotypes(*columns, rules_.chosen.size(), out)) {
      for (const std::string_view text : calls_.texts(entry)) {
        is_text && !is_missing(text) ? json.string(text, true) : json.value(text, key.declaration);
        out.append(',');
      }
    }
    close_with(']', out);
    out.append(',');
  }
  close_with('}', out);
}

}  // namespace streamapi::vcf
