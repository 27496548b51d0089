#pragma once

#include <pybind11/pybind11.h>

namespace streamapi {

void register_blocks(pybind11::module_& module);
void register_columnar(pybind11::module_& module);
void register_tables(pybind11::module_& module);
void register_topics(pybind11::module_& module);
void register_rules(pybind11::module_& module);
void register_select(pybind11::module_& module);
void register_stages(pybind11::module_& module);
void register_fanout(pybind11::module_& module);
void register_index(pybind11::module_& module);
void register_dicts(pybind11::module_& module);
void register_checks(pybind11::module_& module);
void register_variants(pybind11::module_& module);
void register_firehose(pybind11::module_& module);
void register_arrow(pybind11::module_& module);
void register_csv(pybind11::module_& module);
void register_batches(pybind11::module_& module);
void register_sketches(pybind11::module_& module);
void register_pedigrees(pybind11::module_& module);

}  // namespace streamapi
