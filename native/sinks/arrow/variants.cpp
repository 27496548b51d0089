// Variants as columns. A key is read by its column's shape, since files may declare it differently.
#include <utility>

#include "parsers/vcf/values.hpp"
#include "parsers/vcf/variant.hpp"
#include "sinks/arrow/arrow_sink.hpp"

namespace streamapi::arrow {
namespace {

using namespace vcf;

// Unlike JSON, Arrow takes quotes and backslashes as they are.
constexpr auto is_unfit = [](Lanes bytes) {
  return (bytes < ' ') | (bytes == '%') | (bytes == ':');
};

class VariantSink final : public ArrowSink {
 public:
  explicit VariantSink(std::shared_ptr<const Shape> shape) : ArrowSink(std::move(shape)) {
    for (std::size_t member = 0; member < members_.size(); ++member) {
      members_[member] = batch_.member(kMemberNames[member]);
    }
  }

  void begin_pass() override {
    variant_ = nullptr;
    last_keys_.clear();
  }

 private:
  std::size_t fill(Record& record) override {
    if (&record != variant_) variant_ = &Variant::of(record);
    std::size_t call_count = 0;
    turn_ = 0;
    for (const Member member : variant_->rules().sent) {
      const auto place = static_cast<std::size_t>(member);
      Column* const column = members_[place];
      if (member == Member::info) {
        add_info(column);
      } else if (member == Member::calls) {
        call_count = add_calls(column);
      } else if (column != nullptr) {
        add_fixed_column(member, *column);
        report(kMemberNames[place], "");
      }
    }
    return call_count;
  }

  void add_fixed_column(Member member, Column& column) {
    const Columns& line = variant_->columns();
    const auto add_name = [&](std::string_view name) { add_text(name, column.element(), false); };
    switch (member) {
      case Member::chrom:
        return add_text(line.chrom, column, false);
      case Member::pos:
        return column.add_integer(line.position);
      case Member::end:
        return column.add_integer(variant_->end());
      case Member::ref:
        return add_text(line.ref, column, false);
      case Member::qual:
        return add_scalar(line.qual, column);
      case Member::id:
        for_each_name<';'>(line.id, [&](auto name) { add_scalar(name, column.element()); });
        return column.end_list();
      case Member::alt:
        for_each_name<','>(line.alt, add_name);
        return column.end_list();
      default:
        for_each_name<';'>(line.filter, add_name);
        return column.end_list();
    }
  }

  void add_info(Column* info) {
    for (const InfoEntry& entry : variant_->info()) {
      Column* const column = column_of(*entry.key, info, "info.");
      if (column == nullptr) continue;
      const bool is_flag_column = column->shape().type == Type::boolean;
      if (entry.is_flag() && is_flag_column) {
        column->add_boolean(true);
      } else if (entry.is_flag()) {
        static constexpr char kTrue[4 + kPadding] = "true";
        add_value({kTrue, 4}, *column);
      } else if (is_flag_column) {
        has_lost_ = true;
      } else {
        add_value(entry.text, *column);
      }
      report("info.", entry.key->name);
    }
    if (info != nullptr) info->end_struct();
  }

  std::size_t add_calls(Column* group) {
    Calls& calls = variant_->calls();
    const std::size_t sample_count = variant_->rules().chosen.size();
    std::size_t call_count = 0;
    for (const CallKey& entry : calls.keys()) {
      Column* const column = column_of(*entry.key, group, "calls.");
      if (column == nullptr) continue;
      Column& values = column->element();
      const bool is_first_text = entry.place == 0 && values.shape().type == Type::string;
      const auto whole = is_first_text ? calls.whole_columns() : std::nullopt;
      if (whole && are_triples(*whole, sample_count, is_unfit)) {
        values.add_triples(whole->data(), sample_count);
      } else {
        for (const std::string_view text : calls.texts(entry)) add_value(text, values);
      }
      column->end_list();
      call_count += sample_count;
      report("calls.", entry.key->name);
    }
    if (group != nullptr) group->end_struct();
    return call_count;
  }

  // Ready for this row's value; or null, with the loss reported.
  Column* column_of(const Key& key, Column* group, std::string_view prefix) {
    if (turn_ == last_keys_.size()) last_keys_.emplace_back();
    auto& [last_key, column] = last_keys_[turn_++];
    if (std::exchange(last_key, &key) != &key) column = group ? group->member(key.name) : nullptr;
    if (column == nullptr) {
      lose(std::string(prefix).append(key.name), false);
    } else {
      column->pad_to(batch_.size());
    }
    return column;
  }

  void add_value(std::string_view text, Column& column) {
    if (column.shape().kind != Shape::Kind::list || is_missing(text)) {
      return add_scalar(text, column);
    }
    for_each_name<','>(text, [&](std::string_view part) { add_scalar(part, column.element()); });
    column.end_list();
  }

  void add_scalar(std::string_view text, Column& column) {
    if (is_missing(text)) return column.add_nulls(1);
    if (column.shape().type == Type::string) return add_text(text, column, true);
    has_lost_ |= column.add(text) == Fit::lost;
  }

  void add_text(std::string_view text, Column& column, bool may_be_escaped) {
    if (!has_any(text, needs_care)) return column.add_padded_text(text);
    const bool is_escaped = may_be_escaped && variant_->parser().has_percent_escapes;
    const Fit fit = is_escaped ? column.add(decode_percent_escapes(text)) : column.add(text);
    variant_->mended_text |= fit == Fit::mended;
  }

  void report(std::string_view prefix, std::string_view name) {
    if (std::exchange(has_lost_, false)) lose(std::string(prefix).append(name), true);
  }

  Variant* variant_ = nullptr;
  std::array<Column*, kMemberNames.size()> members_{};
  // The keys of the line before, in turn: most lines have the same.
  std::vector<std::pair<const Key*, Column*>> last_keys_;
  std::size_t turn_ = 0;
  bool has_lost_ = false;  // a value of the field in hand
};

}  // namespace

std::unique_ptr<ArrowSink> make_variant_sink(std::shared_ptr<const Shape> shape) {
  return std::make_unique<VariantSink>(std::move(shape));
}

}  // namespace streamapi::arrow
