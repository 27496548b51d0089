// Tests of the fan-out, through real sockets. The one argument names the test to run.
#include "fanout/fanout.hpp"

#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include <deque>
#include <map>
#include <random>
#include <thread>

#include "bench/require.hpp"
#include "parsers/feed.hpp"
#include "sinks/json_sinks.hpp"

namespace streamapi::bench {
namespace {

using namespace std::string_literals;

struct Pipe {
  Pipe() {
    int ends[2];
    require(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0, "a pair of sockets opens");
    server = ends[0];
    client = ends[1];
  }
  Pipe(const Pipe&) = delete;
  ~Pipe() {
    close(server);
    close(client);
  }

  // All that is there; or with no flags, all until the server's end is shut down.
  std::string read(int flags = MSG_DONTWAIT) const {
    std::string text;
    char buffer[4096];
    for (ssize_t count; (count = recv(client, buffer, sizeof buffer, flags)) > 0;) {
      text.append(buffer, static_cast<std::size_t>(count));
    }
    return text;
  }

  int server;
  int client;
};

struct CountingSink final : NdjsonSink {
  CountingSink() : NdjsonSink(/*with_cursors=*/false) {}
  void add(Record& record, const Line& line, const Locator& locator) override {
    ++added;
    on_add();
    NdjsonSink::add(record, line, locator);
  }

  std::size_t added = 0;
  std::function<void()> on_add = [] {};
};

std::unique_ptr<Block> parsed(std::string_view text) {
  auto buffer = std::make_shared<Buffer>(text.size());
  buffer->append(text);
  auto block = std::make_unique<Block>(buffer, 0, text.size(), std::make_shared<FeedParser>(),
                                       Locator{"prefix", {{0, 0}}});
  block->parse_once();
  return block;
}

// A record's topic is its field `k`, and a checkpoint is a dot on a line.
struct Rig {
  Rig() { topics.topic = {topics.add_field("k", /*raw=*/true)}; }

  // Its id is its place in `plans`. With a `granted` value, its grant shows only that `k`.
  std::shared_ptr<Tally> add(const std::string& pattern = "#", const std::string& granted = "") {
    Plan& plan = plans.emplace_back();
    if (!granted.empty()) {
      plan.grant.where =
          Expression::compare(plan.add_field("k", true), Operator::equal, {granted}, true);
    }
    return fanout.add_audience(plans.size() - 1, {&plan, &sinks.emplace_back(), {pattern}, 0, {}});
  }

  RoundReport run(const std::vector<std::string>& texts) {
    std::vector<std::unique_ptr<Block>> blocks;
    Round round{&topics, {}, {{0, ".\n"}}, 7};
    for (const std::string& text : texts)
      round.blocks.push_back({blocks.emplace_back(parsed(text)).get(), {}});
    return fanout.run(round);
  }

