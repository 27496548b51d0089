#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <vector>

namespace streamapi::topics {

// Frees memory that a writer has unlinked, once no reader can still hold it.
//
// A reader counts itself in one of two phases. The writer sends new readers to the other phase, so
// that the first drains. A block is free to go once both phases have been seen empty since it was
// unlinked. Threads do not register, so they come and go at no cost.
//
// That needs one order over counting, unlinking and loading links: all are sequentially consistent.
class Reclaimer {
 public:
  // Keeps all that its thread can reach alive for as long as it exists.
  class Reading {
   public:
    Reading(const Reclaimer& owner, unsigned stripe)
        : readers_(owner.stripes_[stripe % kStripes].readers[owner.phase_.load()]) {
      readers_.fetch_add(1);
    }
    ~Reading() { readers_.fetch_sub(1); }
    Reading(const Reading&) = delete;
    Reading& operator=(const Reading&) = delete;

   private:
    std::atomic<unsigned>& readers_;
  };

  ~Reclaimer();

  // Takes over an unlinked block that came from operator new. One writer at a time.
  void retire(void* block);

 private:
  static constexpr unsigned kStripes = 8;

  // Readers on different stripes do not contend for a cache line.
  struct alignas(64) Stripe {
    std::array<std::atomic<unsigned>, 2> readers{};
  };

  bool try_advance();

  mutable std::array<Stripe, kStripes> stripes_;
  alignas(64) std::atomic<unsigned> phase_ = 0;
  alignas(64) std::vector<void*> retired_;  // since the last change of phase
  std::vector<void*> draining_;             // before it
};

}  // namespace streamapi::topics
