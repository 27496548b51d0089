import random
from datetime import UTC, datetime

import pytest

from streamapi._native import DateOrder, parse_time

SPELLINGS = [
    "%Y-%m-%dT%H:%M:%SZ",
    "%Y-%m-%d %H:%M:%S.000 UTC",
    "%Y/%m/%d %H:%M:%S",
    "%Y%m%dT%H%M%SZ",
    "%d/%m/%Y %H:%M:%S",
    "%d.%m.%y, %H:%M:%S",
    "%d-%b-%y %I:%M:%S %p",
    "%B %d, %Y at %I:%M:%S\u202f%p",
    "%a, %d %b %Y %H:%M:%S GMT",
    "%a %b %d %H:%M:%S UTC %Y",
    "%d/%b/%Y:%H:%M:%S +0000",
]


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_what_strftime_writes_is_read_back(spelling):
    for seconds in random.Random(1).sample(range(3_000_000_000), 200):
        text = datetime.fromtimestamp(seconds, UTC).strftime(spelling)
        assert parse_time(text, DateOrder.day_first) == seconds, text


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("1/2/24 3:04 PM", "2024-01-02T15:04Z"),
        ("1/2/2024 12 am", "2024-01-02T00:00Z"),
        (" Sept. 3rd, 2024 ", "2024-09-03T00:00Z"),
        ("2024-03-05\xa001:00", "2024-03-05T01:00Z"),
        ("2024-3-5 1:00 -05:30", "2024-03-05T06:30Z"),
        ("2024-03-05T01:00:00,5+01", "2024-03-05T00:00:00.5Z"),
    ],
)
def test_typed_times(text, meaning):
    assert parse_time(text, DateOrder.month_first) == datetime.fromisoformat(meaning).timestamp()


@pytest.mark.parametrize(
    "text",
    [
        *("", "soon", "nan", "01/02/2024", "31/02/2024", "2024-13-01", "2024-03", "March 2024"),
        *("10:30", "2024-03-05 25:00", "2024-03-05 13:00 pm", "2024-03-05 10:00 CST", "13/1/202"),
    ],
)
def test_what_is_no_time_or_could_be_several(text):
    assert parse_time(text) is None
