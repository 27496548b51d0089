"""Only what is delivered is billed."""

import pytest

from tests.accounts.shop import COHORT, VCF
from tests.support.server import user


@pytest.mark.parametrize("quota", ["", "monthly_bytes = 1_000_000_000\n"])
def test_a_page_that_fails_costs_no_bytes(serve, tmp_path, quota):
    header, first, *_ = VCF.partition("1\t100\ta\tA\tG\t.\t.\t.\tGT\t0/1\t0/1\t0/1\n")
    (tmp_path / "v.vcf").write_text(f"{header}{first * 50}1\tnowhere\n")
    server = serve(COHORT + user("a", f"{quota}grants.v = {{}}"))
    search = '{"variantSetId":"v","referenceName":"1","start":0,"end":999,"pageSize":99}'
    reply = server.request("/ga4gh/variants/search", method="POST", key="a", body=search)
    assert reply.status == 500, reply.data
    answer = server.request("/v1/usage", key="a").json()
    assert [(row["requests"], row["records"], row["bytes"]) for row in answer["usage"]] == [
        (1, 0, 0)
    ]
    assert answer["account"]["bytes_this_month"] == 0
