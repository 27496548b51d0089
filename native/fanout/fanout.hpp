// Takes live blocks to the followers that have caught up.
//
// Followers who are owed the same bytes form an audience. A round selects and encodes once for each
// audience that the blocks concern, and then writes its sockets without ever waiting. It handles
// only the common case. Whatever else happens, it reports: the caller then takes those followers
// out, and steps their streams one by one.
//
// One thread owns a Fanout and its audiences. Only a Tally may be read from others.
#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "fanout/budget.hpp"
#include "fanout/envelope.hpp"
#include "fanout/writer.hpp"
#include "select/sealed_cursors.hpp"
#include "select/select.hpp"

namespace streamapi {

// The search for fields that a query names; see query/unknown_fields.py.
struct Search {
  std::vector<FieldId> unmet;
  std::size_t witnesses = 0;
  std::size_t enough = 0;  // witnesses, for a warning of the fields that are then unmet
};

// What each member of an audience has been given since the audience was formed.
struct Tally {
  std::atomic<std::uint64_t> records = 0;
  std::atomic<std::uint64_t> bytes = 0;  // of the records alone
  std::atomic<std::uint64_t> denied = 0;
  std::atomic<double> sent_at = 0;  // the time of the last round that had something for it
  Search search;                    // Only the Fanout's thread may read this.
};

using AudienceId = TopicMatcher::Subscriber;

// The plan, sink and stages outlive the audience. The sink is its own, and takes all its passes.
struct AudienceOptions {
  const Plan* plan;
  Sink* sink;
  std::vector<std::string> patterns;  // outside these topics, no record concerns it
  std::size_t checkpoint;             // which of a round's checkpoints follows its records
  // Warnings that a stream gives only once, and that its members have had.
  std::vector<std::pair<NoticeKind, std::string>> warned;
  std::vector<Stage*> stages = {};  // None of them may change as it judges.
};

struct LiveBlock {
  const Block* block;                      // after `parse_once`
  std::shared_ptr<SealedCursors> cursors;  // where the dataset has a secret
};

struct Round {
  const Plan* topics;  // makes a record's topic
  std::vector<LiveBlock> blocks;
  std::unordered_map<std::size_t, std::string> checkpoints;
  double time;
};

struct RoundReport {
  // Bytes that some sockets did not take whole. They count as given, and the caller owes the rest.
  struct Shortfall {
    std::string wire;
    std::vector<ShortWrite> sockets;
  };

  // These met a warning or the like. They were given nothing, and must be removed before the
  // next round.
  std::vector<AudienceId> passed_over;
  std::vector<AudienceId> costly;  // they were served, but have overdrawn their budget
  std::vector<Shortfall> shortfalls;
  std::vector<std::pair<AudienceId, std::string>> relayed;  // bodies for the caller to pass on
};

class Fanout {
 public:
  // A large audience's sockets are written by up to this many threads.
  explicit Fanout(std::size_t threads = 1) : threads_(threads) {}

  std::shared_ptr<Tally> add_audience(AudienceId id, AudienceOptions options);
  void remove_audience(AudienceId id);
  // The audience is passed over in the round that would bring enough witnesses.
  void search(AudienceId id, std::vector<FieldId> fields, std::size_t enough);

  // The socket stays open until it is removed.
  void add_socket(AudienceId id, int socket, Envelope envelope);
  void remove_socket(AudienceId id, int socket);
  // Whether it has members whose bytes only the caller can write, as with TLS or compression.
  void set_relayed(AudienceId id, bool is_relayed);

  RoundReport run(const Round& round);

 private:
  struct Audience {
    AudienceOptions options;
    std::shared_ptr<Tally> tally = std::make_shared<Tally>();
    std::array<std::vector<int>, kEnvelopes> sockets{};
    bool is_relayed = false;
    Budget budget{};
  };
  struct Place {
    Envelope envelope;
    std::size_t index;
  };

  std::vector<AudienceId> concerned(const Round& round) const;
  bool encode(Audience& audience, const Round& round);
  void write(const std::vector<int>& sockets, Envelope envelope, RoundReport& report);

  std::size_t threads_;
  std::unordered_map<AudienceId, Audience> audiences_;
  std::unordered_map<int, Place> places_;
  TopicMatcher matcher_;
  Buffer body_;
  std::string wire_;
};

}  // namespace streamapi
