import json

import pytest

RECORDS = {
    "required": ({"alt": 1}, "field 'id': required, but missing"),
    "strict": ({"id": "A", "alt": "high"}, "field 'alt': not an integer"),
    "recursive": ({"id": "A", "plan": {"alt": "high"}}, "field 'plan.alt': not an integer"),
}
DATASET = """
[datasets.{0}]
kind = "feed"
path = "{0}*.tsv"
live = true
required = ["id"]
validate = "{0}"
types = {{ alt = "integer", plan = "json", "plan.alt" = "integer" }}
"""


@pytest.fixture(scope="module")
def server(serve_for_module):
    return serve_for_module("".join(map(DATASET.format, RECORDS)))


@pytest.mark.parametrize("level", RECORDS)
def test_a_batch_is_refused_whole_at_the_dataset_s_level(server, level):
    levels, accepted = list(RECORDS), []
    for needs, (record, cause) in RECORDS.items():
        batch = [{"id": "A", "alt": 1}, record]
        response = server.request(
            f"/v1/datasets/{level}/publish",
            method="POST",
            headers={"Content-Type": "application/x-ndjson"},
            body="\n\n".join(map(json.dumps, batch)),
        )
        if levels.index(needs) <= levels.index(level):
            problem = response.json()
            assert (problem["code"], problem["detail"]) == ("bad_record", f"line 3: {cause}")
        else:
            assert response.status == 200
            accepted += batch
    assert server.records(level) == accepted
