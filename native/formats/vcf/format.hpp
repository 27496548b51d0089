// VCF text, cut into its fixed columns. INFO and the samples are left whole, for a Variant to
// read as far as its plan needs.
//
//   CHROM POS ID REF ALT QUAL FILTER INFO [FORMAT sample...]
#pragma once

#include "formats/format.hpp"
#include "scan/strings.hpp"

namespace streamapi::vcf {

// What the header says of an INFO or FORMAT key. The default is that of an undeclared one.
struct Declaration {
  Type type = Type::string;  // boolean for a flag
  bool is_list = false;
  bool is_declared = false;
};

class VcfFormat final : public Format {
 public:
  std::unique_ptr<Rows> make_rows() const override;

  StringMap<Declaration> info;
  StringMap<Declaration> calls;
  std::size_t sample_count = 0;
  bool has_percent_escapes = false;  // from VCF 4.3
};

struct Columns {
  std::string_view chrom, pos, id, ref, alt, qual, filter, info, format;
  std::string_view samples;  // exactly sample_count columns
  std::int64_t position;
};

class VcfRows final : public Rows {
 public:
  explicit VcfRows(const VcfFormat& layout) : format(layout) {}

  void parse(std::string_view block, std::size_t begin, std::size_t end) override;
  std::unique_ptr<Record> bind(const Plan& plan) const override;

  const VcfFormat& format;
  std::vector<Columns> columns;  // one for each line
};

}  // namespace streamapi::vcf
