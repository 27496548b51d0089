#include "select/sink.hpp"

#include "select/sealed_cursors.hpp"

namespace streamapi {

void Sink::write_cursor_after(const Line& line, const Locator& locator, Buffer& to) {
  if (sealed_cursors) return sealed_cursors->write(line.end, to);
  write_cursor(locator.prefix, locator.address_after(line.end), to);
}

}  // namespace streamapi
