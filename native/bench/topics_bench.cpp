// Measures the topic matcher beside its alternatives, and prints Markdown tables.
#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <functional>
#include <latch>
#include <random>
#include <thread>

#include "bench/alternatives.hpp"
#include "bench/heap.hpp"
#include "topics/matcher.hpp"

namespace streamapi::bench {
namespace {

using Clock = std::chrono::steady_clock;
using Texts = std::vector<std::string>;
using Figures = std::vector<double>;
using Sampler = std::function<Figures()>;  // measures one row of a table once
using namespace std::chrono_literals;

constexpr auto kSampleTime = 20ms;
constexpr std::size_t kSamples = 11, kTopics = 1024, kBatch = 64, kThreads = 4;

// Topics such as position.UAL.KAAB.KAAC.B738. A pattern is a topic with a fifth of its words turned
// into `*`, and one in twenty ends in `#`. Half of the topics looked up are ones that a pattern was
// made from.
struct Workload {
  explicit Workload(std::size_t count) {
    Texts sources;
    for (std::size_t index = 0; index < count + kBatch; ++index) {
      auto words = draw_words();
      sources.push_back(join(words));
      for (std::string& word : words) {
        if (random() % 5 == 0) word = std::string("*");
      }
      if (random() % 20 == 0) words.back() = std::string("#");
      (index < count ? patterns : extra_patterns).push_back(join(words));
    }
    while (topics.size() < kTopics) {
      topics.push_back(random() % 2 ? sources[random() % sources.size()] : join(draw_words()));
    }
  }

  Texts draw_words() {
    constexpr std::array kTypes = {"position", "departure", "arrival", "flightplan", "offblock"};
    return {kTypes[random() % kTypes.size()], draw_code("U", 2, 50), draw_code("K", 3, 200),
            draw_code("K", 3, 200), draw_code("B", 3, 30)};
  }

  std::string draw_code(std::string code, int letters, unsigned choices) {
    for (auto choice = random() % choices; letters-- > 0; choice /= 26) code += 'A' + choice % 26;
    return code;
  }

  static std::string join(const Texts& words) {
    std::string text;
    for (const std::string& word : words) text.append(word).push_back('.');
    text.pop_back();
    return text;
  }

  std::mt19937 random{1};
  Texts patterns, extra_patterns, topics;
};

double nanoseconds(Clock::duration time) {
  return std::chrono::duration<double, std::nano>(time).count();
}

template <class Matcher>
std::shared_ptr<Matcher> fill(const Workload& workload) {
  std::shared_ptr<Matcher> matcher;
  if constexpr (std::is_same_v<Matcher, InvertedBitmap>) {
    matcher = std::make_shared<Matcher>(workload.topics);
  } else {
    matcher = std::make_shared<Matcher>();
  }
  Subscriber subscriber = 0;
  for (const std::string& pattern : workload.patterns) matcher->subscribe(pattern, subscriber++);
  return matcher;
}

Clock::duration time_batch(std::size_t first, auto call) {
  const auto start = Clock::now();
  for (std::size_t index = first; index < first + kBatch; ++index) call(index);
  return Clock::now() - start;
}

// Nanoseconds a subscribe and an unsubscribe. The extra patterns come and go together.
std::pair<double, double> time_changes(auto& matcher, const Workload& workload) {
  const Texts& patterns = workload.extra_patterns;
  const Subscriber first = workload.patterns.size();
  Clock::duration coming{}, going{};
  std::size_t calls = 0;
  for (; coming + going < kSampleTime; calls += kBatch) {
    coming += time_batch(0, [&](auto at) { matcher.subscribe(patterns[at], first + at); });
    going += time_batch(0, [&](auto at) { matcher.unsubscribe(patterns[at], first + at); });
  }
  return {nanoseconds(coming) / calls, nanoseconds(going) / calls};
}

double time_lookup(const auto& matcher, const Workload& workload) {
  Subscribers found;
  Clock::duration spent{};
  std::size_t calls = 0;
  for (; spent < kSampleTime; calls += kBatch) {
    spent += time_batch(calls, [&](auto at) {
      found.clear();
      matcher.lookup(workload.topics[at % kTopics], found);
    });
  }
  return nanoseconds(spent) / calls;
}

// Wall-clock nanoseconds an operation, when each thread makes `writes` of every ten a change.
template <class Matcher>
double time_contended(Matcher& matcher, const Workload& workload, std::size_t writes) {
  std::atomic<std::size_t> operations = 0;
  std::latch ready(kThreads + 1);
  std::vector<std::jthread> threads;
  for (std::size_t thread = 0; thread < kThreads; ++thread) {
    threads.emplace_back([&, thread](std::stop_token stop) {
      const Subscriber subscriber = workload.patterns.size() + thread;
      Subscribers found;
      std::size_t done = 0, changes = 0;
      ready.arrive_and_wait();
      for (; !stop.stop_requested() || changes % 2; ++done) {
        if (done * writes % 10 >= writes) {
          found.clear();
          matcher.lookup(workload.topics[(done + thread * 256) % kTopics], found);
          continue;
        }
        const auto& pattern = workload.extra_patterns[(changes / 2 + thread * 16) % kBatch];
        changes++ % 2 ? matcher.unsubscribe(pattern, subscriber)
                      : matcher.subscribe(pattern, subscriber);
      }
      operations += done;
    });
  }
  const auto start = Clock::now();
  ready.arrive_and_wait();
  std::this_thread::sleep_for(2 * kSampleTime);
  for (std::jthread& thread : threads) thread.request_stop();
  threads.clear();
  return nanoseconds(Clock::now() - start) / operations;
}

template <class Matcher>
struct Alone {
  static constexpr char kColumns[] =
      "| Subscribe, ns | Unsubscribe, ns | Lookup, ns | Memory, KiB |\n|---|--:|--:|--:|--:|";

