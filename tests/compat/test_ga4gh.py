import json

import pytest


def get(server, path, key="all"):
    return server.request(f"/ga4gh/{path}", key=key)


def post(server, collection, key="all", **body):
    return server.request(
        f"/ga4gh/{collection}/search", method="POST", key=key, body=json.dumps(body)
    )


def search(server, collection, **body):
    """The items of every page."""
    items = []
    while True:
        response = post(server, collection, **body)
        assert response.status == 200, response.data
        page = response.json()
        body["pageToken"] = page.pop("nextPageToken", None)
        (found,) = page.values()
        assert found or not items, "the last page must be the last with items"
        items += found
        if body["pageToken"] is None:
            return items


def variants(server, **body):
    return search(server, "variants", **{"variantSetId": "g", "referenceName": "22"} | body)


def call_set_ids(server, dataset="g"):
    return [each["id"] for each in search(server, "callsets", variantSetId=dataset)]


def attributes(**values):
    return {"attr": {name: {"values": listed} for name, listed in values.items()}}


NULL = {"nullValue": "NULL_VALUE"}


def test_the_catalogue_can_be_walked_and_each_item_fetched(server):
    datasets = search(server, "datasets", pageSize=2)
    assert [each["name"] for each in datasets] == ["g", "hurt", "odd"]
    (variant_set,) = search(server, "variantsets", datasetId=datasets[0]["id"])
    declared = {entry["key"]: entry for entry in variant_set["metadata"]}
    assert (declared["INFO.AF"]["type"], declared["INFO.AF"]["number"]) == ("Float", "A")
    call_sets = search(server, "callsets", variant_set_id=variant_set["id"], page_size="1")
    assert [each["name"] for each in call_sets] == ["wren", "hidden/ø"]
    assert search(server, "callsets", variantSetId="g", name="wren") == call_sets[:1]
    for kind, item in (
        ("datasets", datasets[0]),
        ("variantsets", variant_set),
        ("callsets", call_sets[1]),
    ):
        assert get(server, f"{kind}/{item['id']}").json() == item


def test_a_variant_has_the_protocols_shape(server):
    wren, other = call_set_ids(server)
    first, deletion = variants(server, end="200", callSetIds=[wren, other])
    assert first == {
        "id": first["id"],
        "variantSetId": "g",
        "names": ["rs1", "rs2"],
        "referenceName": "22",
        "start": "99",
        "end": "101",
        "referenceBases": "AC",
        "alternateBases": ["A", "G"],
        "filtersApplied": True,
        "filtersPassed": True,
        "filtersFailed": [],
        "attributes": attributes(
            QUAL=[{"doubleValue": 7.5}],
            AF=[{"doubleValue": 0.1}, NULL],
            DP=[{"int32Value": 9}],
            DB=[{"boolValue": True}],
        ),
        "calls": [
            {
                "callSetName": "wren",
                "callSetId": wren,
                "genotype": [0, 1],
                "phaseset": "90",
                "genotypeLikelihood": [-1, -0.5, 0],
            },
            {
                "callSetName": "hidden/ø",
                "callSetId": other,
                "genotype": [None, 2],
                "attributes": attributes(
                    PS=[NULL], GL=[{"doubleValue": -1}, NULL, {"doubleValue": 0}]
                ),
            },
        ],
    }
    expected = {"end": "300", "variantType": "DEL", "svlen": "-100", "cipos": [-5, 5]}
    assert (
        deletion.items() >= (expected | {"filtersPassed": False, "filtersFailed": ["q10"]}).items()
    )
    assert [call.get("phaseset") for call in deletion["calls"]] == ["*", None]


def test_a_value_that_does_not_fit_its_field_is_kept_in_the_attributes(server):
    first, second = server.records("odd", key="all", format="ga4gh")
    assert "cipos" not in first
    assert first["attributes"] == attributes(
        QUAL=[{"doubleValue": "Infinity"}],
        DP=[{"int64Value": "3000000000"}],
        AF=[{"doubleValue": "NaN"}],
        CIPOS=[{"int32Value": 1}, {"stringValue": "x"}],
        **{"INFO/QUAL": [{"stringValue": "x"}]},
    )
    assert [call.get("genotype") for call in first["calls"]] == [[0, 1], None]
    assert first["calls"][1]["attributes"] == attributes(GT=[{"stringValue": "a/b"}])
    assert second["attributes"] == attributes(DP=[{"stringValue": "1.5"}])


