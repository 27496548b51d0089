#include "parsers/vcf/parser.hpp"

#include "parsers/vcf/sites.hpp"
#include "parsers/vcf/values.hpp"
#include "parsers/vcf/variant.hpp"
#include "scan/lanes.hpp"

namespace streamapi::vcf {
namespace {

// BCF has this bound too. Without it, a short line could ask for keys times samples of nulls.
constexpr std::ptrdiff_t kMostFormatKeys = 255;

// Columns are counted even where nobody reads them: one too few or too many would shift a hidden
// sample's calls under a permitted sample's name.
const char* cut_samples(const char* at, const char* end, const VcfParser& parser,
                        Columns& columns) {
  const std::size_t count = parser.sample_count();
  const char* const format_end = find<'\t'>(at, end);
  std::size_t tabs = count_tabs({format_end, end});
  if (tabs == count + 1 && end[-1] == '\t') --tabs, --end;
  for (; parser.is_ragged && tabs > count; --end) tabs -= end[-1] == '\t';
  if (tabs != count) {
    return tabs < count ? "fewer samples than the header names"
                        : "more samples than the header names; to drop them, set ragged";
  }
  columns.format = {at, format_end};
  columns.samples = {std::min(format_end + 1, end), end};
  return std::count(at, format_end, ':') < kMostFormatKeys ? nullptr : "over 255 FORMAT keys";
}

const char* cut(std::string_view line, const VcfParser& parser, Columns& columns) {
  if (line.front() == '#') return "a header line among the records";
  const char* at = line.data();
  const char* const end = at + line.size();
  for (std::string_view* column : {&columns.chrom, &columns.pos, &columns.id, &columns.ref,
                                   &columns.alt, &columns.qual, &columns.filter, &columns.info}) {
    if (at > end) return "fewer than 8 tab-separated columns";
    const char* const stop = find<'\t'>(at, end);
    *column = {at, stop};
    at = stop + 1;
  }
  // In VCF output, a line that starts with a brace could pass for a control record.
  if (columns.chrom.empty() || line.front() == '{') return "CHROM is not a contig's name";
  if (columns.ref.empty()) return "REF is empty";
  const auto position = parse_integer(columns.pos);
  if (!position || *position < 0) return "POS is not a position";
  columns.position = *position;
  if (parser.is_abridged && end - at == 1 && *at == kNoCalls) return nullptr;
  return at > end && parser.sample_count() == 0
             ? nullptr
             : cut_samples(std::min(at, end), end, parser, columns);
}

}  // namespace

std::unique_ptr<Rows> VcfParser::make_rows() const { return std::make_unique<VcfRows>(*this); }

void VcfRows::parse(std::string_view block, std::size_t begin, std::size_t end) {
  lines.clear();
  columns.clear();
  for (std::size_t next = begin; begin < end; begin = next) {
    next = block.find('\n', begin) + 1;
    std::string_view line = block.substr(begin, next - 1 - begin);
    while (line.ends_with('\r')) line.remove_suffix(1);
    if (std::ranges::all_of(line, [](char byte) { return byte == ' ' || byte == '\t'; })) continue;
    lines.push_back({static_cast<std::uint32_t>(begin), static_cast<std::uint32_t>(next),
                     cut(line, parser, columns.emplace_back())});
  }
}

std::unique_ptr<Record> VcfRows::bind(const Plan& plan) const {
  if (parser.is_abridged && needs_calls(plan, /*sends=*/false)) {
    throw std::logic_error("a plan that needs calls was given lines without them");
  }
  return std::make_unique<Variant>(*this, plan);
}

}  // namespace streamapi::vcf
