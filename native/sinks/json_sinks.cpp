#include "sinks/json_sinks.hpp"

namespace streamapi {

void NdjsonSink::add(Record& record, const Line& line, const Locator& locator) {
  const std::size_t start = out.size();
  write_members(record, line, locator);
  if (with_cursors_) {
    out.append(",\"_cursor\":\"");
    write_cursor_after(line, locator, out);
    out.append('"');
  }
  // The first member's comma becomes the opening brace.
  if (out.size() == start) out.append(',');
  out.data()[start] = '{';
  out.append("}\n");
}

void EventSink::add(Record& record, const Line& line, const Locator& locator) {
  out.append("id: ");
  write_cursor_after(line, locator, out);
  out.append(id_suffix_);
  out.append("\ndata: ");
  NdjsonSink::add(record, line, locator);
  out.append('\n');
}

}  // namespace streamapi
