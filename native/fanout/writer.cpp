#include "fanout/writer.hpp"

#include <sys/socket.h>

#include <algorithm>
#include <atomic>
#include <system_error>
#include <thread>

namespace streamapi {
namespace {

// These take milliseconds, beside which it costs little to start a thread.
constexpr std::size_t kSocketsForEachThread = 400;
constexpr std::size_t kSocketsInATurn = 32;

}  // namespace

std::vector<ShortWrite> write_to_all(std::span<const int> sockets, std::string_view bytes,
                                     std::size_t threads) {
  std::vector<ShortWrite> writes(sockets.size());
  std::atomic<std::size_t> next = 0;
  const auto take_turns = [&] {
    for (std::size_t first; (first = next.fetch_add(kSocketsInATurn)) < sockets.size();) {
      for (std::size_t n = first; n < std::min(first + kSocketsInATurn, sockets.size()); ++n) {
        const ssize_t sent =
            send(sockets[n], bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
        writes[n] = {sockets[n], static_cast<std::size_t>(std::max<ssize_t>(sent, 0))};
      }
    }
  };
  std::vector<std::jthread> others;
  try {
    while (others.size() + 1 < std::min(threads, sockets.size() / kSocketsForEachThread)) {
      others.emplace_back(take_turns);
    }
  } catch (const std::system_error&) {
    // With no thread to be had, this one does the rest.
  }
  take_turns();
  others.clear();
  std::erase_if(writes, [&](const ShortWrite& write) { return write.second == bytes.size(); });
  return writes;
}

}  // namespace streamapi
