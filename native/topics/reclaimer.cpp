#include "topics/reclaimer.hpp"

#include <thread>

namespace streamapi::topics {
namespace {

// Looking at the readers' counters takes their cache lines away, so it is done once a batch.
constexpr std::size_t kBatch = 64;

// Past this, the writer waits for a reader that has lost its processor, which bounds the garbage.
constexpr std::size_t kMostRetired = 1024 * kBatch;

void free_all(std::vector<void*>& blocks) {
  for (void* block : blocks) ::operator delete(block);
  blocks.clear();
}

}  // namespace

Reclaimer::~Reclaimer() {
  free_all(retired_);
  free_all(draining_);
}

void Reclaimer::retire(void* block) {
  retired_.push_back(block);
  if (retired_.size() % kBatch != 0) return;
  while (!try_advance() && retired_.size() >= kMostRetired) std::this_thread::yield();
}

bool Reclaimer::try_advance() {
  const unsigned other = phase_.load() ^ 1;
  for (const Stripe& stripe : stripes_) {
    if (stripe.readers[other].load() != 0) return false;
  }
  free_all(draining_);
  draining_.swap(retired_);
  phase_.store(other);
  return true;
}

}  // namespace streamapi::topics
