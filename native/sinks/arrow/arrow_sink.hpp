// Records as the columns of one Arrow record batch. engine/formats/columns.py decides their
// shapes.
#pragma once

#include <map>

#include "select/sink.hpp"
#include "sinks/arrow/column.hpp"

namespace streamapi::arrow {

class ArrowSink : public Sink {
 public:
  // `shape` is a struct. A member called `_cursor` gets each record's cursor.
  explicit ArrowSink(std::shared_ptr<const Shape> shape);
  void add(Record& record, const Line& line, const Locator& locator) final;
  std::vector<Loss> losses() const final;

  std::size_t byte_count() const { return batch_.byte_count(); }
  // See Column::move_into. The sink is of no more use after it.
  void move_into(ArrowArray& array) { std::move(batch_).move_into(array); }

 protected:
  // Returns how many values it added to lists, which a short line may have many of.
  virtual std::size_t fill(Record& record) = 0;
  void lose(std::string_view field, bool has_column);

  const std::shared_ptr<const Shape> shape_;
  Column batch_;

 private:
  const std::size_t row_bytes_;
  Column* const cursors_;
  std::size_t line_offset_ = 0;
  // A file may have any number of fields without a column. Past the first few, they share a loss.
  std::map<std::string, Loss, std::less<>> losses_;
};

// This sink takes any record, by its typed walk.
std::unique_ptr<ArrowSink> make_cell_sink(std::shared_ptr<const Shape> shape);
std::unique_ptr<ArrowSink> make_variant_sink(std::shared_ptr<const Shape> shape);

}  // namespace streamapi::arrow
