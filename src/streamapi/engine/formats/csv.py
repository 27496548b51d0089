"""`format=csv` follows RFC 4180."""

import dataclasses
from collections.abc import Iterator

from streamapi import _native
from streamapi.engine.formats.columns import field_names, outward, variant_columns
from streamapi.engine.formats.framing import Framing
from streamapi.engine.options import StreamOptions
from streamapi.errors import StreamError
from streamapi.query.params import StreamQuery
from streamapi.query.plan import Plan
from streamapi.query.variants import VariantAccess

_MOST_COLUMNS = 1 << 20  # Each costs every row a comma.


class Csv(Framing):
    """Quotes are doubled, so only a control line can start with `{"_stream"`."""

    media_type = "text/csv; charset=utf-8; header=present"
    is_text = True
    has_control_by_default = False
    is_shareable = True

    def __init__(self, dataset: str, plan: Plan, query: StreamQuery) -> None:
        super().__init__(dataset, plan, query)
        self._layout = layout = _native.CsvLayout()
        layout.with_cursors, layout.escapes_formulas = query.cursors, query.escape_formulas
        if isinstance(plan.access, VariantAccess):
            # Keys that the header lacks are common, and losses are counted for a whole sink.
            layout.joins_lists, self.batches = True, "whole"
            names = list(self._variant_columns(plan.access))
        else:
            names = list(dict.fromkeys(field_names(plan, "csv")))
            for name in names:
                layout.add(name)
            plan.native.orders_fields = False
        if not names:
            raise StreamError(
                "bad_query", "format=csv needs at least one column, and there is none"
            )
        self.header = layout.row_of([*map(outward, names), *["_cursor"] * query.cursors]).encode()

    def make_sink(self) -> _native.Sink:
        return _native.CsvSink(self._layout)

    def options(self) -> StreamOptions:
        # A follower's columns may be for records that are yet to come.
        is_unwarned = not (self.has_control or self.query.on_error == "skip" or self.query.follow)
        return dataclasses.replace(super().options(), refuses_unknown_columns=is_unwarned)

    def _variant_columns(self, access: VariantAccess) -> Iterator[str]:
        """A key of the calls has a column for each sample, such as NA12878.GT."""
        samples = access.chosen_samples(self.query)
        for member, shape in variant_columns(self.plan, access):
            paths = [f"{member}.{key}" for key in shape] if isinstance(shape, dict) else [member]
            if member == "calls" and len(paths) * len(samples) > _MOST_COLUMNS:
                detail = f"format=csv takes at most {_MOST_COLUMNS} columns; choose fewer samples"
                raise StreamError("bad_query", detail)
            for path in paths:
                if member == "calls":
                    self._layout.add(path, len(samples))
                    yield from (sample + path.removeprefix(member) for sample in samples)
                else:
                    self._layout.add(path)
                    yield path
