#include "topics/matcher.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <span>
#include <thread>
#include <utility>

#include "topics/table.hpp"
#include "topics/words.hpp"

namespace streamapi {
namespace {

using topics::Reclaimer;
using topics::Table;
using topics::Word;
using topics::Words;

enum class Edge : std::uint8_t { kLiteral, kOneWord, kAnyWords };

struct Step {
  Edge edge;
  Word word{};
};

// A run of wildcards becomes its `*`s and then at most one `#`, which matches the same topics. So
// a `#` is always followed by a literal or by the end.
std::vector<Step> parse(std::string_view pattern) {
  std::vector<Step> steps;
  steps.reserve(std::ranges::count(pattern, '.') + 1);
  bool any_words = false;
  for (Words words(pattern); !words.done();) {
    const Word word = words.next();
    if (word.text == "#" || word.text == "**") {
      any_words = true;
    } else if (word.text == "*") {
      steps.push_back({Edge::kOneWord});
    } else {
      if (std::exchange(any_words, false)) steps.push_back({Edge::kAnyWords});
      steps.push_back({Edge::kLiteral, word});
    }
  }
  if (any_words) steps.push_back({Edge::kAnyWords});
  return steps;
}

// Returns the end of the distinct items.
template <class Iterator>
Iterator move_distinct_first(Iterator begin, Iterator end) {
  std::sort(begin, end, std::less<>());
  return std::unique(begin, end);
}

// A change takes far less time than waking a waiter, or than moving the nodes that it touches to
// another core. So a writer that finds the lock taken stands back and leaves the other a clear run,
// and queues only if that keeps happening.
std::unique_lock<std::mutex> take_turn(std::mutex& mutex) {
  for (int attempt = 0; attempt < 4; ++attempt) {
    if (mutex.try_lock()) return {mutex, std::adopt_lock};
    std::this_thread::sleep_for(std::chrono::microseconds(20));
  }
  return std::unique_lock(mutex);
}

std::atomic<unsigned> next_stripe;

}  // namespace

// A long word's text follows its node in the same allocation.
struct TopicMatcher::Node {
  Table literals;  // word key -> Node*
  std::atomic<Node*> one_word = nullptr;
  std::atomic<Node*> any_words = nullptr;
  Table subscribers;  // subscriber -> kLowestValue + how often the subscription was repeated
  std::size_t text_size : 56 = 0;
  bool loops : 1 = false;       // reached by a `#`
  bool after_loop : 1 = false;  // has a `#` above it, so a topic may reach it more than once

  static Node* create(std::string_view text = {}) {
    Node* node = new (::operator new(sizeof(Node) + text.size())) Node;
    node->text_size = text.size();
    std::ranges::copy(text, reinterpret_cast<char*>(node + 1));
    return node;
  }

  static Node* from(Table::Value value) { return reinterpret_cast<Node*>(value); }

  std::string_view text() const { return {reinterpret_cast<const char*>(this + 1), text_size}; }

  bool is_bare() const {
    return subscribers.empty() && literals.empty() && !one_word.load() && !any_words.load();
  }

  Table::Found find_literal(const Word& word) const {
    return literals.find(word.key, [&](Table::Value child) {
      return word.is_short() || from(child)->text() == word.text;
    });
  }

  Table::Found find_subscriber(Subscriber subscriber) const {
    return subscribers.find(subscriber, [](Table::Value) { return true; });
  }

  std::atomic<Node*>& wildcard(Edge edge) { return edge == Edge::kOneWord ? one_word : any_words; }

  Node* child(const Step& step) {
    return step.edge == Edge::kLiteral ? from(find_literal(step.word).value)
                                       : wildcard(step.edge).load();
  }

  Node* add_child(const Step& step, Reclaimer& reclaimer) {
    Node* node = create(step.word.is_short() ? std::string_view() : step.word.text);
    node->loops = step.edge == Edge::kAnyWords;
    node->after_loop = loops || after_loop;
    if (step.edge == Edge::kLiteral) {
      literals.insert(step.word.key, reinterpret_cast<Table::Value>(node), reclaimer);
    } else {
      wildcard(step.edge).store(node, std::memory_order_release);
    }
    return node;
  }

