from click.testing import CliRunner

from streamapi.cli.get import get
from tests.client.scripted import Scripted, control, reply


def test_a_vcf_download_keeps_one_header_and_only_checkpointed_lines(tmp_path):
    def response(cursor, *rest):
        header = b"##fileformat=VCFv4.2\n#CHROM\n"
        return reply(control("start", cursor), header, control("checkpoint", cursor), *rest)

    first = response("0", b"1\n", control("checkpoint", "1"), b"2\n")
    with Scripted(first, response("1", b"2\n", control("end", "2"))) as server:
        url = f"{server.url}/v1/datasets/d/stream?format=vcf&limit=2"
        for _ in range(2):
            assert CliRunner().invoke(get, [url, "-o", tmp_path / "out"]).exit_code == 0
    assert (tmp_path / "out").read_bytes() == b"##fileformat=VCFv4.2\n#CHROM\n1\n2\n"
    assert [request.query["limit"] for request in server.requests] == ["2", "1"]
