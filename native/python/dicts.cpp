// Records as Python dicts, equal to what parsing their NDJSON gives.
//
// DictSink runs without the GIL, and lays records out so that little is left to do with it:
//
//   record = shape: u32 | one value for each key of the shape
//   value  = size: u32 | encoding: u8 | bytes
//
// A shape is a sequence of keys. A record of a recurring shape starts as a copy of a dict with
// those keys, which saves growing its table.
#include <algorithm>
#include <charconv>
#include <utility>

#include "encode/json.hpp"
#include "python/bindings.hpp"
#include "scan/scalars.hpp"
#include "scan/strings.hpp"
#include "scan/utf8.hpp"
#include "select/sink.hpp"

namespace py = pybind11;
using namespace py::literals;

namespace streamapi {
namespace {

enum class ValueEncoding : char { ascii, utf8, json };

constexpr std::size_t kValueHead = 5;
// Few enough that the memory of one list is still in cache when the next takes it over.
constexpr std::size_t kDictsInList = 64;
constexpr std::uint32_t kUnnamed = ~std::uint32_t{0};

struct DictShape {
  std::vector<std::uint32_t> names;
  bool recurs = false;
};

std::uint32_t load_u32(const char* bytes) {
  std::uint32_t value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

class DictSink final : public Sink {
 public:
  DictSink(bool with_cursors, py::object loads)
      : with_cursors_(with_cursors), loads_(std::move(loads)) {}

  void begin_pass() override { name_of_key_.clear(); }

  void add(Record& row, const Line& line, const Locator& locator) override {
    const std::span<const Cell> cells = row.members();
    const std::uint32_t shape = shape_of(row, cells);
    out.append({reinterpret_cast<const char*>(&shape), sizeof shape});
    for (const Cell& cell : cells) {
      const Type type = type_of_key_[cell.key];
      if (type != Type::string) {
        add_value(ValueEncoding::json,
                  [&] { row.mended_text |= !write_value({cell.text(), type}, out); });
      } else {
        if (cell.is_special()) row.mended_text |= !is_utf8(cell.text());
        add_value(cell.is_special() ? ValueEncoding::utf8 : ValueEncoding::ascii,
                  [&] { out.append(cell.text()); });
      }
    }
    if (with_cursors_) {
      add_value(ValueEncoding::ascii, [&] { write_cursor_after(line, locator, out); });
    }
  }

  // The next few records; none once all are taken.
  py::list next_dicts() {
    for (std::size_t name = keys_.size(); name < names_.size(); ++name) {
      PyObject* key = decode(names_[name]).release().ptr();
      PyUnicode_InternInPlace(&key);
      keys_.push_back(py::reinterpret_steal<py::object>(key));
    }
    blanks_.resize(shapes_.size());
    py::list dicts;
    while (taken_ < out.size() && dicts.size() < kDictsInList) dicts.append(next_dict());
    return dicts;
  }

 private:
  template <typename Write>
  void add_value(ValueEncoding encoding, Write write) {
    const std::size_t start = out.size();
    out.set_end(out.reserve(kValueHead) + kValueHead);
    write();
    const auto size = static_cast<std::uint32_t>(out.size() - start - kValueHead);
    std::memcpy(out.data() + start, &size, sizeof size);
    out.data()[start + sizeof size] = static_cast<char>(encoding);
  }

  std::uint32_t shape_of(Record& row, std::span<const Cell> cells) {
    wanted_.clear();
    for (const Cell& cell : cells) {
      if (cell.key >= name_of_key_.size()) {
        name_of_key_.resize(cell.key + 1, kUnnamed);
        type_of_key_.resize(cell.key + 1);
      }
      std::uint32_t& name = name_of_key_[cell.key];
      if (name == kUnnamed) {
        type_of_key_[cell.key] = row.type(cell.key);
        name = static_cast<std::uint32_t>(names_.size());
        is_mended_.push_back(!is_utf8(names_.emplace_back(row.outward_name(cell.key))));
      }
      row.mended_text |= is_mended_[name] != 0;
      wanted_.push_back(name);
    }
    if (with_cursors_) wanted_.push_back(0);
    const std::string_view bytes(reinterpret_cast<const char*>(wanted_.data()),
                                 wanted_.size() * sizeof(std::uint32_t));
    if (const auto known = shape_ids_.find(bytes); known != shape_ids_.end()) {
      shapes_[known->second].recurs = true;
      return known->second;
    }
    shapes_.push_back({wanted_});
    return shape_ids_[std::string(bytes)] = static_cast<std::uint32_t>(shapes_.size() - 1);
  }

  static py::object owned(PyObject* object) {
    if (object == nullptr) throw py::error_already_set();
    return py::reinterpret_steal<py::object>(object);
  }

  static py::object decode(std::string_view text) {
    return owned(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "replace"));
  }

  py::object next_dict() {
    const std::uint32_t shape_id = load_u32(out.data() + taken_);
    taken_ += sizeof shape_id;
    const DictShape& shape = shapes_[shape_id];
    py::object& blank = blanks_[shape_id];
    if (shape.recurs && !blank) {
      blank = py::dict();
      for (const std::uint32_t name : shape.names) blank[keys_[name]] = py::none();
    }
    py::object dict = owned(blank ? PyDict_Copy(blank.ptr()) : PyDict_New());
    for (const std::uint32_t name : shape.names) {
      if (PyDict_SetItem(dict.ptr(), keys_[name].ptr(), next_value().ptr()) != 0) {
        throw py::error_already_set();
      }
    }
    return dict;
  }

  py::object next_value() {
    const char* const head = out.data() + taken_;
    const std::string_view text(head + kValueHead, load_u32(head));
    taken_ += kValueHead + text.size();
    const auto encoding = static_cast<ValueEncoding>(head[kValueHead - 1]);
    if (encoding == ValueEncoding::json) return from_json(text);
    // Python keeps its one-character strings ready made.
    if (encoding == ValueEncoding::utf8 || text.size() < 2) return decode(text);
    py::object string = owned(PyUnicode_New(std::ssize(text), 127));
    std::memcpy(PyUnicode_1BYTE_DATA(string.ptr()), text.data(), text.size());
    return string;
  }

  py::object from_json(std::string_view text) {
    if (text == "null") return py::none();
    if (text == "true" || text == "false") return py::bool_(text == "true");
    if (const auto decimal = split_decimal(text); decimal && text != "-0") {
      if (!decimal->is_integer()) return py::float_(*parse_number(text));
      std::int64_t integer;
      if (std::from_chars(text.data(), text.data() + text.size(), integer).ec == std::errc{}) {
        return py::int_(integer);
      }
    }
    return loads_(py::bytes(text));
  }

  const bool with_cursors_;
  std::vector<std::string> names_{"_cursor"};
  std::vector<char> is_mended_{false};
  std::vector<std::uint32_t> name_of_key_;
  std::vector<Type> type_of_key_;
  std::vector<std::uint32_t> wanted_;
  std::vector<DictShape> shapes_;
  StringMap<std::uint32_t> shape_ids_;

  // Touched only with the GIL.
  const py::object loads_;
  std::vector<py::object> keys_;
  std::vector<py::object> blanks_;
  std::size_t taken_ = 0;
};

}  // namespace

void register_dicts(py::module_& module) {
  py::class_<DictSink, Sink>(module, "DictSink")
      .def(py::init<bool, py::object>(), "cursors"_a, "loads"_a)
      // The dicts are made by whoever uses them, and not on a pool thread, which would hold many.
      .def("take", [](py::object sink) { return sink; })
      .def("__len__", [](const DictSink& sink) { return sink.out.size(); })
      .def("next_dicts", &DictSink::next_dicts);
}

}  // namespace streamapi
