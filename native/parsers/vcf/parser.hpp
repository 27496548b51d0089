// VCF text, cut into its fixed columns. INFO and the samples are left whole, for a Variant to
// read as far as its plan needs.
//
//   CHROM POS ID REF ALT QUAL FILTER INFO [FORMAT sample...]
#pragma once

#include "parsers/parser.hpp"
#include "parsers/vcf/roster.hpp"
#include "scan/strings.hpp"

namespace streamapi::vcf {

// What the header says of an INFO or FORMAT key. The default is that of an undeclared one.
struct Declaration {
  Type type = Type::string;  // boolean for a flag
  bool is_list = false;
  bool is_declared = false;
};

// How the parts of a key's value go with the line's alleles.
struct Spread {
  enum class Kind : std::uint8_t {
    unknown,
    one,
    fixed,
    per_alt,
    per_allele,
    per_genotype,
    // Annotations, whose subfield at `place` is such as T, or such as 100A>T.
    by_allele_name,
    by_change,
  };

  bool is_annotation() const { return kind >= Kind::by_allele_name; }

  Kind kind = Kind::unknown;
  std::size_t place = 0;
  std::optional<std::size_t> number_place{};  // of VEP's ALLELE_NUM
};

// In an abridged line, this is the ninth column and the last.
inline constexpr char kNoCalls = 0x1f;

class VcfParser final : public Parser {
 public:
  std::unique_ptr<Rows> make_rows() const override;
  std::size_t sample_count() const { return samples->size(); }

  StringMap<Declaration> info;
  StringMap<Declaration> calls;
  StringMap<Spread> info_spreads, call_spreads;
  StringMap<std::size_t> subfields;  // the place of each part of an annotation, such as CSQ.IMPACT
  std::shared_ptr<const Roster> samples = std::make_shared<Roster>(std::vector<std::string>());
  bool is_ragged = false;            // columns after the last sample are dropped
  bool is_abridged = false;          // its lines come from the sites cache; see sites.hpp
  bool has_percent_escapes = false;  // from VCF 4.3
};

struct Columns {
  std::string_view chrom, pos, id, ref, alt, qual, filter, info, format;
  std::string_view samples;  // exactly sample_count columns
  std::int64_t position;
};

class VcfRows final : public Rows {
 public:
  explicit VcfRows(const VcfParser& layout) : parser(layout) {}

  void parse(std::string_view block, std::size_t begin, std::size_t end) override;
  std::unique_ptr<Record> bind(const Plan& plan) const override;

  const VcfParser& parser;
  std::vector<Columns> columns;  // one for each line
};

}  // namespace streamapi::vcf