  static Sampler prepare(const Workload& workload) {
    const double heap_before = heap_bytes();
    const auto matcher = fill<Matcher>(workload);
    const double kibibytes = (heap_bytes() - heap_before) / 1024;
    return [&workload, matcher, kibibytes]() -> Figures {
      const auto [subscribe, unsubscribe] = time_changes(*matcher, workload);
      return {subscribe, unsubscribe, time_lookup(*matcher, workload), kibibytes};
    };
  }
};

template <class Matcher>
struct Contended {
  static constexpr char kColumns[] = "| 50:50, ns | 90:10, ns |\n|---|--:|--:|";

  static Sampler prepare(const Workload& workload) {
    return [&workload, matcher = fill<Matcher>(workload)]() -> Figures {
      return {time_contended(*matcher, workload, 5), time_contended(*matcher, workload, 1)};
    };
  }
};

// The matchers take turns and medians are printed, so that a noisy spell favours none of them.
template <template <class> class Case>
void print_table(std::size_t patterns) {
  struct Row {
    const char* name;
    Sampler sample;
    std::array<Figures, kSamples> samples{};
  };
  const Workload workload(patterns);
  Row rows[] = {{"Lock-free trie", Case<TopicMatcher>::prepare(workload)},
                {"Scanning hash map", Case<ScanningMap>::prepare(workload)},
                {"Inverted bitmap", Case<InvertedBitmap>::prepare(workload)},
                {"Per-word bitmap", Case<WordBitmap>::prepare(workload)},
                {"Locked trie", Case<LockedTrie>::prepare(workload)}};
  for (std::size_t round = 0; round < kSamples; ++round) {
    for (Row& row : rows) row.samples[round] = row.sample();
  }
  std::printf("\n| %zu patterns %s\n", patterns, Case<TopicMatcher>::kColumns);
  for (Row& row : rows) {
    std::printf("| %s |", row.name);
    for (std::size_t column = 0; column < row.samples[0].size(); ++column) {
      std::ranges::sort(row.samples, {}, [&](const Figures& figures) { return figures[column]; });
      std::printf(" %.0f |", row.samples[kSamples / 2][column]);
    }
    std::puts("");
  }
}

struct Part {
  std::string_view name;
  void (*print)(std::size_t patterns);
  std::size_t patterns;
};

constexpr Part kParts[] = {{"empty", print_table<Alone>, 0},
                           {"1k", print_table<Alone>, 1000},
                           {"100k", print_table<Alone>, 100'000},
                           {"contended-1k", print_table<Contended>, 1000},
                           {"contended-100k", print_table<Contended>, 100'000}};

}  // namespace
}  // namespace streamapi::bench

int main(int argc, char** argv) {
  using streamapi::bench::kParts;
  using streamapi::bench::Part;
  const std::vector<std::string_view> chosen(argv + 1, argv + argc);
  for (const std::string_view name : chosen) {
    if (std::ranges::count(kParts, name, &Part::name)) continue;
    std::fprintf(stderr, "No part is called %s. Name none to run all, or any of:", name.data());
    for (const Part& part : kParts) std::fprintf(stderr, " %s", part.name.data());
    std::fputs("\n", stderr);
    return 2;
  }
  // glibc's locks and malloc take short cuts until a second thread has run, which no server sees.
  std::thread([] {}).join();
  for (const Part& part : kParts) {
    if (chosen.empty() || std::ranges::count(chosen, part.name)) part.print(part.patterns);
  }
}
