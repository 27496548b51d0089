// Buffers, parsers and blocks: what sources hand to the core.
#include <pybind11/stl.h>

#include <algorithm>

#include "parsers/feed.hpp"
#include "parsers/jsonl.hpp"
#include "python/bindings.hpp"
#include "scan/kernels.hpp"
#include "select/block.hpp"

namespace py = pybind11;
using namespace py::literals;

namespace streamapi {
namespace {

void register_buffer(py::module_& module) {
  py::class_<Buffer, std::shared_ptr<Buffer>>(module, "Buffer", py::buffer_protocol())
      .def(py::init([](std::size_t size) {
             auto buffer = std::make_shared<Buffer>(size);
             buffer->resize(size);
             return buffer;
           }),
           "size"_a)
      .def_buffer([](Buffer& buffer) {
        return py::buffer_info(reinterpret_cast<unsigned char*>(buffer.data()),
                               static_cast<py::ssize_t>(buffer.size()));
      })
      .def("__len__", &Buffer::size)
      .def(
          "find_newline",
          [](const Buffer& buffer, std::size_t start) {
            return static_cast<std::ptrdiff_t>(buffer.view().find('\n', start));
          },
          "start"_a);
}

void register_parsers(py::module_& module) {
  py::enum_<Type>(module, "Type")
      .value("string", Type::string)
      .value("integer", Type::integer)
      .value("number", Type::number)
      .value("boolean", Type::boolean)
      .value("json", Type::json);
  py::enum_<DateOrder>(module, "DateOrder")
      .value("unknown", DateOrder::unknown)
      .value("day_first", DateOrder::day_first)
      .value("month_first", DateOrder::month_first);
  py::enum_<TimeUnit>(module, "TimeUnit")
      .value("by_magnitude", TimeUnit::by_magnitude)
      .value("s", TimeUnit::s)
      .value("ms", TimeUnit::ms)
      .value("us", TimeUnit::us)
      .value("ns", TimeUnit::ns)
      .value("yyyymmdd", TimeUnit::yyyymmdd)
      .value("spreadsheet", TimeUnit::spreadsheet);
  module.def(
      "parse_time",
      [](std::string_view text, DateOrder order, TimeUnit unit) {
        return parse_time(text, {order, unit});
      },
      "text"_a, "order"_a = DateOrder::unknown, "unit"_a = TimeUnit::by_magnitude);

  py::class_<Parser, std::shared_ptr<Parser>>(module, "Parser")
      .def_property(
          "date_order", [](const Parser& parser) { return parser.time_notation.order; },
          [](Parser& parser, DateOrder order) { parser.time_notation.order = order; })
      .def_property(
          "time_unit", [](const Parser& parser) { return parser.time_notation.unit; },
          [](Parser& parser, TimeUnit unit) { parser.time_notation.unit = unit; });
  py::class_<CellParser, Parser, std::shared_ptr<CellParser>>(module, "CellParser")
      .def(
          "set_type",
          [](CellParser& parser, const std::string& field, Type type) {
            parser.types[field] = type;
          },
          "field"_a, "type"_a)
      .def(
          "add_extract",
          [](CellParser& parser, const std::string& field, const std::string& origin,
             std::size_t word) {
            parser.extracts.push_back({PaddedName(field), PaddedName(origin), word});
          },
          "field"_a, "origin"_a, "word"_a);
  py::class_<FeedParser, CellParser, std::shared_ptr<FeedParser>>(module, "FeedParser")
      .def(py::init());
  py::class_<JsonlParser, CellParser, std::shared_ptr<JsonlParser>>(module, "JsonlParser")
      .def(py::init());
}

}  // namespace

void register_blocks(py::module_& module) {
  register_buffer(module);
  register_parsers(module);

  py::class_<Block>(module, "Block")
      .def(py::init([](std::shared_ptr<Buffer> buffer, std::size_t begin, std::size_t end,
                       std::shared_ptr<Parser> parser, const py::bytes& prefix,
                       std::vector<std::pair<std::size_t, std::uint64_t>> segments) {
             return std::make_unique<Block>(std::move(buffer), begin, end, std::move(parser),
                                            Locator{prefix, std::move(segments)});
           }),
           "buffer"_a, "begin"_a, "end"_a, "parser"_a, "prefix"_a, "segments"_a)
      .def_readonly("begin", &Block::begin)
      .def_readonly("end", &Block::end)
      .def("slice", &Block::slice, "begin"_a, "end"_a)
      .def("address_of",
           [](const Block& block, std::size_t offset) { return block.locator.address_of(offset); })
      .def("address_after",
           [](const Block& block, std::size_t line_end) {
             return block.locator.address_after(line_end);
           })
      .def("offset_after",
           [](const Block& block, std::uint64_t address) {
             return std::clamp(block.locator.offset_after(address), block.begin, block.end);
           })
      // Keeps the GIL: live blocks are small, and getting it back can take milliseconds.
      .def("parse_once", &Block::parse_once);

  module.def(
      "encode_cursor",
      [](const py::bytes& prefix, std::uint64_t address) {
        Buffer text;
        write_cursor(std::string_view(prefix), address, text);
        return py::str(text.view());
      },
      "prefix"_a, "address"_a);

  // Safe without the GIL: it touches no Python object.
  module.def("release_unused_memory", &release_unused_memory,
             py::call_guard<py::gil_scoped_release>());
  module.def("share_one_heap", &share_one_heap);
  module.def("available_kernels", &available_kernels);
  module.def("current_kernel", &current_kernel);
  module.def("use_kernel", &use_kernel, "name"_a);
}

}  // namespace streamapi
