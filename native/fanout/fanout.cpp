#include "fanout/fanout.hpp"

#include <algorithm>
#include <stdexcept>

#include "select/topic.hpp"

namespace streamapi {
namespace {

constexpr std::size_t kKeptScratch = 1 << 20;

bool needs_warning(const Outcome& outcome, const AudienceOptions& options) {
  return !outcome.losses.empty() || std::ranges::any_of(outcome.notices, [&](const Notice& notice) {
    return std::ranges::count(options.warned, std::pair(notice.kind, notice.detail)) == 0;
  });
}

struct Counts {
  std::size_t records = 0;
  std::size_t denied = 0;
  Search search;
};

// Gives nothing where the members must each make these passes, and meet what happened in them.
std::optional<Counts> select_all(const AudienceOptions& options, const Round& round,
                                 const Search& search) try {
  Counts counts{.search = search};
  Pass pass{.stages = options.stages, .watched = search.unmet};
  for (const auto& [block, cursors] : round.blocks) {
    options.sink->sealed_cursors = cursors;
    const Outcome outcome = select(*options.plan, *block, pass, *options.sink);
    if (outcome.stop != Stop::block_end || needs_warning(outcome, options)) return std::nullopt;
    counts.records += outcome.records;
    counts.denied += outcome.denied;
    counts.search.witnesses += outcome.witnesses;
    for (const FieldId field : outcome.met) std::erase(pass.watched, field);
    if (!pass.watched.empty() && counts.search.witnesses >= search.enough) return std::nullopt;
  }
  counts.search.unmet = std::move(pass.watched);
  options.sink->flush();
  return counts;
} catch (const std::exception&) {
  return std::nullopt;
}

}  // namespace

std::shared_ptr<Tally> Fanout::add_audience(AudienceId id, AudienceOptions options) {
  if (audiences_.contains(id)) throw std::invalid_argument("each audience has an id of its own");
  for (const std::string& pattern : options.patterns) matcher_.subscribe(pattern, id);
  return audiences_.emplace(id, Audience{std::move(options)}).first->second.tally;
}

void Fanout::remove_audience(AudienceId id) {
  const Audience& audience = audiences_.at(id);
  for (const std::string& pattern : audience.options.patterns) matcher_.unsubscribe(pattern, id);
  for (const std::vector<int>& sockets : audience.sockets) {
    for (const int socket : sockets) places_.erase(socket);
  }
  audiences_.erase(id);
}

void Fanout::search(AudienceId id, std::vector<FieldId> fields, std::size_t enough) {
  const Audience& audience = audiences_.at(id);
  for (const FieldId field : fields) {
    if (field >= audience.options.plan->fields.size()) {
      throw std::invalid_argument("the plan lacks a watched field");
    }
  }
  audience.tally->search = {std::move(fields), 0, enough};
}

void Fanout::add_socket(AudienceId id, int socket, Envelope envelope) {
  std::vector<int>& sockets = audiences_.at(id).sockets.at(static_cast<std::size_t>(envelope));
  if (!places_.emplace(socket, Place{envelope, sockets.size()}).second) {
    throw std::invalid_argument("a socket is in one audience at a time");
  }
  sockets.push_back(socket);
}

void Fanout::remove_socket(AudienceId id, int socket) {
  const auto [envelope, index] = places_.at(socket);
  std::vector<int>& sockets = audiences_.at(id).sockets[static_cast<std::size_t>(envelope)];
  if (sockets.at(index) != socket) throw std::invalid_argument("it is another audience's socket");
  places_[sockets[index] = sockets.back()].index = index;
  sockets.pop_back();
  places_.erase(socket);
}

void Fanout::set_relayed(AudienceId id, bool is_relayed) {
  audiences_.at(id).is_relayed = is_relayed;
}

RoundReport Fanout::run(const Round& round) {
  RoundReport report;
  std::size_t bytes = 0;
  for (const LiveBlock& live : round.blocks) bytes += live.block->end - live.block->begin;
  for (const AudienceId id : concerned(round)) {
    Audience& audience = audiences_.at(id);
    audience.budget.start();
    if (!encode(audience, round)) {
      report.passed_over.push_back(id);
      continue;
    }
    if (audience.budget.charge(bytes)) report.costly.push_back(id);
    if (body_.size() == 0) continue;
    for (std::size_t envelope = 0; envelope < kEnvelopes; ++envelope) {
      write(audience.sockets[envelope], static_cast<Envelope>(envelope), report);
    }
    if (audience.is_relayed) report.relayed.emplace_back(id, body_.view());
  }
  if (bytes > kKeptScratch) {
    body_ = Buffer();
    std::string().swap(wire_);
  }
  return report;
}

// Gives audiences in the order of their ids, so that each waits about as long from one round to the
// next.
std::vector<AudienceId> Fanout::concerned(const Round& round) const {
  std::vector<AudienceId> ids;
  for (const LiveBlock& live : round.blocks) {
    const auto found = find_subscribers(*round.topics, *live.block, matcher_);
    if (!found) {
      for (const auto& [id, audience] : audiences_) ids.push_back(id);
      break;
    }
    ids.insert(ids.end(), found->begin(), found->end());
  }
  std::ranges::sort(ids);
  ids.erase(std::unique(ids.begin(), ids.end()), ids.end());
  return ids;
}

// Leaves the body empty where no record is chosen: a write would tell that hidden ones had come.
bool Fanout::encode(Audience& audience, const Round& round) {
  const AudienceOptions& options = audience.options;
  // Thousands of audiences need not hold a buffer each.
  body_.resize(0);
  std::swap(body_, options.sink->out);
  std::optional<Counts> counts = select_all(options, round, audience.tally->search);
  std::swap(body_, options.sink->out);
  options.sink->sealed_cursors = nullptr;
  if (!counts) return false;
  Tally& tally = *audience.tally;
  tally.search = std::move(counts->search);
  tally.denied += counts->denied;
  if (counts->records == 0) {
    body_.resize(0);
    return true;
  }
  tally.records += counts->records;
  tally.bytes += body_.size();
  tally.sent_at = round.time;
  body_.append(round.checkpoints.at(options.checkpoint));
  return true;
}

// A socket that fails is reported as one that took nothing, and the caller meets the error itself.
void Fanout::write(const std::vector<int>& sockets, Envelope envelope, RoundReport& report) {
  if (sockets.empty()) return;
  wire_.clear();
  wrap(envelope, body_.view(), wire_);
  std::vector<ShortWrite> short_writes = write_to_all(sockets, wire_, threads_);
  if (!short_writes.empty()) report.shortfalls.push_back({wire_, std::move(short_writes)});
}

}  // namespace streamapi
