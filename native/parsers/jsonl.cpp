// A line is values with *leads* between them, such as `,"alt":` or `, "ident": "`. Lines differ in
// their values and seldom in their leads. So a lead is parsed once in a block, and remembers those
// that came after it. From then on a member takes two vector operations: one to see that the
// expected lead is there, and one to find where the value ends.
#include "parsers/jsonl.hpp"

#include <array>
#include <deque>

#include "parsers/json_syntax.hpp"
#include "scan/kernels.hpp"
#include "scan/masks.hpp"
#include "scan/names.hpp"

namespace streamapi {
namespace {

constexpr std::uint32_t kStep = Vectors::kStep;

// The portable twin of what this file needs from Vectors.
struct Bytewise {
  static std::uint32_t plain_size(const char* bytes) {
    const auto is_plain = [](signed char byte) {
      return byte >= ' ' && byte != '"' && byte != '\\';
    };
    return static_cast<std::uint32_t>(std::find_if_not(bytes, bytes + kStep, is_plain) - bytes);
  }
  static std::uint32_t common_size(const char* one, const char* other) {
    return static_cast<std::uint32_t>(std::mismatch(one, one + kStep, other).first - one);
  }
};

struct Lead {
  enum class Before : std::uint8_t { string, bare_value, next_line };
  static constexpr KeyId kUnknown = ~KeyId{0};

  template <typename Kernel>
  bool is_at(const char* at, const char* end) const {
    const std::uint32_t common = Kernel::common_size(start.data(), at);
    if (common < size && (common < kStep || !is_long_one_at(at, end))) return false;
    // Else this is only the start of another lead.
    return before != Before::bare_value || static_cast<signed char>(at[size]) > '"';
  }
  [[gnu::noinline]] bool is_long_one_at(const char* at, const char* end) const {
    return text != nullptr && std::string_view(at, end).starts_with({text, size});
  }

  std::array<char, kStep> start{};
  std::uint32_t size = kStep + 1;  // as constructed, it is nowhere
  KeyId key = 0;
  Before before = Before::string;
  bool has_typed_members = false;
  std::array<Lead*, 4> successors{};  // the likeliest first
  const char* text = nullptr;         // in the block
  std::array<KeyId, static_cast<std::size_t>(Type::nested) + 1> typed_keys{};
};

class JsonlRows final : public CellRows {
 public:
  explicit JsonlRows(const CellParser& parser) : CellRows(parser) {
    line_start_.successors.fill(&nowhere_);
  }

  void parse(std::string_view block, std::size_t begin, std::size_t end) override {
    clear_rows();
    block_ = block.data();
    end_ = block_ + end;
    uses_vectors() ? parse_with_vectors(block_ + begin) : parse_lines<Bytewise>(block_ + begin);
  }

 private:
  static constexpr std::size_t kMostLeads = 4096;

  [[gnu::flatten]] STREAMAPI_VECTORS void parse_with_vectors(const char* at) {
    parse_lines<Vectors>(at);
  }

  template <typename Kernel>
  void parse_lines(const char* line) {
    for (const char* next; line != end_; line = next) {
      const char* at = line;
      if (*at != '{') [[unlikely]] {
        at = syntax_.space(at + size_of_line_marks({at, end_}));
        next = at + 1;
        if (*at == '\n') continue;
      }
      add_row();
      next = parse_object<Kernel>(at);
      const char* const fault = next ? nullptr : syntax_.fault;
      if (fault != nullptr) next = find<'\n'>(at, end_) + 1;
      lines.push_back({static_cast<std::uint32_t>(line - block_),
                       static_cast<std::uint32_t>(next - block_), fault});
    }
  }

  // Keeps the line's cells and returns where the next starts; or null, for a malformed one.
  template <typename Kernel>
  const char* parse_object(const char* at) {
    std::size_t room = room_;
    Cell* first = room_for(room);
    Cell* cell = first;
    const char* const end = end_;
    std::uint64_t seen = 0, seen_twice = 0;
    for (Lead* lead = &line_start_;; ++cell) {
      if (Lead* const likeliest = lead->successors[0]; likeliest->is_at<Kernel>(at, end)) {
        lead = likeliest;
      } else if (Lead* const second = lead->successors[1]; second->is_at<Kernel>(at, end)) {
        lead = second;
      } else if ((lead = find_lead(*lead, at)) == nullptr) {
        return nullptr;
      }
      at += lead->size;
      if (lead->before == Lead::Before::next_line) break;
      if (cell == first + room) [[unlikely]] {
        first = room_for(room_ = 2 * room);
        cell = first + std::exchange(room, room_);
      }
      const std::uint64_t bit = std::uint64_t{1} << lead->key % 64;
      seen_twice |= seen & bit;
      seen |= bit;
      at = lead->before == Lead::Before::string ? read_string<Kernel>(at, lead->key, *cell)
                                                : read_bare_value(at, *lead, *cell);
      if (at == nullptr) return nullptr;
    }
    keep_cells(seen_twice == 0 ? cell : merge_repeats(first, cell));
    return at;
  }

