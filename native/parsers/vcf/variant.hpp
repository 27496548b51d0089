// One VCF line, seen through a plan. Each part is parsed when first asked for.
//
// A sink for variants gets it from `Variant::of`. `info()` and `calls()` give only what
// may go out; of `columns()` and `end()`, it writes what `rules().sends` or `shows`. All texts are
// as written, and are padded like a Buffer; values.hpp splits, decodes and writes them.
#pragma once

#include <deque>
#include <stdexcept>

#include "parsers/vcf/call_items.hpp"
#include "parsers/vcf/redactor.hpp"
#include "scan/arena.hpp"

namespace streamapi::vcf {

class Variant final : public Record {
 public:
  // Throws std::invalid_argument unless the plan has VariantRules. An original is never redacted.
  Variant(const VcfRows& rows, const Plan& plan, bool is_original = false);
  static Variant& of(Record& record) {
    if (Variant* const own = record.variant()) return *own;
    throw std::invalid_argument("this output is only for variants");
  }

  void move_to(std::size_t row) override;
  bool passes_kind_rules() override;
  std::span<const Value> values(FieldId field) override;
  std::optional<std::size_t> enter_list(FieldId list) override;
  void move_to_item(std::size_t item) override;
  void leave_list() override;
  std::span<const Cell> members() override;
  std::string_view name(KeyId key) const override { return kMemberNames[key / kTypeCount]; }
  Type type(KeyId key) const override { return static_cast<Type>(key % kTypeCount); }
  void write_members(Buffer& out) override;
  std::span<const Value> sent_values(FieldId field) override;
  Variant* variant() override { return this; }

  const VcfParser& parser() const { return rows_.parser; }
  const VariantRules& rules() const { return rules_; }
  // These are redacted, but not masked. A sink takes INFO and calls from `info()` and `calls()`.
  const Columns& columns() const { return *columns_; }
  // Gives the last position that the variant covers.
  std::int64_t end();
  // The entries that go out, each key once, with AC, AN and AF recounted where the grant says so.
  std::span<const InfoEntry> info();
  Calls& calls() { return calls_; }

 private:
  static constexpr KeyId kTypeCount = static_cast<KeyId>(Type::nested) + 1;

  struct BoundField {
    BoundField(Member of, bool is_raw) : member(of), raw(is_raw) {}

    Member member;
    bool raw;
    std::string_view key_name;
    const Key* info_key = nullptr;
    // Inside a list.
    CallField call;
    std::size_t subfield = SIZE_MAX;
  };

  bool is_in_regions();
  bool redact();
  void redact_info();
  std::span<const InfoEntry> raw_info();
  const InfoEntry* find_raw(const Key& key);
  bool joins_another_contig();
  std::int64_t symbolic_length();
  std::int64_t reference_block_length();
  void count_alleles();
  void read_counts();
  std::span<const InfoEntry> recounted();
  bool is_recounted(std::string_view key) const;
  const InfoEntry* find_info(const BoundField& field);
  void add_value(std::string_view text, Type type);
  void add_values(std::string_view text, Declaration declaration);
  std::optional<std::size_t> read_annotations(const BoundField& list);
  void add_item_values(const BoundField& field);
  void write_info(Buffer& out);
  void write_calls(Buffer& out);

  const VcfRows& rows_;
  const VariantRules& rules_;
  const Columns* columns_ = nullptr;
  std::size_t line_number_ = 0;
  bool has_info_ = false, has_counts_ = false, has_recounted_ = false, is_redacted_ = false;

  Keys info_keys_;
  const Key& end_key_;
  const Key& length_key_;
  const Key& type_key_;
  const Key& other_contig_key_;
  const Key& count_key_;
  const Key& total_key_;
  std::vector<InfoEntry> raw_info_, sent_info_;
  Calls calls_;

  const BoundField* list_ = nullptr;  // that has been entered
  CallItems call_items_{rows_.parser, rules_, calls_};
  std::vector<std::string_view> annotations_, subfields_;

  std::optional<Redactor> redactor_;
  // Where lines are redacted, the grant's own fields (Field::raw) are read from this.
  std::unique_ptr<Variant> original_;

  std::array<std::unique_ptr<Key>, 3> count_keys_;  // AC, AN and AF
  std::vector<std::uint64_t> allele_counts_;        // REF first
  Buffer count_texts_;
  std::vector<InfoEntry> recounted_;

  std::vector<BoundField> fields_;
  std::deque<std::string> key_names_;  // padded
  std::deque<std::string> made_texts_;
  std::vector<Value> values_;

  // These hold what `members` gives.
  Buffer json_;
  Arena decoded_;
  std::vector<Cell> members_;
};

}  // namespace streamapi::vcf