  Plan topics;
  std::deque<Plan> plans;
  std::deque<CountingSink> sinks;
  Fanout fanout;
};

std::string wrapped(Envelope envelope, const std::string& body) {
  std::string wire;
  wrap(envelope, body, wire);
  return wire;
}

void test_envelopes() {
  const auto text = [](std::size_t size) { return std::string(size - 1, 'x') + '\n'; };
  require(wrapped(Envelope::chunked, text(26)) == "1a\r\n" + text(26) + "\r\n", "a chunk");
  const std::map<std::size_t, std::string> heads = {{125, "\x82\x7d"},
                                                    {126, "\x82\x7e\0\x7e"s},
                                                    {65535, "\x82\x7e\xff\xff"},
                                                    {65536, "\x82\x7f\0\0\0\0\0\1\0\0"s}};
  for (const auto& [size, head] : heads) {
    require(wrapped(Envelope::binary_message, text(size)) == head + text(size), "a frame's size");
  }
  const auto message = [&](const std::string& body) {
    std::string frame = wrapped(Envelope::binary_message, body);
    frame[0] = '\x81';
    return frame;
  };
  const std::string half = text(kTextMessageBytes / 2), huge = text(kTextMessageBytes + 1);
  require(wrapped(Envelope::text_message, half + half + "a\n" + huge + "b\n") ==
              message(half + half) + message("a\n") + message(huge) + message("b\n"),
          "text is cut between lines");
}

void test_sharing() {
  Rig rig;
  const auto all = rig.add(), restricted = rig.add("#", "a"), elsewhere = rig.add("z");
  Pipe bare, chunked, leaver, narrow, asleep;
  rig.fanout.add_socket(0, leaver.server, Envelope::bare);
  rig.fanout.add_socket(0, bare.server, Envelope::bare);
  rig.fanout.add_socket(0, chunked.server, Envelope::chunked);
  rig.fanout.add_socket(1, narrow.server, Envelope::bare);
  rig.fanout.add_socket(2, asleep.server, Envelope::bare);
  rig.fanout.remove_socket(0, leaver.server);
  rig.fanout.set_relayed(0, true);

  const RoundReport report = rig.run({"k\ta\n", "k\tb\n"});
  const std::string body = "{\"k\":\"a\"}\n{\"k\":\"b\"}\n.\n";
  require(bare.read() == body && chunked.read() == wrapped(Envelope::chunked, body), "one write");
  require(report.relayed.size() == 1 && report.relayed[0].second == body, "the body is relayed");
  require(rig.sinks[0].added == 2, "an audience's records are encoded once");
  require(leaver.read().empty(), "a socket that has left gets nothing");
  require(asleep.read().empty() && rig.sinks[2].added == 0, "other topics cost no pass");
  require(narrow.read() == "{\"k\":\"a\"}\n.\n", "a grant holds");
  require(all->records == 2 && all->bytes == 20 && all->sent_at == 7, "the tally");

  rig.run({"k\tb\n"});
  require(narrow.read().empty(), "hidden records cause no write");
  require(restricted->records == 1 && restricted->denied == 2, "denied lines are counted");
}

void test_passing_over() {
  Rig rig;
  const auto failing = rig.add(), sound = rig.add(), elsewhere = rig.add("z");
  Pipe first, second;
  rig.fanout.add_socket(0, first.server, Envelope::bare);
  rig.fanout.add_socket(1, second.server, Envelope::bare);
  rig.sinks[0].on_add = [] { throw std::runtime_error("a sink fails"); };
  require(rig.run({"k\ta\n"}).passed_over == std::vector<AudienceId>{0}, "only it is passed over");
  require(first.read().empty() && !second.read().empty(), "the others are served");
  rig.fanout.remove_audience(0);

  require(rig.run({"k\ta\n", "k\ta\tcut\n"}).passed_over == std::vector<AudienceId>{1, 2},
          "a malformed line concerns everybody");
  require(second.read().empty() && sound->records == 1, "nothing of such a round is given");
}

void test_shortfalls() {
  Rig rig;
  rig.add();
  Pipe full, gone;
  shutdown(gone.client, SHUT_RDWR);
  rig.fanout.add_socket(0, gone.server, Envelope::chunked);
  rig.fanout.add_socket(0, full.server, Envelope::chunked);
  const int room = 4096;
  setsockopt(full.server, SOL_SOCKET, SO_SNDBUF, &room, sizeof room);
  const std::string value(100'000, 'x');
  const RoundReport report = rig.run({"k\t" + value + "\n"});
  const auto& [wire, sockets] = report.shortfalls.at(0);
  require(sockets.size() == 2 && sockets[0] == std::pair(gone.server, std::size_t{0}), "both");
  require(full.read() + wire.substr(sockets[1].second) ==
              wrapped(Envelope::chunked, "{\"k\":\"" + value + "\"}\n.\n"),
          "what was taken and what is owed make the whole");
}

void test_crowd() {
  rlimit files;
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
  const std::vector<Pipe> pipes(1301);
  std::vector<int> sockets;
  std::vector<ShortWrite> gone;
  for (const Pipe& pipe : pipes) {
    if (sockets.size() % 100 == 0) {
      shutdown(pipe.client, SHUT_RDWR);
      gone.emplace_back(pipe.server, 0);
    }
    sockets.push_back(pipe.server);
  }
  for (const std::size_t threads : {1, 2, 64}) {
    const std::string text = std::to_string(threads);
    require(write_to_all(sockets, text, threads) == gone, "those that have gone are reported");
  }
  for (std::size_t n = 0; n < pipes.size(); ++n) {
    require(pipes[n].read() == (n % 100 ? "1264" : ""), "the rest get each write once, in order");
  }
}

void test_budget() {
  Rig rig;
  rig.add();
  rig.add();
  rig.sinks[1].on_add = [] {
    for (const std::clock_t end = std::clock() + CLOCKS_PER_SEC / 25; std::clock() < end;) {
    }
  };
  require(rig.run({"k\ta\n"}).costly.empty(), "one slow pass is forgiven");
  rig.run({"k\ta\n"});
  require(rig.run({"k\ta\n"}).costly == std::vector<AudienceId>{1}, "three are not");
}

// As in a server: other threads read the tallies and the sockets, and pass over the same blocks
// with the same plans, while members come and go.
void test_concurrency() {
  constexpr std::size_t kRounds = 300, kMembers = 8;
  Rig rig;
  const std::array tallies{rig.add(), rig.add("#", "a")};
  std::vector<std::unique_ptr<Block>> blocks;
  for (std::size_t n = 0; n < kRounds; ++n) {
    blocks.push_back(parsed("k\ta\tn\t" + std::to_string(n) + "\n"));
  }
  std::array<Pipe, kMembers> pipes;
  std::array<std::string, kMembers> expected, received;
  {
    std::vector<std::jthread> threads;
    for (std::size_t member = 0; member < kMembers; ++member) {
      threads.emplace_back([&, member] { received[member] = pipes[member].read(0); });
    }
    threads.emplace_back([&](std::stop_token stop) {
      for (std::uint64_t seen = 0; !stop.stop_requested(); std::this_thread::yield()) {
        const std::uint64_t now = tallies[1]->records;
        require(std::exchange(seen, now) <= now && tallies[1]->sent_at >= 0, "tallies only grow");
      }
    });
    threads.emplace_back([&] {
      for (const auto& block : blocks) {
        NdjsonSink sink(/*with_cursors=*/true);
        require(select(rig.plans[1], *block, {}, sink).records == 1, "a lone pass");
      }
    });
    std::mt19937 random(1);
    std::array<bool, kMembers> is_seated{};
    for (std::size_t n = 0; n < kRounds; ++n) {
      const std::size_t mover = random() % kMembers;
      if ((is_seated[mover] = !is_seated[mover])) {
        rig.fanout.add_socket(mover % 2, pipes[mover].server, Envelope::bare);
      } else {
        rig.fanout.remove_socket(mover % 2, pipes[mover].server);
      }
      const RoundReport report =
          rig.fanout.run({&rig.topics, {{blocks[n].get(), {}}}, {{0, ""}}, 1});
      for (const auto& [wire, sockets] : report.shortfalls) {
        for (const auto& [socket, taken] : sockets) {
          require(send(socket, wire.data() + taken, wire.size() - taken, 0) > 0, "the rest goes");
        }
      }
      for (std::size_t member = 0; member < kMembers; ++member) {
        if (is_seated[member])
          expected[member] += "{\"k\":\"a\",\"n\":\"" + std::to_string(n) + "\"}\n";
      }
    }
    for (const Pipe& pipe : pipes) shutdown(pipe.server, SHUT_WR);
  }
  require(received == expected, "each member has the rounds for which it was seated");
  require(tallies[0]->records == kRounds, "the tally has every round");
}

}  // namespace
}  // namespace streamapi::bench

int main(int argc, char** argv) {
  using namespace streamapi::bench;
  const std::map<std::string_view, void (*)()> tests = {{"envelopes", test_envelopes},
                                                        {"sharing", test_sharing},
                                                        {"passing_over", test_passing_over},
                                                        {"shortfalls", test_shortfalls},
                                                        {"crowd", test_crowd},
                                                        {"budget", test_budget},
                                                        {"concurrency", test_concurrency}};
  require(argc == 2 && tests.contains(argv[1]), "the argument names a test");
  tests.at(argv[1])();
}