@pytest.mark.parametrize(
    ("start", "end", "found"),
    [
        (0, 99, []),
        (99, 100, [99]),
        (100, 101, [99]),
        (101, 199, []),
        (299, 999, [199]),
        (100, 100, []),
    ],
)
def test_bounds_are_zero_based_and_half_open(server, start, end, found):
    assert [int(each["start"]) for each in variants(server, start=start, end=end)] == found


def test_pages_hold_what_the_stream_holds(server):
    streamed = server.records("g", key="all", format="ga4gh", region="22")
    assert len({each["id"] for each in streamed}) == len(streamed) == 255
    for size in (3, 85, 10**9):
        assert variants(server, pageSize=size, callSetIds=call_set_ids(server)) == streamed
    page = post(server, "variants", variantSetId="g", referenceName="chr22").json()
    assert len(page["variants"]) == 100
    assert "calls" not in page["variants"][0]
    assert variants(server, referenceName="nowhere") == []
    for each in streamed[:5]:
        assert get(server, f"variants/{each['id']}").json() == each


def test_confined(server):
    everything = server.records("g", key="all", format="ga4gh")
    wren, other = call_set_ids(server)
    assert [each["id"] for each in search(server, "datasets", key="narrow")] == ["g"]
    assert [each["id"] for each in search(server, "callsets", key="narrow", variantSetId="g")] == [
        wren
    ]
    seen = variants(server, key="narrow", callSetIds=[wren])
    assert [each["start"] for each in seen] == ["99", "199", "249", "249"]
    assert seen == server.records("g", key="narrow", format="ga4gh")
    assert get(server, f"variants/{everything[2]['id']}", "narrow").json() == seen[2]
    assert seen[0]["attributes"]["attr"]["AF"]["values"] == [
        {"doubleValue": 0.5},
        {"doubleValue": 0},
    ]
    shown = json.dumps([seen, get(server, "variantsets/g", "narrow").json()])
    assert "hidden" not in shown and "CARRIER" not in shown and "DP" not in shown
    assert variants(server, key="narrow", referenceName="X") == []
    outside = [f"variants/{everything[at]['id']}" for at in (4, 5, -1)]
    for path in [
        *outside,
        f"callsets/{other}",
        "callsets/g:bm8",
        "datasets/odd",
        "variantsets/odd",
    ]:
        assert get(server, path, "narrow").status == 404, path
    asked = {"variantSetId": "g", "referenceName": "22"}
    assert post(server, "variants", "narrow", callSetIds=[other], **asked).status == 404
    assert post(server, "variants", "blind", **asked).status == 403
    assert server.request("/v1/datasets/g/stream", key="blind", format="ga4gh").status == 403


@pytest.mark.parametrize(
    ("collection", "body", "status"),
    [
        ("variants", {"key": None}, 401),
        ("variants", {"referenceName": None}, 400),
        ("variants", {"start": 9, "end": 3}, 400),
        ("variants", {"start": -1}, 400),
        ("variants", {"pagesize": 3}, 400),
        ("variants", {"pageToken": "x"}, 400),
        ("variants", {"variantSetId": "feed"}, 404),
        ("variants", {"variantSetId": "odd"}, 500),
        ("variants", {"variantSetId": "hurt", "pageSize": 1000}, 500),
        ("callsets", {"referenceName": None, "pageToken": "-1"}, 400),
        ("reads", {}, 404),
    ],
)
def test_errors_have_the_protocols_shape(server, collection, body, status):
    response = post(server, collection, **{"variantSetId": "g", "referenceName": "22"} | body)
    assert response.status == status
    assert response.json().keys() == {"errorCode", "message"}
