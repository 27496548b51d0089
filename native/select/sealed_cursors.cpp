#include "select/sealed_cursors.hpp"

#include <stdexcept>

namespace streamapi {
namespace {

// Enough for a usual block, and a bound on the memory that one of tiny lines takes.
constexpr std::size_t kMostAtOnce = 16 << 10;

}  // namespace

void SealedCursors::write(std::size_t line_end, Buffer& out) {
  if (next_ >= line_ends_.size() || line_ends_[next_] > line_end) next_ = 0;
  while (next_ < line_ends_.size() && line_ends_[next_] < line_end) ++next_;
  if (next_ == line_ends_.size() || line_ends_[next_] != line_end) seal_from(line_end);
  out.append(sealed_.head);
  write_base64url({sealed_.addresses.data() + next_ * kSealedBytes, kSealedBytes}, out);
}

void SealedCursors::seal_from(std::size_t line_end) {
  const std::string_view text = block_.text();
  std::vector<std::size_t> ends;
  std::vector<std::uint64_t> addresses;
  for (std::size_t end = line_end; end != 0 && ends.size() < kMostAtOnce;
       end = text.find('\n', end) + 1) {
    ends.push_back(end);
    addresses.push_back(block_.locator.address_after(end));
  }
  Sealed sealed = seal_(block_.locator.prefix, addresses);
  if (sealed.addresses.size() != ends.size() * kSealedBytes) {
    throw std::length_error("the seal did not give one cursor for each address");
  }
  sealed_ = std::move(sealed);
  line_ends_ = std::move(ends);
  next_ = 0;
}

}  // namespace streamapi
