#include "select/select.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "scan/crc32.hpp"
#include "scan/sieve.hpp"
#include "select/blind_sieve.hpp"
#include "select/timer.hpp"
#include "select/topic.hpp"

namespace streamapi {
namespace {

// Text is parsed this much at a time, so that it is still in cache when it is encoded.
constexpr std::size_t kStride = 16 << 10;
constexpr std::size_t kSievedStride = 128 << 10;
constexpr std::size_t kSkimmedStride = 32 << 10;
constexpr std::size_t kLargeBlock = 2 << 20;
// A pass stops early at either of these, which bounds a batch whatever the block holds.
constexpr std::size_t kFullBytes = 3 << 20;
constexpr std::size_t kFullNotices = 1000;

class Selection {
 public:
  Selection(const Plan& plan, const Block& block, const Pass& pass, const Rows& rows, Sink& sink)
      : plan_(plan),
        block_(block),
        pass_(pass),
        rows_(rows),
        sink_(sink),
        record_(rows.bind(plan)),
        candidate_(plan, block, *record_),
        unmet_(pass.watched) {
    for (Stage* const stage : pass.stages) {
      stages_[static_cast<std::size_t>(stage->place)].push_back(stage);
      warns_of_times_ |= stage->warns_of_bad_times();
    }
  }

  // A line without this text matters to no rule. The query's own would pass over witnesses.
  std::string_view needle() const {
    if (!stages_at(Stage::Place::read).empty()) return {};
    if (!plan_.grant.needle.empty()) return plan_.grant.needle;
    return unmet_.empty() ? plan_.query.needle : plan_.witnesses.needle;
  }

  bool may_skim() const {
    return !plan_.skimmed.empty() && unmet_.empty() && stages_at(Stage::Place::read).empty();
  }

  // Goes through the rows as now parsed. False once the pass must stop.
  bool visit_rows() {
    const std::vector<Line>& lines = rows_.lines;
    for (auto line = std::ranges::lower_bound(lines, pass_.begin, {}, &Line::begin);
         line != lines.end() && line->begin < pass_.end; ++line) {
      line_ = &*line;
      if (!visit(static_cast<std::size_t>(line - lines.begin()))) return false;
      if (sink_.out.size() >= kFullBytes || outcome.notices.size() >= kFullNotices ||
          timer_.has_run_out()) {
        return stop(Stop::full, line->end);
      }
    }
    return true;
  }

  Outcome finish() {
    outcome.records -= std::exchange(sink_.declined, 0);
    outcome.losses = sink_.losses();
    return std::move(outcome);
  }

  Outcome outcome;

 private:
  bool visit(std::size_t row) {
    const bool too_long = line_->is_longer_than(plan_.longest_line);
    const char* const fault = line_->fault || !plan_.is_restricted ? line_->fault : line_->doubt;
    if (too_long || fault != nullptr) {
      notice(NoticeKind::malformed_line, too_long ? "longer than the line limit" : fault);
      outcome.notices.back().line = block_.text().substr(line_->begin, line_->end - line_->begin);
      return !pass_.stop_at_malformed || stop(Stop::malformed, line_->begin);
    }
    candidate_.move_to(row, *line_);
    candidate_.is_granted = is_granted();
    Verdict verdict = judge(Stage::Place::read);
    if (verdict == Verdict::pass) outcome.admitted = line_->end;
    if (verdict != Verdict::pass || !candidate_.is_granted) {
      outcome.denied += verdict <= Verdict::drop;
      return goes_on_after(verdict);
    }

    // The query's filters keep no state, so asking them before the grant's stages changes no
    // result. History comes after those: as its edge slid through a window of `every`, it would
    // promote record after record.
    const bool is_recent = is_in_period(plan_.grant);
    candidate_.is_wanted = is_recent && is_asked_for();
    verdict = judge(Stage::Place::granted);
    if (verdict != Verdict::pass || !is_recent) return goes_on_after(verdict);
    report_unparsed();
    if (!unmet_.empty()) [[unlikely]] {
      look_for_watched();
    }
    if (!candidate_.is_wanted) return true;
    verdict = judge(Stage::Place::selected);
    if (verdict != Verdict::pass) return goes_on_after(verdict);

    if (outcome.records == pass_.limit) return stop(Stop::limit, line_->begin);
    sink_.add(*record_, *line_, block_.locator);
    outcome.ends.push_back({sink_.out.size(), line_->end});
    if (std::exchange(record_->mended_text, false)) notice(NoticeKind::invalid_utf8, "");
    return ++outcome.records < pass_.limit || pass_.look_ahead || stop(Stop::limit, line_->end);
  }

  bool is_granted() {
    if (plan_.pedigrees) {
      const std::string_view pedigree = text_of(plan_.pedigree);
      if (!plan_.pedigrees->accepts(pedigree, text_of(plan_.views))) return false;
    }
    if (!met_text_.empty()) met_text_.clear();
    return record_->passes_kind_rules() && passes(plan_.grant, nullptr) && !has_doubtful_time();
  }

  bool has_doubtful_time() {
    return plan_.doubtful_from && time() && *time() >= *plan_.doubtful_from &&
           is_numeric_time(text_of(*plan_.time));
  }

  [[gnu::noinline]] void look_for_watched() {
    if (!is_in_period(plan_.query) || !passes(plan_.witnesses, nullptr)) return;
    std::erase_if(unmet_, [&](FieldId field) {
      const bool is_met = !record_->values(field).empty();
      if (is_met) outcome.met.push_back(field);
      return is_met;
    });
    if (outcome.witnesses++ == 0 && !unmet_.empty()) {
      outcome.first_witness_names = record_->shown_names();
    }
  }

