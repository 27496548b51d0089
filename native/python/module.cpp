#include "python/bindings.hpp"

PYBIND11_MODULE(_native, module) {
  module.doc() = "The private core of streamapi: bytes in, bytes out. See _native.pyi.";
  streamapi::register_blocks(module);
  streamapi::register_tables(module);
  streamapi::register_topics(module);
  streamapi::register_pedigrees(module);
  streamapi::register_rules(module);
  streamapi::register_select(module);
  streamapi::register_stages(module);
  streamapi::register_fanout(module);
  streamapi::register_firehose(module);
  streamapi::register_index(module);
  streamapi::register_dicts(module);
  streamapi::register_batches(module);
  streamapi::register_checks(module);
  streamapi::register_variants(module);
  streamapi::register_arrow(module);
  streamapi::register_columnar(module);
  streamapi::register_csv(module);
  streamapi::register_sketches(module);
}
