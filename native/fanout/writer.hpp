// Writes the same bytes to many sockets, without ever waiting for one.
#pragma once

#include <span>
#include <string_view>
#include <utility>
#include <vector>

namespace streamapi {

using ShortWrite = std::pair<int, std::size_t>;  // a socket, and how much it took

// Gives the sockets that did not take it all, in their order. One that fails has taken nothing.
//
// Nearly all of the time goes to the kernel's network stack. So a crowd is shared among at most
// `threads` threads, this one included, and the others have ended when it returns.
std::vector<ShortWrite> write_to_all(std::span<const int> sockets, std::string_view bytes,
                                     std::size_t threads);

}  // namespace streamapi
