#include "select/topic.hpp"

#include <algorithm>
#include <stdexcept>

namespace streamapi {

void make_topic(const Plan& plan, Record& record, std::string& topic) {
  topic.clear();
  for (const auto& part : plan.topic) {
    if (const auto* literal = std::get_if<std::string>(&part)) {
      topic += *literal;
      continue;
    }
    const std::span<const Value> values = record.values(std::get<FieldId>(part));
    const std::string_view word = values.empty() || values[0].text.empty() ? "_" : values[0].text;
    std::ranges::replace_copy(word, std::back_inserter(topic), '.', '_');
  }
}

std::optional<std::vector<TopicMatcher::Subscriber>> find_subscribers(const Plan& plan,
                                                                      const Block& block,
                                                                      const TopicMatcher& matcher) {
  const Rows* rows = block.shared_rows();
  if (rows == nullptr) throw std::invalid_argument("the block has not been parsed");
  const std::unique_ptr<Record> record = rows->bind(plan);
  std::vector<TopicMatcher::Subscriber> found;
  StringSet seen;
  std::string topic;
  for (std::size_t row = 0; row < rows->lines.size(); ++row) {
    const Line& line = rows->lines[row];
    if (line.fault || line.doubt || line.is_longer_than(plan.longest_line)) return std::nullopt;
    record->move_to(row);
    make_topic(plan, *record, topic);
    if (seen.insert(topic).second) matcher.lookup(topic, found);
  }
  std::ranges::sort(found);
  found.erase(std::unique(found.begin(), found.end()), found.end());
  return found;
}

}  // namespace streamapi
