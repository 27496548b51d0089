#include "sinks/ga4gh_sink.hpp"

#include <stdexcept>
#include <utility>

#include "encode/json.hpp"
#include "parsers/vcf/values.hpp"
#include "parsers/vcf/variant.hpp"
#include "scan/scalars.hpp"

namespace streamapi {
namespace {

using namespace vcf;

bool is_int32(std::optional<std::int64_t> number) {
  return number && std::in_range<std::int32_t>(*number);
}

// Parsers of these messages refuse a value of the wrong type. So a value that does not fit its
// field is left to the attributes, where each says what it is.
class Message {
 public:
  Message(Variant& variant, Buffer& out)
      : variant_(variant),
        out_(out),
        json_(out, variant.parser().has_percent_escapes, variant.mended_text) {}

  void write_site() {
    const Columns& columns = variant_.columns();
    const VariantRules& rules = variant_.rules();
    if (rules.sends(Member::id)) {
      out_.append(",\"names\":[");
      for_each_name<';'>(columns.id, [&](auto name) { write_listed(name, true); });
      close_with(']', out_);
    }
    out_.append(",\"referenceName\":");
    json_.string(columns.chrom);
    write_int64(",\"start\":", std::max<std::int64_t>(columns.position - 1, 0));
    if (rules.shows(Member::end)) write_int64(",\"end\":", variant_.end());
    if (rules.sends(Member::ref)) {
      out_.append(",\"referenceBases\":");
      json_.string(columns.ref);
    }
    if (rules.sends(Member::alt)) {
      out_.append(",\"alternateBases\":[");
      for_each_name<','>(columns.alt, [&](auto allele) { write_listed(allele); });
      close_with(']', out_);
    }
    if (rules.sends(Member::filter)) write_filters(columns.filter);
    const std::span<const InfoEntry> info = variant_.info();
    for (const InfoEntry& entry : info) write_structure(entry);
    write_attributes(info);
  }

  void write_calls(const std::vector<std::string>& call_sets) {
    if (call_sets.size() != variant_.rules().chosen.size()) {
      throw std::invalid_argument("the call sets are not the plan's samples");
    }
    Texts genotypes, phase_sets, likelihoods;
    std::vector<std::pair<const Key*, Texts>> others;
    for (const CallKey& entry : variant_.calls().keys()) {
      const Texts texts = variant_.calls().texts(entry);
      const std::string_view name = entry.key->name;
      if (name == "GT") genotypes = texts;
      if (name == "PS") phase_sets = texts;
      if (name == "GL") likelihoods = texts;
      others.emplace_back(entry.key, texts);
    }
    out_.append(",\"calls\":[");
    for (std::size_t sample = 0; sample < call_sets.size(); ++sample) {
      const auto text_in = [&](Texts texts) { return texts.empty() ? kMissing : texts[sample]; };
      out_.append('{');
      out_.append(call_sets[sample]);
      const bool has_genotype = !genotypes.empty() && write_genotype(genotypes[sample]);
      const bool is_phased = has_genotype &&
                             genotypes[sample].find('|') != std::string_view::npos &&
                             genotypes[sample].find('/') == std::string_view::npos;
      if (is_phased) {
        out_.append(",\"phaseset\":");
        is_missing(text_in(phase_sets)) ? out_.append("\"*\"") : json_.string(phase_sets[sample]);
      }
      const bool has_likelihoods = write_likelihoods(text_in(likelihoods));
      bool has_attributes = false;
      for (const auto& [key, texts] : others) {
        if ((has_genotype && key->name == "GT") || (is_phased && key->name == "PS") ||
            (has_likelihoods && key->name == "GL")) {
          continue;
        }
        if (!std::exchange(has_attributes, true)) out_.append(",\"attributes\":{\"attr\":{");
        write_name(*key);
        write_values(texts[sample], key->declaration);
      }
      if (has_attributes) close_attributes();
      out_.append("},");
    }
    close_with(']', out_);
  }

 private:
  using Texts = std::span<const std::string_view>;

  void write_listed(std::string_view text, bool may_be_escaped = false) {
    json_.string(text, may_be_escaped);
    out_.append(',');
  }

  void write_int64(std::string_view lead, std::int64_t number) {
    out_.append(lead);
    write_clean_string(std::to_string(number), out_);
  }

  // Writes nothing and returns false for text that no double holds.
  bool write_double(std::string_view text) {
    if (write_number(text, false, out_)) return true;
    if (!parse_non_finite(text)) return false;
    json_.element(text, Type::number);
    return true;
  }

  // Writes `lead` and a list, or nothing if `write` refuses one of the parts that `cut` gives it.
  template <typename Cut, typename Write>
  bool write_list_if_sound(std::string_view lead, Cut cut, Write write) {
    const std::size_t start = out_.size();
    bool is_sound = true;
    out_.append(lead);
    cut([&](std::string_view part) {
      is_sound &= write(part);
      out_.append(',');
    });
    close_with(']', out_);
    if (!is_sound) out_.resize(start);
    return is_sound;
  }

  bool write_int32(std::string_view text) {
    return is_int32(parse_integer(text)) && write_number(text, true, out_);
  }

  void write_filters(std::string_view column) {
    const bool is_applied = !column.empty() && !is_missing(column);
    out_.append(is_applied ? ",\"filtersApplied\":true" : ",\"filtersApplied\":false");
    out_.append(column == "PASS" ? ",\"filtersPassed\":true" : ",\"filtersPassed\":false");
    out_.append(",\"filtersFailed\":[");
    for_each_name<';'>(column, [&](auto name) {
      if (name != "PASS") write_listed(name);
    });
    close_with(']', out_);
  }

