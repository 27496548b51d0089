#include "sinks/firehose_sink.hpp"

#include "encode/json.hpp"

namespace streamapi {

void FirehoseSink::add(Record& record, const Line&, const Locator&) {
  const std::size_t start = out.size();
  write(record);
  if (out.size() - start <= kLongestMessage) return;
  out.resize(start);
  ++feed_->too_long;
  ++declined;
}

const FirehoseSink::BoundKey& FirehoseSink::bind(Record& record, KeyId key) {
  if (key >= keys_.size()) keys_.resize(key + 1);
  BoundKey& bound = keys_[key];
  if (bound.role == Role::unbound) {
    const std::string name = record.outward_name(key);
    bound.role = name == "type"   ? Role::type
                 : name == "id"   ? Role::id
                 : name == "pitr" ? Role::pitr
                                  : Role::plain;
    bound.type = record.type(key);
    const std::size_t start = out.size();
    record.mended_text |= !write_string(name, out);
    bound.lead.append(",").append(out.view().substr(start)).append(":");
    out.resize(start);
  }
  return bound;
}

void FirehoseSink::write(Record& record) {
  out.append("{\"pitr\":\"");
  write_shortest(feed_->pitr, out);
  out.append('"');
  bool has_type = false;
  for (const Cell& cell : record.members()) {
    const BoundKey& key = bind(record, cell.key);
    if (key.role == Role::pitr || key.type == Type::null) continue;
    const std::string_view text = cell.text();
    out.append(key.lead);
    has_type |= key.role == Role::type;
    if (key.role == Role::type && (text == "error" || text == "keepalive" || text == "warning")) {
      // No record may pass for the server's own word.
      write_clean_string(std::string("_").append(text), out);
    } else if (key.role == Role::plain && (key.type == Type::json || key.type == Type::nested) &&
               !text.empty()) {
      record.mended_text |= !write_value({text, key.type}, out);
    } else if (cell.is_special()) {
      record.mended_text |= !write_string(text, out);
    } else {
      write_clean_string(text, out);
    }
  }
  out.append(has_type ? "}\n" : ",\"type\":\"unknown\"}\n");
}

}  // namespace streamapi
