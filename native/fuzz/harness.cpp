#include "fuzz/harness.hpp"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <utility>

#include "fuzz/json_check.hpp"
#include "parsers/feed.hpp"
#include "scan/kernels.hpp"
#include "sinks/json_sinks.hpp"
#include "stages/throttle.hpp"

namespace streamapi::fuzz {
namespace {

constexpr std::size_t kFlagBytes = 3;

struct Result {
  std::string records;
  std::vector<std::pair<NoticeKind, std::size_t>> notices;

  bool operator==(const Result&) const = default;
};

Result run(const Plan& plan, const Block& block, bool thins, std::size_t limit) {
  Throttle throttle(Stage::Place::selected, 10, 60);
  Pass pass;
  pass.limit = limit;
  if (thins) pass.stages = {&throttle};
  Result result;
  while (pass.begin < block.end) {
    NdjsonSink sink(/*with_cursors=*/true);
    const Outcome outcome = select(plan, block, pass, sink);
    require(outcome.consumed > pass.begin, "a pass moves on");
    require(block.text()[outcome.consumed - 1] == '\n', "a pass stops at a line end");
    require(std::cmp_equal(std::ranges::count(sink.out.view(), '\n'), outcome.records),
            "a record is one line");
    result.records += sink.out.view();
    for (const Notice& notice : outcome.notices) {
      // The other kinds come once in each pass.
      if (notice.kind == NoticeKind::malformed_line || notice.kind == NoticeKind::invalid_utf8) {
        result.notices.emplace_back(notice.kind, notice.offset);
      }
    }
    pass.begin = outcome.consumed;
  }
  return result;
}

void check_record(std::string_view line, const Plan& plan) {
  const auto keys = object_keys(line);
  if (!keys) std::fprintf(stderr, "%.*s\n", static_cast<int>(line.size()), line.data());
  require(keys.has_value(), "a record is a JSON object in UTF-8");
  for (const std::string_view key : *keys) {
    require(key != "_stream", "no record looks like a control record");
    require(key == "_cursor" || !plan.hidden.contains(key), "a hidden key stays hidden");
    const std::string_view root = key.substr(0, key.find('.'));  // A key may be a member's path.
    require(key == "_cursor" || !plan.allowed || plan.allowed->contains(root),
            "only allowed keys go out");
  }
  require(std::ranges::count(*keys, "_cursor") == 1, "a record has one cursor");
}

std::shared_ptr<TopicMatcher> topics(std::initializer_list<const char*> patterns) {
  auto matcher = std::make_shared<TopicMatcher>();
  for (const char* pattern : patterns) matcher->subscribe(pattern, 0);
  return matcher;
}

Expression::Pointer condition(Plan& plan) {
  const auto field = [&](const char* name) { return plan.add_field(name, /*raw=*/false); };
  return Expression::any_of({
      Expression::compare(field("n"), Operator::greater, {"2.5"}, false),
      Expression::compare(field("i"), Operator::equal, {"1", "x"}, false),
      Expression::compare(field("k"), Operator::glob, {"a*?[b-d]*"}, false),
      Expression::all_of(
          {Expression::has(field("w")),
           Expression::negate(Expression::compare(field("b"), Operator::less, {"true"}, true))}),
  });
}

}  // namespace

Input::Input(std::span<const std::uint8_t> bytes) {
  const std::size_t flag_bytes = std::min(kFlagBytes, bytes.size());
  for (const std::uint8_t byte : bytes.first(flag_bytes)) flags_ = flags_ << 8 | byte;
  text.assign(bytes.begin() + static_cast<std::ptrdiff_t>(flag_bytes), bytes.end());
  if (!text.ends_with('\n')) text += '\n';
}

bool Input::flag() {
  const bool bit = flags_ & 1;
  flags_ >>= 1;
  return bit;
}

Block Input::block(std::shared_ptr<Parser> parser) const {
  // The buffer has the exact size, so that AddressSanitizer sees a read past the padding.
  auto buffer = std::make_shared<Buffer>(text.size());
  buffer->append(text);
  return {buffer, 0, text.size(), std::move(parser), {"prefix", {{0, 0}}}};
}

void require(bool condition, const char* claim) {
  if (condition) return;
  std::fprintf(stderr, "untrue: %s\n", claim);
  std::abort();
}

void check_records(std::string_view lines, const Plan& plan) {
  while (!lines.empty()) {
    const std::size_t size = lines.find('\n');
    check_record(lines.substr(0, size), plan);
    lines.remove_prefix(size + 1);
  }
}

std::string check_reader(const Input& input, const std::shared_ptr<Parser>& parser,
                         const Plan& plan, bool thins) {
  static const std::vector<std::string> kernels = available_kernels();
  Block block = input.block(parser);
  use_kernel(kernels.front());
  const Result expected = run(plan, block, thins, SIZE_MAX);
  for (const std::string& kernel : std::span(kernels).subspan(1)) {
    use_kernel(kernel);
    require(run(plan, block, thins, SIZE_MAX) == expected, "the kernels agree");
  }
  block.parse_once();
  require(run(plan, block, thins, 1) == expected, "resuming on shared rows changes nothing");
  check_records(expected.records, plan);
  return expected.records;
}

void check_cells(Input& input, const std::shared_ptr<CellParser>& parser) {
  if (input.flag()) {
    parser->types = {{"i", Type::integer},
                     {"n", Type::number},
                     {"b", Type::boolean},
                     {"j", Type::json},
                     {"w", Type::number}};
  }
  if (input.flag()) parser->extracts.push_back({PaddedName("w"), PaddedName("j"), 1});
  if (input.flag()) parser->time_notation.order = DateOrder::day_first;

  Plan plan;
  plan.time = plan.add_field("t", true);
  plan.key = plan.add_field("k", true);
  plan.topic = {*plan.key, ".", plan.add_field("i", true)};
  if (input.flag()) plan.hidden = {"views", "s"};
  if (input.flag()) plan.allowed = StringSet{"t", "k", "n", "j", "w"};
  if (input.flag()) plan.projection = StringMap<std::uint32_t>{{"j", 0}, {"s", 1}, {"k", 2}};
  if (input.flag()) plan.query.where = condition(plan);
  if (input.flag()) plan.query.since = 1e9;
  if (input.flag()) plan.grant.topics = topics({"*.1", "a.#"});
  if (input.flag()) plan.shard = Shard{0, 2};
  if (input.flag()) plan.longest_line = 100;
  if (input.flag()) {
    plan.pedigrees = std::make_shared<PedigreeEvaluator>(std::vector<std::string>{"p", "q", "pq"},
                                                         std::vector<std::string>{"p", "q"});
    plan.pedigree = plan.add_field("pedigree", true);
    plan.views = plan.add_field("views", true);
  }
  if (input.flag() && std::dynamic_pointer_cast<FeedParser>(parser)) {
    plan.grant.where = Expression::compare(*plan.key, Operator::glob, {"*a*"}, false);
    plan.grant.needle = "a";
  }
  check_reader(input, parser, plan, /*thins=*/input.flag());
}

}  // namespace streamapi::fuzz
