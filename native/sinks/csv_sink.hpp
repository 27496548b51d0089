// Records as the rows of RFC 4180. engine/formats/csv.py decides their columns.
#pragma once

#include <string>

#include "scan/arena.hpp"
#include "scan/strings.hpp"
#include "select/sink.hpp"

namespace streamapi {

// Which values go in which columns. One stream's threads share it.
struct CsvLayout {
  struct Place {
    std::size_t first = 0;
    std::size_t count = 0;  // 0 for a path that only leads to others
    bool spreads = false;   // A list there has an element for each of the columns.
    bool leads_on = false;  // to paths that have columns
  };

  // Adds one column for a dotted name, or one for each of its list's `elements`.
  void add(const std::string& path, std::optional<std::size_t> elements);
  // A row of texts, such as the header.
  std::string row_of(const std::vector<std::string>& texts) const;

  StringMap<Place> places;
  std::size_t width = 0;  // without the cursor
  bool with_cursors = false;
  bool escapes_formulas = true;
  bool joins_lists = false;  // with commas, as VCF does. Otherwise a list is JSON.
};

class CsvSink final : public Sink {
 public:
  explicit CsvSink(std::shared_ptr<const CsvLayout> layout);

  void begin_pass() override { keys_.clear(); }
  void add(Record& record, const Line& line, const Locator& locator) override;
  std::vector<Loss> losses() const override { return losses_; }

 private:
  struct BoundKey {
    const CsvLayout::Place* place = nullptr;  // until first met
    Type type = Type::null;
    bool is_simple = false;  // a scalar that has one column
  };
  struct Slot {
    Value value{{}, Type::null};
    bool is_special = false;
  };

  const CsvLayout::Place& place_of(std::string_view path) const;
  void put(Value value, bool is_in_list, bool is_held);
  void gather(std::size_t column, Value value, bool is_in_list);
  bool write_slot(const Slot& slot);
  bool write_joined(std::string_view list);
  void lose();

  const std::shared_ptr<const CsvLayout> layout_;
  std::vector<BoundKey> keys_;
  std::vector<Slot> slots_;
  std::vector<std::string> lists_;  // by column: values from inside lists, each after a comma
  std::vector<std::size_t> listed_;
  std::string path_;
  Arena arena_;
  Buffer scratch_;
  std::size_t line_offset_ = 0;
  std::vector<Loss> losses_;
};

}  // namespace streamapi