  bool is_asked_for() {
    if (!is_in_period(plan_.query) || !passes(plan_.query, &met_text_)) return false;
    if (!plan_.shard) return true;
    // Records with no key go to shard 0, so that the shards together lose nothing.
    return crc32(text_of(*plan_.key)) % plan_.shard->count == plan_.shard->index;
  }

  bool passes(const Filter& filter, std::unordered_set<FieldId>* met_text) {
    if (filter.topics) {
      make_topic(plan_, *record_, topic_);
      if (!filter.topics->matches(topic_)) return false;
    }
    return !filter.where || filter.where->evaluate(*record_, met_text) == Truth::yes;
  }

  bool is_in_period(const Filter& filter) {
    if (!filter.since && !filter.until) return true;
    const std::optional<double> when = time();
    return when && (!filter.since || *when >= *filter.since) &&
           (!filter.until || *when < *filter.until);
  }

  const std::vector<Stage*>& stages_at(Stage::Place place) const {
    return stages_[static_cast<std::size_t>(place)];
  }

  Verdict judge(Stage::Place place) {
    for (Stage* const stage : stages_at(place)) {
      if (const Verdict verdict = stage->judge(candidate_); verdict != Verdict::pass)
        return verdict;
    }
    return Verdict::pass;
  }

  bool goes_on_after(Verdict verdict) {
    if (verdict <= Verdict::drop) return true;
    outcome.next_time = time();
    return stop(verdict == Verdict::wait ? Stop::wait : Stop::end, line_->begin);
  }

  // Only records that the user may see give these warnings.
  void report_unparsed() {
    for (const FieldId field : met_text_) {
      if (reported_.insert(field).second)
        notice(NoticeKind::not_a_number, plan_.fields[field].name);
    }
    if (warns_of_times_ && !time() && !text_of(*plan_.time).empty()) {
      warns_of_times_ = false;
      notice(NoticeKind::not_a_time, plan_.fields[*plan_.time].name);
    }
  }

  std::string_view text_of(FieldId field) { return record_->text_of(field); }
  std::optional<double> time() { return candidate_.time(); }

  void notice(NoticeKind kind, std::string detail) {
    outcome.notices.push_back({kind, line_->begin, std::move(detail), {}});
  }

  bool stop(Stop reason, std::size_t consumed) {
    outcome.stop = reason;
    outcome.consumed = consumed;
    return false;
  }

  const Plan& plan_;
  const Block& block_;
  const Pass& pass_;
  const Rows& rows_;
  Sink& sink_;
  const std::unique_ptr<Record> record_;
  Candidate candidate_;
  std::array<std::vector<Stage*>, Stage::kPlaces> stages_;
  std::vector<FieldId> unmet_;
  PassTimer timer_{pass_.seconds};
  const Line* line_ = nullptr;
  std::string topic_;
  std::unordered_set<FieldId> met_text_;
  std::unordered_set<FieldId> reported_;
  bool warns_of_times_ = plan_.query.since || plan_.query.until;  // until it has, once
};

}  // namespace

Outcome select(const Plan& plan, const Block& block, const Pass& pass, Sink& sink) {
  // JSON is a little longer than its text, but blocks are only large while little comes out.
  const std::size_t size = block.end - block.begin;
  sink.out.reserve(size < kLargeBlock ? size * 3 / 2 : kLargeBlock / 2);
  sink.begin_pass();
  sink.time_notation = block.parser->time_notation;
  const Rows* shared = block.shared_rows();
  const std::unique_ptr<Rows> own = shared ? nullptr : block.parser->make_rows();
  Selection selection(plan, block, pass, shared ? *shared : *own, sink);
  const std::size_t last = selection.outcome.consumed = std::min(pass.end, block.end);
  if (shared) {
    selection.visit_rows();
    return selection.finish();
  }
  const std::string_view text = block.text();
  const auto line_end_from = [&](std::size_t offset, std::size_t bound) {
    return text.find('\n', std::min(offset, bound - 1)) + 1;
  };
  std::optional<BlindSieve> blind;
  bool is_worth_sieving = true, is_worth_skimming = true;
  // The first strides are short, since they show whether a sieve pays, and a page may end soon.
  std::size_t stride = kStride;
  for (std::size_t begin = std::max(pass.begin, block.begin), end; begin < last; begin = end) {
    end = line_end_from(begin + stride, last);
    std::size_t kept_bytes = 0;
    const bool may_be_too_long = end - begin > plan.longest_line;
    const std::string_view needle = is_worth_sieving && !may_be_too_long ? selection.needle() : "";
    const bool skims =
        needle.empty() && is_worth_skimming && !may_be_too_long && selection.may_skim();
    if (skims && !blind) blind.emplace(plan);
    if (!needle.empty()) stride = kSievedStride;
    if (skims) stride = kSkimmedStride;
    for (LineRun run :
         skims ? blind->sieve(text, begin, end) : sieve_lines(text, begin, end, needle)) {
      kept_bytes += run.end - run.begin;
      if (skims || !plan.grant.needle.empty()) selection.outcome.denied += run.lines_passed_over;
      while (run.begin < run.end) {
        const std::size_t parsed = line_end_from(run.begin + kStride, run.end);
        own->parse(text, std::exchange(run.begin, parsed), parsed);
        if (!selection.visit_rows()) return selection.finish();
      }
    }
    if (2 * kept_bytes <= end - begin) continue;
    if (!needle.empty()) {
      is_worth_sieving = false;
      stride = kStride;
    }
    if (skims) is_worth_skimming = false;
  }
  return selection.finish();
}

}  // namespace streamapi
