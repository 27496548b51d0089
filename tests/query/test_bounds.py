"""An ordering on a field that holds numbers takes a number, or text in quotes."""

import pytest

from tests.support.engine import Engine
from tests.support.tables import written


@pytest.fixture
def flights(tmp_path):
    written(tmp_path, "alt\t379\tid\ta\nalt\t29000\tid\tb\n", "a.tsv")
    return Engine(tmp_path, {"types": {"alt": "integer"}})


@pytest.mark.parametrize("where", ["alt > 30000ft", "id = a or not alt <= 3_000", "alt < high"])
def test_a_bound_that_is_no_number_is_refused(flights, where):
    error = flights.refusal(where=where)
    assert (error.status, error.code) == (400, "bad_query")
    assert "'alt' holds numbers" in error.detail


def test_a_quoted_bound_and_an_untyped_field_order_as_text(flights):
    assert flights.records(where='alt > "30000ft"', fields="id") == [{"id": "a"}]
    assert flights.records(where="id > a1", fields="id") == [{"id": "b"}]
    assert flights.records(where="alt > +.1e4", fields="id") == [{"id": "b"}]


def test_the_refusal_does_not_tell_the_type_of_a_hidden_field(flights):
    assert flights.refusal({"hide": ["alt"]}, where="alt > 1ft").code == "forbidden"


def test_a_grant_with_such_a_bound_sends_nothing(flights):
    assert flights.refusal({"where": "alt > 30000ft"}).code == "internal"


@pytest.mark.parametrize("where", ["pos > 16M", "qual >= high", "info.AF < 1%"])
def test_on_variants(tmp_path, where):
    declaration = '##INFO=<ID=AF,Number=A,Type=Float,Description="">\n'
    written(tmp_path, declaration + "#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n", "a.tsv")
    assert "holds numbers" in Engine(tmp_path, {"kind": "vcf"}).refusal(where=where).detail
