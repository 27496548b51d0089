#pragma once

#include "rules/plan.hpp"
#include "select/block.hpp"

namespace streamapi {

// Fills in the plan's topic template. A missing value is "_", and so is a dot in a value.
void make_topic(const Plan& plan, Record& record, std::string& topic);

// Gives those who subscribe to any record of a shared block. It gives nothing where a line is
// malformed or in doubt, since followers of any topic may have to hear of that.
std::optional<std::vector<TopicMatcher::Subscriber>> find_subscribers(const Plan& plan,
                                                                      const Block& block,
                                                                      const TopicMatcher& matcher);

}  // namespace streamapi
