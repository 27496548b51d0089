// The classes of `streamapi.sketches`, and the summary that is made of them.
#include <pybind11/stl.h>

#include "python/bindings.hpp"
#include "sketches/summary.hpp"

namespace py = pybind11;
using namespace py::literals;

namespace streamapi {
namespace {

// Calls `use` with the value's text. The GIL stays held, so threads may share a sketch.
auto with_text(py::handle value, auto use) {
  PyObject* const object = value.ptr();
  if (PyBytes_Check(object)) return use(std::string_view(py::reinterpret_borrow<py::bytes>(value)));
  py::object spelt;
  if (!PyUnicode_Check(object)) {
    if (!PyIndex_Check(object) && !PyFloat_Check(object)) {
      throw py::type_error(std::string("a value must be str, bytes, int or float, not ") +
                           Py_TYPE(object)->tp_name);
    }
    spelt = py::str(value);
  }
  Py_ssize_t size = 0;
  const char* const text = PyUnicode_AsUTF8AndSize(spelt ? spelt.ptr() : object, &size);
  if (text == nullptr) throw py::error_already_set();
  return use(std::string_view(text, static_cast<std::size_t>(size)));
}

void for_each_text(const py::iterable& values, auto use) {
  if (PyUnicode_Check(values.ptr()) || PyBytes_Check(values.ptr())) {
    throw py::type_error("this takes a batch of values; put a single one in a list");
  }
  for (const py::handle value : values) with_text(value, use);
}

template <typename Sketch>
auto key_for(std::string_view text) {
  if constexpr (std::is_same_v<Sketch, InverseBloomFilter>) {
    return text;
  } else {
    return hash_text(text);
  }
}

template <typename Sketch>
void update(Sketch& sketch, const py::iterable& values) {
  for_each_text(values, [&](std::string_view text) {
    if constexpr (std::is_same_v<Sketch, CountMin>) {
      sketch.add(hash_text(text), text);
    } else {
      sketch.add(key_for<Sketch>(text));
    }
  });
}

template <typename Sketch>
py::class_<Sketch> sketch_class(py::module_& module, const char* name, const char* about) {
  return py::class_<Sketch>(module, name, about)
      .def("update", &update<Sketch>, "values"_a, "Adds a batch of values.");
}

template <typename Filter>
py::class_<Filter> filter_class(py::module_& module, const char* name, const char* about) {
  return sketch_class<Filter>(module, name, about)
      .def(
          "seen",
          [](Filter& filter, const py::iterable& values) {
            py::list answers;
            for_each_text(values, [&](std::string_view text) {
              answers.append(py::bool_(filter.add(key_for<Filter>(text))));
            });
            return answers;
          },
          "values"_a, "Adds each value in turn, and says whether it was there before.")
      .def("__contains__", [](const Filter& filter, py::handle value) {
        return with_text(value, [&](auto text) { return filter.contains(key_for<Filter>(text)); });
      });
}

py::tuple as_share(Estimate share) { return py::make_tuple(share.value, share.error); }

py::tuple as_count(Estimate count) {
  return py::make_tuple(py::int_(py::float_(count.value)), py::int_(py::float_(count.error)));
}

py::list heaviest(const CountMin& sketch, std::int64_t most) {
  if (most < 0) throw py::value_error("n cannot be negative");
  py::list rows;
  for (const CountMin::Hitter& hitter : sketch.top(static_cast<std::size_t>(most))) {
    const py::object label = py::bytes(hitter.label).attr("decode")("utf-8", "replace");
    rows.append(py::make_tuple(label, hitter.count, hitter.error));
  }
  return rows;
}

void register_counters(py::module_& module) {
  sketch_class<HyperLogLog>(module, "HyperLogLog", "Counts distinct values.")
      .def(py::init<int>(), "precision"_a = 16)
      .def("merge", &HyperLogLog::merge, "other"_a)
      .def(
          "estimate", [](const HyperLogLog& sketch) { return as_count(sketch.estimate()); },
          "The count, and by how many it may be off.");
  sketch_class<CountMin>(module, "CountMin", "Counts each value, and keeps the most frequent.")
      .def(py::init<double, std::int64_t>(), "error"_a = CountMin::kError,
           "heavy_hitters"_a = CountMin::kTracked)
      .def(
          "count",
          [](const CountMin& sketch, py::handle value) {
            return sketch.count(with_text(value, hash_text));
          },
          "value"_a, "Never below the true count.")
      .def("top", &heaviest, "n"_a = 10,
           "Each is a text, its count, and how much too high it may be.");
  sketch_class<MinHash>(module, "MinHash", "Compares sets of values.")
      .def(py::init<std::int64_t>(), "size"_a = 4096)
      .def("merge", &MinHash::merge, "other"_a)
      .def(
          "similarity",
          [](const MinHash& one, const MinHash& other) { return as_share(one.similarity(other)); },
          "other"_a, "The share of the union that both hold, and by how much it may be off.");
}

void register_filters(py::module_& module) {
  const auto sized = [] { return py::init<std::int64_t, double>(); };
  const py::arg_v error = "error"_a = 0.001;
  filter_class<BloomFilter>(module, "BloomFilter", "A set of known size that may err towards yes.")
      .def(sized(), "capacity"_a, error);
  filter_class<ScalableBloomFilter>(module, "ScalableBloomFilter", "A Bloom filter that grows.")
      .def(sized(), "capacity"_a = 10'000, error);
  filter_class<CountingBloomFilter>(module, "CountingBloomFilter", "A Bloom filter with removal.")
      .def(sized(), "capacity"_a, error)
      .def(
          "remove",
          [](CountingBloomFilter& filter, const py::iterable& values) {
            for_each_text(values, [&](std::string_view text) { filter.remove(hash_text(text)); });
          },
          "values"_a, "Undoes one addition of each. Only remove what was added.");
  filter_class<StableBloomFilter>(module, "StableBloomFilter", "A Bloom filter of recent values.")
      .def(sized(), "window"_a, error);
  filter_class<InverseBloomFilter>(module, "InverseBloomFilter", "A set that may err towards no.")
      .def(py::init<std::int64_t>(), "capacity"_a);
}

// Gives each measure's raw answer, which engine/summary.py shapes for the user.
py::list answers(Summary& summary, std::int64_t most_values) {
  py::list all;
  for (auto tally = summary.tallies.begin(); tally != summary.tallies.end(); ++tally) {
    if (const auto* distinct = std::get_if<HyperLogLog>(&*tally)) {
      all.append(as_count(distinct->estimate()));
    } else if (const auto* top = std::get_if<CountMin>(&*tally)) {
      all.append(heaviest(*top, most_values));
    } else if (auto* bins = std::get_if<Bins>(&*tally)) {
      py::list rows;
      for (const auto [start, count] : bins->histogram.finish()) {
        rows.append(py::make_tuple(start, count));
      }
      all.append(py::make_tuple(bins->histogram.width(), rows, bins->unparsed));
    } else if (const auto* repeats = std::get_if<Repeats>(&*tally)) {
      all.append(as_share(repeats->share()));
    } else {
      const MinHash& own = std::get<MinHash>(*tally);
      all.append(as_share(own.similarity(std::get<MinHash>(*++tally))));
    }
  }
  return all;
}

Summary make_summary(const std::vector<std::string>& names) {
  static const StringMap<Measure> kMeasures = {
      {"distinct", Measure::distinct},   {"top", Measure::top},
      {"histogram", Measure::histogram}, {"timeline", Measure::timeline},
      {"repeats", Measure::repeats},     {"overlap", Measure::overlap}};
  std::vector<Measure> measures;
  for (const std::string& name : names) measures.push_back(kMeasures.at(name));
  return Summary(std::move(measures));
}

std::unique_ptr<SummarySink> make_sink(const Summary& summary, const std::vector<FieldId>& fields,
                                       Expression::Pointer own, Expression::Pointer versus) {
  std::vector<Question> questions;
  for (const FieldId field : fields) {
    questions.push_back({summary.measures.at(questions.size()), field});
  }
  return std::make_unique<SummarySink>(std::move(questions), std::move(own), std::move(versus));
}

}  // namespace

void register_sketches(py::module_& module) {
  register_counters(module);
  register_filters(module);
  py::class_<SummarySink, Sink>(module, "SummarySink")
      .def(py::init(&make_sink))
      .def("take", [](py::object sink) { return sink; })
      .def("__len__", [](const SummarySink&) { return 0; });
  py::class_<Summary>(module, "Summary")
      .def(py::init(&make_summary), "measures"_a)
      .def_readonly("count", &Summary::count)
      // Safe without the GIL: one thread drives a summary, and new sinks only read its measures.
      .def(
          "absorb",
          [](Summary& summary, const SummarySink& sink) { summary.absorb(sink.out.view()); },
          py::call_guard<py::gil_scoped_release>())
      .def("answers", &answers);
}

}  // namespace streamapi
