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
using namespace std::chrono_literals;

constexpr auto kSampleTime = 30ms;
constexpr std::size_t kSamples = 5, kTopics = 1024, kExtraPatterns = 64, kThreads = 4;

// Topics such as position.UAL.KAAB.KAAC.B738. A pattern is a topic with a fifth of its words turned
// into `*`, and one in twenty ends in `#`. Half of the topics looked up are ones that a pattern was
// made from.
struct Workload {
  explicit Workload(std::size_t count) {
    Texts sources;
    for (std::size_t index = 0; index < count + kExtraPatterns; ++index) {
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

double median_of(const std::function<double()>& sample) {
  std::array<double, kSamples> samples;
  std::ranges::generate(samples, sample);
  std::ranges::sort(samples);
  return samples[kSamples / 2];
}

template <class Matcher>
std::unique_ptr<Matcher> fill(const Workload& workload) {
  std::unique_ptr<Matcher> matcher;
  if constexpr (std::is_same_v<Matcher, InvertedBitmap>) {
    matcher = std::make_unique<Matcher>(workload.topics);
  } else {
    matcher = std::make_unique<Matcher>();
  }
  Subscriber subscriber = 0;
  for (const std::string& pattern : workload.patterns) matcher->subscribe(pattern, subscriber++);
  return matcher;
}

// Nanoseconds a call of `call(0)`, `call(1)` and so on. `before` and `after` run untimed around
// each batch.
double time_calls(auto call, auto before, auto after) {
  std::size_t calls = 0;
  return median_of([&] {
    const std::size_t first = calls;
    Clock::duration spent{};
    for (const auto end = Clock::now() + kSampleTime; Clock::now() < end;) {
      before();
      const auto start = Clock::now();
      for (std::size_t index = 0; index < kExtraPatterns; ++index) call(calls++);
      spent += Clock::now() - start;
      after();
    }
    return nanoseconds(spent) / (calls - first);
  });
}

template <class Matcher>
void measure_alone(const char* name, const Workload& workload) {
  const double heap_before = heap_bytes();
  const auto matcher = fill<Matcher>(workload);
  const double kibibytes = (heap_bytes() - heap_before) / 1024;

  const auto change = [&](auto method) {
    return [&, method](std::size_t call) {
      const std::size_t index = call % kExtraPatterns;
      ((*matcher).*method)(workload.extra_patterns[index], workload.patterns.size() + index);
    };
  };
  const auto batch = [](auto call) {
    return [call] {
      for (std::size_t index = 0; index < kExtraPatterns; ++index) call(index);
    };
  };
  const auto subscribe = change(&Matcher::subscribe), unsubscribe = change(&Matcher::unsubscribe);
  const auto nothing = [] {};
  Subscribers found;
  const auto lookup = [&](std::size_t call) {
    found.clear();
    matcher->lookup(workload.topics[call % kTopics], found);
  };

  const double lookup_time = time_calls(lookup, nothing, nothing);
  const double subscribe_time = time_calls(subscribe, nothing, batch(unsubscribe));
  const double unsubscribe_time = time_calls(unsubscribe, batch(subscribe), nothing);
  std::printf("| %s | %.0f | %.0f | %.0f | %.0f |\n", name, subscribe_time, unsubscribe_time,
              lookup_time, kibibytes);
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
        const auto& pattern = workload.extra_patterns[(changes / 2 + thread * 16) % kExtraPatterns];
        changes++ % 2 ? matcher.unsubscribe(pattern, subscriber)
                      : matcher.subscribe(pattern, subscriber);
      }
      operations += done;
    });
  }
  const auto start = Clock::now();
  ready.arrive_and_wait();
  std::this_thread::sleep_for(3 * kSampleTime);
  for (std::jthread& thread : threads) thread.request_stop();
  threads.clear();
  return nanoseconds(Clock::now() - start) / operations;
}

template <class Matcher>
void measure_contended(const char* name, const Workload& workload) {
  const auto matcher = fill<Matcher>(workload);
  const double even = median_of([&] { return time_contended(*matcher, workload, 5); });
  const double mostly_reads = median_of([&] { return time_contended(*matcher, workload, 1); });
  std::printf("| %s | %.0f | %.0f |\n", name, even, mostly_reads);
}

void for_each_matcher(auto measure) {
  measure.template operator()<TopicMatcher>("Lock-free trie");
  measure.template operator()<ScanningMap>("Scanning hash map");
  measure.template operator()<InvertedBitmap>("Inverted bitmap");
  measure.template operator()<WordBitmap>("Per-word bitmap");
  measure.template operator()<LockedTrie>("Locked trie");
}

void print_alone(std::size_t patterns) {
  const Workload workload(patterns);
  std::printf("\n| %zu patterns | Subscribe, ns | Unsubscribe, ns | Lookup, ns | Memory, KiB |\n",
              patterns);
  std::puts("|---|--:|--:|--:|--:|");
  for_each_matcher(
      [&]<class Matcher>(const char* name) { measure_alone<Matcher>(name, workload); });
}

void print_contended(std::size_t patterns) {
  const Workload workload(patterns);
  std::printf("\n| %zu patterns, %zu threads | 50:50, ns | 90:10, ns |\n|---|--:|--:|\n", patterns,
              kThreads);
  for_each_matcher(
      [&]<class Matcher>(const char* name) { measure_contended<Matcher>(name, workload); });
}

struct Part {
  std::string_view name;
  void (*print)(std::size_t patterns);
  std::size_t patterns;
};

constexpr Part kParts[] = {{"empty", print_alone, 0},
                           {"1k", print_alone, 1000},
                           {"100k", print_alone, 100'000},
                           {"contended-1k", print_contended, 1000},
                           {"contended-100k", print_contended, 100'000}};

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
