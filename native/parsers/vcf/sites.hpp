// Lines without their calls, for the sites cache (sources/index/sites.py).
//
// A line keeps its first eight columns, and kNoCalls stands for the rest. It stays whole if the
// rest matters even to a plan that needs no calls: if it is malformed or over the line limit, or
// FORMAT LEN may give its end. Each line has a place: how far its start lies past the line before
// it in the file, and its end past its start, as two 64-bit differences of addresses.
#pragma once

#include <string>

#include "encode/cursor.hpp"
#include "parsers/vcf/parser.hpp"
#include "rules/plan.hpp"

namespace streamapi::vcf {

// Says whether a rule or, with `sends`, the output can depend on any sample's column.
bool needs_calls(const Plan& plan, bool sends);

struct Sites {
  std::string text, places;
};

struct Stretch {
  std::uint64_t address;  // after the line before its first
  std::string_view text, places;
};

// The lines are text[begin...], and follow `address`.
Sites abridge(const VcfParser& parser, std::string_view text, std::size_t begin,
              const Locator& locator, std::uint64_t address, std::size_t longest_line);

// Appends a stretch's lines to `text`, and their addresses to `locator`.
void append_sites(const Stretch& stretch, Buffer& text, Locator& locator);

}  // namespace streamapi::vcf