  void remove_child(const Step& step, Reclaimer& reclaimer) {
    Node* node = child(step);
    if (step.edge == Edge::kLiteral) {
      literals.erase(*find_literal(step.word).slot, reclaimer);
    } else {
      wildcard(step.edge).store(nullptr);
    }
    reclaimer.retire(node);
  }
};

TopicMatcher::TopicMatcher() : root_(Node::create()) {}

TopicMatcher::~TopicMatcher() {
  // Not recursive: the trie is as deep as its longest pattern.
  for (std::vector<Node*> pending{root_}; !pending.empty();) {
    Node* node = pending.back();
    pending.pop_back();
    if (!node) continue;
    pending.insert(pending.end(), {node->one_word.load(), node->any_words.load()});
    node->literals.for_each([&](auto, auto child) { pending.push_back(Node::from(child)); });
    node->literals.destroy();
    node->subscribers.destroy();
    ::operator delete(node);
  }
}

void TopicMatcher::subscribe(std::string_view pattern, Subscriber subscriber) {
  const std::vector<Step> steps = parse(pattern);
  const auto lock = take_turn(changing_);
  Node* node = root_;
  for (const Step& step : steps) {
    Node* child = node->child(step);
    node = child ? child : node->add_child(step, reclaimer_);
  }
  if (Table::Slot* slot = node->find_subscriber(subscriber).slot) {
    ++slot->value;
  } else {
    node->subscribers.insert(subscriber, Table::kLowestValue, reclaimer_);
  }
}

void TopicMatcher::unsubscribe(std::string_view pattern, Subscriber subscriber) {
  const std::vector<Step> steps = parse(pattern);
  std::vector<Node*> path(steps.size() + 1, root_);
  const auto lock = take_turn(changing_);
  for (std::size_t depth = 0; depth < steps.size(); ++depth) {
    path[depth + 1] = path[depth]->child(steps[depth]);
    if (!path[depth + 1]) return;
  }
  const auto [slot, count] = path.back()->find_subscriber(subscriber);
  if (!slot) return;
  if (count > Table::kLowestValue) {
    --slot->value;
    return;
  }
  path.back()->subscribers.erase(*slot, reclaimer_);
  for (std::size_t depth = steps.size(); depth > 0 && path[depth]->is_bare(); --depth) {
    path[depth - 1]->remove_child(steps[depth - 1], reclaimer_);
  }
}

// Calls `visit` with the subscribers of each matching pattern, until it returns true.
//
// The trie runs as an automaton: it keeps the set of nodes that the words so far lead to. A node
// is in the set at most once, so a word costs at most one step for each node, whatever the `#`s.
template <class Visit>
bool TopicMatcher::any_match(std::string_view topic, Visit visit) const {
  struct PerThread {
    std::vector<const Node*> nodes = std::vector<const Node*>(64);
    unsigned stripe = next_stripe++;
  };
  thread_local PerThread per_thread;
  std::vector<const Node*>& nodes = per_thread.nodes;
  const Reclaimer::Reading reading(reclaimer_, per_thread.stripe);

  // The two halves of `nodes` take turns as the set reached and the next one. Whether an edge
  // exists cannot be predicted, so a node is always written, and kept by moving `end` past it.
  const Node** reached = nodes.data();
  const Node** next = reached + nodes.size() / 2;
  std::size_t count = 1;
  reached[0] = root_;
  for (Words words(topic);;) {
    bool may_repeat = false;
    for (std::size_t index = 0, entered = count; index < entered; ++index) {
      if (const Node* loop = reached[index]->any_words.load()) {
        reached[count++] = loop;
        may_repeat |= loop->after_loop;
      }
    }
    if (may_repeat) count = move_distinct_first(reached, reached + count) - reached;
    if (words.done()) break;

    // A node leads to three at most, and two of those may bring a `#` along.
    if (nodes.size() < 2 * 5 * count) {
      std::vector<const Node*> larger(4 * 5 * count);
      std::copy_n(reached, count, larger.data());
      nodes.swap(larger);
      reached = nodes.data();
      next = reached + nodes.size() / 2;
    }
    const Word word = words.next();
    const Node** end = next;
    for (const Node* node : std::span(reached, count)) {
      *end = node;
      end += node->loops;
      *end = Node::from(node->find_literal(word).value);
      end += *end != nullptr;
      *end = node->one_word.load();
      end += *end != nullptr;
    }
    count = end - next;
    if (count == 0) return false;
    std::swap(reached, next);
  }
  return std::any_of(reached, reached + count, [&](const Node* node) {
    return !node->subscribers.empty() && visit(node->subscribers);
  });
}

void TopicMatcher::lookup(std::string_view topic, std::vector<Subscriber>& found) const {
  const std::size_t start = found.size();
  std::size_t patterns = 0;
  any_match(topic, [&](const Table& subscribers) {
    subscribers.for_each([&](Subscriber subscriber, auto) { found.push_back(subscriber); });
    ++patterns;
    return false;
  });
  if (patterns > 1)
    found.erase(move_distinct_first(found.begin() + start, found.end()), found.end());
}

bool TopicMatcher::matches(std::string_view topic) const {
  return any_match(topic, [](const Table&) { return true; });
}

}  // namespace streamapi
