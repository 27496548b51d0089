#include "rules/mask.hpp"

#include "encode/json.hpp"
#include "encode/json_walk.hpp"

namespace streamapi {
namespace {

constexpr std::size_t kMostKnown = 4096;
// Real paths are far shorter. A longer one is withheld, as each member below would cost its length.
constexpr std::size_t kLongestPath = 4096;
// How much longer than a hidden name its disguise may be, as the start of a key that holds dots.
constexpr std::size_t kLongestDisguise = 256;

bool is_odd(signed char byte) { return byte <= ' ' || byte >= '\x7F'; }

// Removes the spaces that pad a path's keys at a dot, also among invisible characters.
std::string unpadded(std::string_view path) {
  std::string kept;
  for (auto at = path.begin(); at != path.end();) {
    const auto odd = std::find_if(at, path.end(), is_odd);
    kept.append(at, odd);
    at = std::find_if_not(odd, path.end(), is_odd);
    const bool is_at_dot = kept.ends_with('.') || (at != path.end() && *at == '.');
    std::copy_if(odd, at, std::back_inserter(kept),
                 [&](char byte) { return byte != ' ' || !is_at_dot; });
  }
  return kept;
}

}  // namespace

void Mask::Outline::add(std::string_view name) {
  longest = std::max(longest, name.size());
  if (name.find('.') != name.npos) dotted.push_back(name);
}

std::span<const std::string_view> Mask::Outline::below(std::string_view path) const {
  if (dotted.empty() || path.size() >= longest) return {};
  const std::string stem(path);
  return {std::ranges::lower_bound(dotted, std::string_view(stem + '.')),
          std::ranges::lower_bound(dotted, std::string_view(stem + char{'.' + 1}))};
}

std::optional<std::string_view> Mask::Outline::cover(std::string_view path, std::size_t root_size,
                                                     auto passes) const {
  for (auto dot = path.find('.', root_size); dot <= longest; dot = path.find('.', dot + 1)) {
    if (passes(path.substr(0, dot))) return path.substr(0, dot);
  }
  return passes(path) ? std::optional(path) : std::nullopt;
}

Mask::Mask(const Plan& plan, bool projects) : plan_(plan), projects_(projects && plan.projection) {
  for (const std::string& name : plan.hidden) hidden_.add(name);
  hidden_.longest += kLongestDisguise;
  if (plan.allowed) {
    for (const std::string& name : *plan.allowed) allowed_.add(name);
  }
  if (projects_) {
    for (const auto& [name, place] : *plan.projection) projected_.add(name);
  }
  for (Outline* outline : {&hidden_, &allowed_, &projected_}) std::ranges::sort(outline->dotted);
}

Sight Mask::sight(std::string_view path, std::size_t root_size) const {
  const auto is_hidden = [&](std::string_view name) {
    return plan_.hidden.contains(name) || is_disguise_of(name, plan_.hidden);
  };
  if (hidden_.cover(path, root_size, is_hidden)) return Sight::nothing;
  // A key with odd bytes may be the disguise of one that has hidden members.
  const bool is_doubtful = !hidden_.dotted.empty() && std::ranges::any_of(path, is_odd);
  if (is_doubtful && hidden_.cover(unpadded(path), root_size, is_hidden)) return Sight::nothing;
  Sight seen = is_doubtful || !hidden_.below(path).empty() ? Sight::most : Sight::whole;
  const auto narrow_to = [&](const auto& names, const Outline& outline) {
    if (outline.cover(path, root_size, [&](auto name) { return names.contains(name); })) return;
    seen = std::min(seen, outline.below(path).empty() ? Sight::nothing : Sight::some);
  };
  if (plan_.allowed) narrow_to(*plan_.allowed, allowed_);
  if (projects_) narrow_to(*plan_.projection, projected_);
  return seen;
}

std::uint32_t Mask::rank(std::string_view path, std::size_t root_size) const {
  if (!projects_) return 0;
  const auto& ranks = *plan_.projection;
  auto first = static_cast<std::uint32_t>(ranks.size());
  const auto note = [&](std::string_view name) {
    if (const auto at = ranks.find(name); at != ranks.end()) first = std::min(first, at->second);
    return false;
  };
  projected_.cover(path, root_size, note);
  std::ranges::for_each(projected_.below(path), note);
  return first;
}

std::string_view Mask::apply(std::string_view json, std::string_view name, std::size_t root_size,
                             Arena& arena) {
  if (json.empty()) return {};
  path_ = name;
  if (std::exchange(root_size_, root_size) != root_size) known_.clear();
  out_.resize(0);
  return copy(json, remembered_sight(), arena) ? arena.keep(out_.view()) : "";
}

Sight Mask::remembered_sight() {
  if (path_.size() > kLongestPath) return Sight::nothing;
  if (const auto known = known_.find(path_); known != known_.end()) return known->second;
  if (known_.size() == kMostKnown) known_.clear();
  return known_[path_] = sight(path_, root_size_);
}

bool Mask::copy(std::string_view json, Sight seen, Arena& arena) {
  if (seen == Sight::nothing) return false;
  if (seen != Sight::whole && json::is_list(json)) {
    out_.append('[');
    json::for_each_element(json, [&](std::string_view element) {
      if (copy(element, seen, arena)) out_.append(',');
    });
    close_with(']', out_);
  } else if (seen != Sight::whole && json::is_object(json)) {
    out_.append('{');
    json::for_each_member(json, [&](std::string_view key, std::string_view value) {
      const std::size_t start = out_.size(), path_size = path_.size();
      path_.append(".").append(json::decode_string(key, arena));
      out_.append(key);
      out_.append(':');
      copy(value, remembered_sight(), arena) ? out_.append(',') : out_.resize(start);
      path_.resize(path_size);
    });
    close_with('}', out_);
  } else if (seen == Sight::some && json != "null") {
    return false;
  } else {
    out_.append(json);
  }
  return true;
}

}  // namespace streamapi
