// A summary is made in two stages. On the pool, a SummarySink turns a block's records into a
// digest: their values, hashed or parsed. Then a Summary takes the digests in the stream's order.
// So the answer depends on the records alone, not on threads or on where blocks end, and a block
// that is run again for a `limit` counts once.
#pragma once

#include <variant>

#include "rules/expression.hpp"
#include "select/sink.hpp"
#include "sketches/count_min.hpp"
#include "sketches/digest.hpp"
#include "sketches/filters.hpp"
#include "sketches/histogram.hpp"
#include "sketches/hyperloglog.hpp"
#include "sketches/minhash.hpp"

namespace streamapi {

enum class Measure : std::uint8_t { distinct, top, histogram, timeline, repeats, overlap };

struct Question {
  Measure measure;
  FieldId field;
};

class SummarySink final : public Sink {
 public:
  // The expressions say which records are the query's own, and which are those of `versus`.
  SummarySink(std::vector<Question> questions, Expression::Pointer own, Expression::Pointer versus)
      : questions_(std::move(questions)), own_(std::move(own)), versus_(std::move(versus)) {}

  void add(Record& record, const Line&, const Locator&) override;

 private:
  // A value's JSON; of a string, without its quotes.
  struct Sent {
    std::string_view text;
    bool is_string;
    std::uint64_t hash;
  };

  void note(digest::TallyId tally, Measure measure, Record& record, std::span<const Value> values);
  Sent shortened(const Value& value, Sent sent);
  std::optional<Sent> as_sent(const Value& value, Record& record);

  const std::vector<Question> questions_;
  const Expression::Pointer own_, versus_;
  Buffer json_;
};

struct Bins {
  Histogram histogram;
  std::uint64_t unparsed = 0;
};

struct Repeats {
  static constexpr std::int64_t kWindow = 100'000;
  static constexpr double kFalseRate = 0.001;

  void add(std::uint64_t hash);
  Estimate share() const;

  StableBloomFilter filter{kWindow, kFalseRate};
  std::uint64_t records = 0, seen = 0, fading = 0;
};

class Summary {
 public:
  // A label in a CountMin is JSON, with this after it where the value was cut short.
  static constexpr char kCut = '~';
  static constexpr std::size_t kLongestLabel = 256;
  using Tally = std::variant<HyperLogLog, CountMin, Bins, Repeats, MinHash>;

  explicit Summary(std::vector<Measure> asked);

  // `digest` is the output of a sink whose questions have these measures.
  void absorb(std::string_view digest);

  const std::vector<Measure> measures;
  std::vector<Tally> tallies;  // one for each measure, and for `overlap` a second, of `versus`
  std::uint64_t count = 0;
};

}  // namespace streamapi
