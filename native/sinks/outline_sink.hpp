#pragma once

#include <limits>
#include <map>

#include "rules/plan.hpp"
#include "select/sink.hpp"

namespace streamapi {

// What a key filter holds for the keys that equal a literal: text, or a JSON number or boolean.
std::vector<std::uint64_t> hashes_equal_to(std::string_view literal);

// Gathers what the block index keeps of a block: its times, its keys and its variants' places.
class OutlineSink final : public Sink {
 public:
  static constexpr double kInfinity = std::numeric_limits<double>::infinity();

  struct PlaceFields {
    FieldId contig, first, last;
  };
  struct Range {
    double least = kInfinity;
    double most = -kInfinity;

    void widen(double value) {
      least = std::min(least, value);
      most = std::max(most, value);
    }
  };

  OutlineSink(const Plan& plan, std::optional<PlaceFields> place)
      : time_(plan.time), key_(plan.key), place_(place) {}

  void add(Record& record, const Line&, const Locator&) override;
  std::string key_filter(std::size_t most_bytes);

  Range times;
  std::map<std::string, Range, std::less<>> places;
  // A time or position did not parse, which a stream may have to warn of.
  bool has_unparsed = false;

 private:
  void add_place(Record& record);

  const std::optional<FieldId> time_, key_;
  const std::optional<PlaceFields> place_;
  std::vector<std::uint64_t> key_hashes_;
};

}  // namespace streamapi