  template <typename Kernel>
  const char* read_string(const char* text, KeyId key, Cell& cell) {
    std::uint32_t size = Kernel::plain_size(text);
    for (std::uint32_t more = size; more == kStep; size += more) {
      more = Kernel::plain_size(text + size);
    }
    if (text[size] != '"') [[unlikely]] {
      return read_special_string(text, text + size, key, cell);
    }
    cell = {text, size, key};
    return text + size + 1;
  }

  [[gnu::noinline]] const char* read_special_string(const char* text, const char* from, KeyId key,
                                                    Cell& cell) {
    const char* const end = syntax_.rest_of_string(from);
    if (end != nullptr) cell = Cell::special(json::decode_string({text - 1, end}, texts_), key);
    return end;
  }

  const char* read_bare_value(const char* text, Lead& lead, Cell& cell) {
    Type type{};
    syntax_.is_tidy = true;
    const char* const end = syntax_.bare_value(text, 1, type);
    if (end == nullptr) return nullptr;
    KeyId& key = lead.typed_keys[static_cast<std::size_t>(type)];
    if (key == Lead::kUnknown) key = typed_key(lead.key, type);
    cell = {text, type == Type::null ? 0 : static_cast<std::uint32_t>(end - text), key};
    if (type == Type::nested) cell = Cell::special(tidied({text, end}, lead), key);
    return end;
  }

  [[gnu::noinline]] std::string_view tidied(std::string_view json, const Lead& lead) {
    if (lead.has_typed_members) {
      return tidier().tidy(json, texts_, &parser().types, keys_.name(lead.key));
    }
    return syntax_.is_tidy ? json : tidier().tidy(json, texts_);
  }

  // The lead that is at `at`, which from now on is the likeliest after `last`.
  [[gnu::noinline]] Lead* find_lead(Lead& last, const char* at) {
    auto& known = last.successors;
    auto found =
        std::ranges::find_if(known, [&](Lead* to) { return to->is_at<Bytewise>(at, end_); });
    if (found == known.end()) {
      Lead* const lead = parse_lead(at, &last == &line_start_);
      if (lead == nullptr || lead == &overflow_) return lead;
      *--found = lead;
    }
    std::rotate(known.begin(), found, found + 1);
    return known.front();
  }

  Lead* parse_lead(const char* const start, bool is_first) {
    const auto refuse = [&](const char* cause) -> Lead* {
      syntax_.fault = cause;
      return nullptr;
    };
    const auto fail = [&](const char* at) { return syntax_.fail(at), nullptr; };
    const char* at = syntax_.space(start);
    if (is_first && *at != '{') {
      return refuse(*at == '[' ? "a JSON array, where each line must be one object"
                               : "not a JSON object");
    }
    const bool has_more = is_first ? *syntax_.space(at + 1) != '}' : *at == ',';
    if (is_first || has_more) at = syntax_.space(at + 1);
    if (!has_more) {
      if (*at != '}') return fail(at);
      at = syntax_.space(at + 1);
      if (*at != '\n') return refuse("more follows the object, where each line must be just one");
      return lead_of({start, at + 1}, {}, Lead::Before::next_line);
    }
    if (*at != '"') return fail(at);
    const char* const key_end = syntax_.rest_of_string(at + 1);
    if (key_end == nullptr) return nullptr;
    const std::string_view key(at, key_end);
    if (*(at = syntax_.space(key_end)) != ':') return fail(at);
    at = syntax_.space(at + 1);
    if (*at == '"') return lead_of({start, at + 1}, key, Lead::Before::string);
    return static_cast<signed char>(*at) > '"' ? lead_of({start, at}, key, Lead::Before::bare_value)
                                               : fail(at);
  }

  Lead* lead_of(std::string_view text, std::string_view quoted_key, Lead::Before before) {
    if (const auto known = lead_of_text_.find(text); known != lead_of_text_.end()) {
      return known->second;
    }
    Lead& lead =
        leads_.size() < kMostLeads ? *(lead_of_text_[text] = &leads_.emplace_back()) : overflow_;
    std::memcpy(lead.start.data(), text.data(), kStep);
    lead.size = static_cast<std::uint32_t>(text.size());
    lead.before = before;
    lead.successors.fill(&nowhere_);
    lead.text = text.data();
    lead.typed_keys.fill(Lead::kUnknown);
    if (before == Lead::Before::next_line) return &lead;
    const std::string_view name = json::decode_string(quoted_key, names_);
    lead.key = keys_.intern(name);
    lead.has_typed_members =
        before == Lead::Before::bare_value && std::ranges::any_of(parser().types, [&](auto& typed) {
          const auto rest = json::path_after(name, typed.first);
          return rest && typed.second != Type::json;
        });
    return &lead;
  }

  const char* block_ = nullptr;
  const char* end_ = nullptr;
  std::size_t room_ = 16;  // for a line's cells
  JsonSyntax syntax_;
  Lead line_start_, nowhere_;
  Lead overflow_;  // stands for each further one, once there are too many
  std::deque<Lead> leads_;
  std::unordered_map<std::string_view, Lead*> lead_of_text_;
  Arena names_;  // that had escapes
};

}  // namespace

std::unique_ptr<Rows> JsonlParser::make_rows() const { return std::make_unique<JsonlRows>(*this); }

}  // namespace streamapi
