"""Parquet files, which pyarrow decodes and the core reads as record batches."""

from streamapi.extras import require

require("pyarrow", "arrow")