  void write_structure(const InfoEntry& entry) {
    const std::string_view name = entry.key->name, text = entry.text;
    if (name == "SVTYPE" && !is_missing(text)) {
      out_.append(",\"variantType\":");
      json_.string(text, true);
    } else if (name == "SVLEN") {
      if (const auto length = parse_integer(text.substr(0, text.find(',')))) {
        write_int64(",\"svlen\":", *length);
      }
    } else if (name == "CIPOS" || name == "CIEND") {
      write_list_if_sound(
          name == "CIPOS" ? ",\"cipos\":[" : ",\"ciend\":[",
          [&](auto visit) { split<','>(text, visit); },
          [&](auto part) { return write_int32(part); });
    }
  }

  void write_attributes(std::span<const InfoEntry> info) {
    out_.append(",\"attributes\":{\"attr\":{");
    const std::string_view quality = variant_.columns().qual;
    if (variant_.rules().sends(Member::qual) && !quality.empty() && !is_missing(quality)) {
      out_.append("\"QUAL\":");
      write_values(quality, {Type::number});
    }
    for (const InfoEntry& entry : info) {
      entry.key->name == "QUAL" ? out_.append("\"INFO/QUAL\":") : write_name(*entry.key);
      write_values(entry.text,
                   entry.is_flag() ? Declaration{Type::boolean} : entry.key->declaration);
    }
    close_attributes();
  }

  void close_attributes() {
    close_with('}', out_);
    out_.append('}');
  }

  void write_name(const Key& key) {
    key.write_lead(out_);
    variant_.mended_text |= key.is_mended;
  }

  void write_values(std::string_view text, Declaration declaration) {
    out_.append("{\"values\":[");
    const auto write = [&](std::string_view part) {
      write_value(part, declaration.type);
      out_.append("},");
    };
    declaration.is_list ? for_each_part(text, write) : write(text);
    close_with(']', out_);
    out_.append("},");
  }

  static void for_each_part(std::string_view text, auto visit) {
    if (!text.empty()) split<','>(text, visit);
  }

  void write_value(std::string_view text, Type type) {
    if (type == Type::boolean) return out_.append("{\"boolValue\":true");
    if (is_missing(text) || (text.empty() && type != Type::string)) {
      return out_.append("{\"nullValue\":\"NULL_VALUE\"");
    }
    if (const auto number = type == Type::integer ? parse_integer(text) : std::nullopt) {
      if (!is_int32(number)) return write_int64("{\"int64Value\":", *number);
      out_.append("{\"int32Value\":");
      return json_.element(text, type);
    }
    if (type == Type::number) {
      const std::size_t start = out_.size();
      out_.append("{\"doubleValue\":");
      if (write_double(text)) return;
      out_.resize(start);
    }
    out_.append("{\"stringValue\":");
    json_.string(text, true);
  }

  bool write_genotype(std::string_view text) {
    // From VCF 4.4, the first allele may say how it is phased too.
    if (text.starts_with('|') || text.starts_with('/')) text.remove_prefix(1);
    const auto cut = [&](auto visit) {
      const char* const end = text.data() + text.size();
      for (const char *at = text.data(), *stop; at <= end; at = stop + 1) {
        stop = find<'/', '|'>(at, end);
        visit(std::string_view(at, stop));
      }
    };
    return write_list_if_sound(",\"genotype\":[", cut, [&](std::string_view allele) {
      if (allele.size() == 1 && is_digit(allele[0])) {
        out_.append(allele[0]);
      } else if (is_missing(allele)) {
        out_.append("null");
      } else {
        return write_int32(allele);
      }
      return true;
    });
  }

  bool write_likelihoods(std::string_view text) {
    return !is_missing(text) &&
           write_list_if_sound(
               ",\"genotypeLikelihood\":[", [&](auto visit) { split<','>(text, visit); },
               [&](auto part) { return write_double(part); });
  }

  Variant& variant_;
  Buffer& out_;
  JsonValues json_;
};

}  // namespace

void Ga4ghSink::write_members(Record& record, const Line& line, const Locator& locator) {
  Variant& variant = Variant::of(record);
  if (!variant.rules().shows(Member::chrom) || !variant.rules().shows(Member::pos)) {
    throw std::invalid_argument("a GA4GH variant needs CHROM and POS");
  }
  id_prefix_ = locator.prefix;
  if (sealed_cursors) id_prefix_.replace(2, id_prefix_.npos, 8, '\0');
  for (int shift = 56; shift >= 0; shift -= 8) {
    id_prefix_ += static_cast<char>(variant.columns().position >> shift);
  }
  id_prefix_ += variant.columns().chrom;
  out.append(",\"id\":");
  write_string(set_id_, out);
  out.end()[-1] = ':';
  write_cursor(id_prefix_, sealed_cursors ? 0 : locator.address_after(line.end), out);
  if (sealed_cursors) {
    out.append('.');
    write_cursor_after(line, locator, out);
  }
  out.append("\",\"variantSetId\":");
  write_string(set_id_, out);

  Message message(variant, out);
  message.write_site();
  if (variant.rules().sends(Member::calls)) message.write_calls(call_sets_);
}

}  // namespace streamapi
