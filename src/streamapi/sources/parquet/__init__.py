"""pyarrow decodes Parquet files, and the core reads them as record batches."""

from streamapi.extras import require

require("pyarrow", "arrow")
