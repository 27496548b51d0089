// The clients of loadtests/followers.py: a thread that publishes on time, and an epoll loop that
// reads every follower's socket. In Python, they would be what the benchmark measures.
//
//   followers_client streamapi|nats|floor PORT plain|tls RATE TOPICS FOLDER [DELAY_MS]
//
// FOLDER has `requests`, one for each follower, and `records`, each ended by a NUL. A record holds
// "@" and its number in eight digits. Follower N is owed those whose number is N modulo TOPICS.
// With DELAY_MS, a record is published that long before it is due, and that moment's epoch time
// takes the place of its first "%".
// It prints "ready" once all have subscribed, and then the p50 and p99 of the delays in ms.
#include <arpa/inet.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <openssl/ssl.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstring>
#include <fstream>
#include <string>
#include <thread>
#include <vector>

#include "bench/require.hpp"

namespace {

using streamapi::bench::require;
using Clock = std::chrono::steady_clock;
using Texts = std::vector<std::string>;
using namespace std::chrono_literals;

constexpr std::size_t kConnectingAtOnce = 50;
constexpr int kDigits = 8;
constexpr auto kSettling = 500ms;
constexpr auto kDraining = 10s;

Texts read_texts(const std::string& path) {
  Texts texts;
  std::ifstream file(path, std::ios::binary);
  for (std::string text; std::getline(file, text, '\0');) texts.push_back(text);
  require(!texts.empty(), "there are texts in", path);
  return texts;
}

struct Schedule {
  Clock::time_point begin;
  std::size_t rate;

  Clock::time_point due(std::size_t number) const {
    return begin + std::chrono::nanoseconds(number * 1'000'000'000 / rate);
  }
};

sockaddr_in loopback(int port) {
  return {AF_INET, htons(static_cast<std::uint16_t>(port)), {htonl(INADDR_LOOPBACK)}, {}};
}

void send_at_once(int socket) {
  const int on = 1;
  setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
}

struct Connection {
  int descriptor = -1;
  SSL* tls = nullptr;

  static Connection open(int port, bool is_greeted, SSL_CTX* context) {
    Connection connection{socket(AF_INET, SOCK_STREAM, 0)};
    const sockaddr_in address = loopback(port);
    const timeval patience{30, 0};
    setsockopt(connection.descriptor, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    send_at_once(connection.descriptor);
    require(!connect(connection.descriptor, reinterpret_cast<const sockaddr*>(&address),
                     sizeof address),
            "a connection is accepted");
    if (is_greeted) connection.await("\r\n");
    if (context != nullptr) {
      SSL_set_fd(connection.tls = SSL_new(context), connection.descriptor);
      require(SSL_connect(connection.tls) == 1, "a TLS handshake succeeds");
    }
    return connection;
  }

  // Negative where nothing is there yet, and zero at the end.
  long receive(char* buffer, int size) const {
    if (tls == nullptr) return recv(descriptor, buffer, static_cast<std::size_t>(size), 0);
    const int count = SSL_read(tls, buffer, size);
    return count > 0 ? count : SSL_get_error(tls, count) == SSL_ERROR_WANT_READ ? -1 : 0;
  }

  void send(const std::string& text) const {
    const long count = tls ? SSL_write(tls, text.data(), static_cast<int>(text.size()))
                           : write(descriptor, text.data(), text.size());
    require(count == static_cast<long>(text.size()), "a write is whole");
  }

  void await(std::string_view text) const {
    char buffer[4096];
    for (std::string received; received.find(text) == received.npos;) {
      const long count = receive(buffer, sizeof buffer);
      require(count > 0, "a follower is accepted:", received);
      received.append(buffer, static_cast<std::size_t>(count));
    }
  }
};

struct Follower {
  Connection connection;
  std::size_t expected;
  std::size_t number = 0;  // of the record that is arriving
  int digits_left = 0;

