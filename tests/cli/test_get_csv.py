import csv
import io
import random

import pytest

from tests.cli.test_get import get
from tests.parquet.files import write
from tests.support.proxy import CuttingProxy

NOISE = random.Random(1).randbytes  # so that compression does not outrun the cuts
NOTES = [f'{n}\r\n{{"_stream":\n{NOISE(40).hex()}' for n in range(3000)]
COLUMNS = {"a\nb": range(3000), "note": NOTES}


@pytest.mark.parametrize("limit", [3000, 1234])
def test_a_csv_download_is_whole_through_cuts_with_one_header(serve, tmp_path, limit):
    write(tmp_path / "a.parquet", COLUMNS)
    server, out = serve('[datasets.a]\nkind = "parquet"\npath = "a.parquet"\n'), tmp_path / "a.csv"
    with CuttingProxy(server.url, [20_000, 5000]) as proxy:
        url = f"{proxy.url}/v1/datasets/a/stream?format=csv&limit={limit}"
        get(url, "-o", out, "--retry-for", 0, status=1)
        assert 0 < len(out.read_bytes()) < 40_000
        for _ in range(2):
            get(url, "-o", out)
    rows = [[str(n), note] for n, note in zip(*COLUMNS.values(), strict=True)]
    got = list(csv.reader(io.StringIO(out.read_bytes().decode(), newline="")))
    assert got == [list(COLUMNS), *rows[:limit]]
    assert proxy.cuts == 2
