#include "sinks/vcf_sink.hpp"

#include "parsers/vcf/values.hpp"
#include "parsers/vcf/variant.hpp"

namespace streamapi {
namespace {

using namespace vcf;

void write_column(bool goes_out, std::string_view text, Buffer& out) {
  out.append(goes_out && !text.empty() ? text : kMissing);
  out.append('\t');
}

// Ends a column whose parts were each written with a separator after them.
void end_column(bool is_empty, Buffer& out) {
  if (is_empty) return out.append(".\t");
  out.end()[-1] = '\t';
}

void write_info(std::span<const InfoEntry> entries, Buffer& out) {
  for (const InfoEntry& entry : entries) {
    out.append(entry.key->name);
    if (entry.has_value) {
      out.append('=');
      out.append(entry.text);
    }
    out.append(';');
  }
  end_column(entries.empty(), out);
}

void write_calls(Variant& variant, Buffer& out) {
  Calls& calls = variant.calls();
  if (const auto columns = calls.whole_columns();
      columns && variant.rules().call_keys.is_everything()) {
    write_column(true, variant.columns().format, out);
    out.append(*columns);
    return out.append('\t');
  }
  std::vector<std::span<const std::string_view>> texts_by_key;
  for (const CallKey& key : calls.keys()) {
    texts_by_key.push_back(calls.texts(key));
    out.append(key.key->name);
    out.append(':');
  }
  end_column(texts_by_key.empty(), out);
  for (std::size_t sample = 0; sample < variant.rules().chosen.size(); ++sample) {
    for (const auto& texts : texts_by_key) {
      out.append(texts[sample]);
      out.append(':');
    }
    end_column(texts_by_key.empty(), out);
  }
}

}  // namespace

void VcfSink::add(Record& record, const Line&, const Locator&) {
  Variant& variant = Variant::of(record);
  const VariantRules& rules = variant.rules();
  const Columns& columns = variant.columns();
  write_column(rules.shows(Member::chrom), columns.chrom, out);
  write_column(rules.shows(Member::pos), columns.pos, out);
  write_column(rules.sends(Member::id), columns.id, out);
  write_column(rules.shows(Member::ref), columns.ref, out);
  write_column(rules.shows(Member::alt), columns.alt, out);
  write_column(rules.sends(Member::qual), columns.qual, out);
  write_column(rules.sends(Member::filter), columns.filter, out);
  write_info(variant.info(), out);
  if (rules.sends(Member::calls)) write_calls(variant, out);
  out.end()[-1] = '\n';
}

}  // namespace streamapi