  // Calls `on_record` with the number of each record in the next bytes of its stream.
  void scan(const char* next, const char* end, auto on_record) {
    while (next != end) {
      if (digits_left == 0) {
        next =
            static_cast<const char*>(std::memchr(next, '@', static_cast<std::size_t>(end - next)));
        if (next++ == nullptr) return;
        digits_left = kDigits;
        number = 0;
      } else {
        number = 10 * number + static_cast<std::size_t>(*next++ - '0');
        if (--digits_left == 0) on_record(number);
      }
    }
  }
};

// The least that a server with one thread can do: write whatever is due to each socket in turn.
// It is a process of its own, which learns from its first client when to begin.
int start_floor(std::size_t followers, const Texts& records) {
  const int listener = socket(AF_INET, SOCK_STREAM, 0);
  sockaddr_in address = loopback(0);
  socklen_t size = sizeof address;
  auto* const name = reinterpret_cast<sockaddr*>(&address);
  require(
      !bind(listener, name, size) && !listen(listener, 4096) && !getsockname(listener, name, &size),
      "the floor listens");
  if (fork() != 0) return ntohs(address.sin_port);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  std::vector<Connection> connections(followers);
  for (Connection& connection : connections) {
    send_at_once(connection.descriptor = accept(listener, nullptr, nullptr));
    connection.await("PING");
    connection.send("PONG");
  }
  Schedule schedule;
  require(recv(connections[0].descriptor, &schedule, sizeof schedule, MSG_WAITALL) > 0,
          "the floor is told when to begin");
  for (std::size_t next = 0; next < records.size();) {
    std::this_thread::sleep_until(schedule.due(next));
    std::string due;
    while (next < records.size() && schedule.due(next) <= Clock::now()) due += records[next++];
    for (const Connection& connection : connections) connection.send(due);
  }
  pause();
  std::_Exit(0);
}

// Every delay, in milliseconds. Each follower must get exactly its own records, in order.
std::vector<float> receive_all(std::vector<Follower>& followers, const Schedule& schedule,
                               std::size_t records, std::size_t topics) {
  const int poller = epoll_create1(0);
  std::size_t owed = 0;
  for (Follower& follower : followers) {
    epoll_event event{EPOLLIN, {&follower}};
    fcntl(follower.connection.descriptor, F_SETFL, O_NONBLOCK);
    epoll_ctl(poller, EPOLL_CTL_ADD, follower.connection.descriptor, &event);
    owed += (records + topics - 1 - follower.expected) / topics;
  }
  std::vector<float> delays(owed);
  std::vector<char> buffer(1 << 20);
  std::vector<epoll_event> events(1024);
  for (std::size_t received = 0; received < owed;) {
    require(Clock::now() < schedule.due(records) + kDraining, "all records come in time");
    const int count = epoll_wait(poller, events.data(), static_cast<int>(events.size()), 100);
    for (int event = 0; event < count; ++event) {
      Follower& follower = *static_cast<Follower*>(events[event].data.ptr);
      const long size = follower.connection.receive(buffer.data(), static_cast<int>(buffer.size()));
      require(size != 0, "a follower's connection stays open");
      const Clock::time_point now = Clock::now();
      follower.scan(buffer.data(), buffer.data() + std::max(size, 0L), [&](std::size_t number) {
        require(number == follower.expected && number < records, "records come once, in order");
        follower.expected += topics;
        delays[received++] =
            std::chrono::duration<float, std::milli>(now - schedule.due(number)).count();
      });
    }
  }
  return delays;
}

std::string stamped(std::string record, Clock::time_point moment) {
  const auto since_epoch = std::chrono::system_clock::now().time_since_epoch();
  const std::chrono::duration<double> time = since_epoch + (moment - Clock::now());
  return record.replace(record.find('%'), 1, std::to_string(time.count()));
}

float percentile(std::vector<float>& values, std::size_t percent) {
  const auto place = values.begin() + static_cast<long>((values.size() - 1) * percent / 100);
  std::ranges::nth_element(values, place);
  return *place;
}

}  // namespace

int main(int argc, char** argv) {
  require(
      argc == 7 || argc == 8,
      "usage: followers_client streamapi|nats|floor PORT plain|tls RATE TOPICS FOLDER [DELAY_MS]");
  const std::chrono::milliseconds lead(argc == 8 ? std::stoi(argv[7]) : 0);
  const std::string server = argv[1], folder = argv[6];
  const Texts requests = read_texts(folder + "/requests"),
              records = read_texts(folder + "/records");
  const int port = server == "floor" ? start_floor(requests.size(), records) : std::stoi(argv[2]);
  SSL_CTX* const tls = argv[3] == std::string("tls") ? SSL_CTX_new(TLS_client_method()) : nullptr;
  const std::size_t topics = std::stoul(argv[5]);

  std::vector<Follower> followers;
  while (followers.size() < requests.size()) {
    const std::size_t first = followers.size();
    for (std::size_t n = first; n < std::min(first + kConnectingAtOnce, requests.size()); ++n) {
      followers.push_back({Connection::open(port, server == "nats", tls), n % topics});
      followers[n].connection.send(requests[n]);
    }
    for (std::size_t n = first; n < followers.size(); ++n) {
      followers[n].connection.await(server == "streamapi" ? "\"live\":true" : "PONG");
    }
  }
  Connection publisher;
  if (server == "streamapi") {
    publisher.descriptor = open((folder + "/live.tsv").c_str(), O_WRONLY | O_APPEND);
  } else if (server == "nats") {
    publisher = Connection::open(port, true, tls);
    publisher.send("CONNECT {\"verbose\":false}\r\n");
  }
  std::puts("ready");
  std::fflush(stdout);

  const Schedule schedule{Clock::now() + kSettling + lead, std::stoul(argv[4])};
  const std::jthread publishing([&] {
    if (server == "floor") {
      return followers[0].connection.send(
          {reinterpret_cast<const char*>(&schedule), sizeof schedule});
    }
    for (std::size_t number = 0; number < records.size(); ++number) {
      const Clock::time_point moment = schedule.due(number) - lead;
      std::this_thread::sleep_until(moment);
      publisher.send(argc == 8 ? stamped(records[number], moment) : records[number]);
    }
  });
  std::vector<float> delays = receive_all(followers, schedule, records.size(), topics);
  require(std::ranges::min(delays) > -1, "no record comes before it is due");
  const float median = percentile(delays, 50);
  std::printf("%f %f\n", median, percentile(delays, 99));
}
