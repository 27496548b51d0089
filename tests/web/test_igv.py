"""igv.js, on a page of another origin, reads a granted cohort through htsget."""

import functools
import shutil
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from tests.support.needs import needs_program
from tests.support.server import user

# .ci/run installs it there.
IGV = Path(__file__).parents[2] / "build/node/lib/node_modules/igv/dist/igv.min.js"
COHORT = """\
##fileformat=VCFv4.2
##contig=<ID=22,length=100000>
##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">
#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT ann hidden bob
22 100 both A C . . . GT 0/1 0/0 1/1
22 200 private A G . . . GT 0/0 0/1 0/0
22 300 one A T . . . GT 0/0 1/1 0/1
22 900 outside A T . . . GT 1/1 1/1 1/1
"""
READ = """async (url) => {
  const browser = await igv.createBrowser(document.body, {
    loadDefaultGenomes: false,
    reference: { id: "small", format: "chromsizes", url: "small.chrom.sizes" },
    locus: "22:1-1000",
  });
  const track = await browser.loadTrack({
    type: "variant", format: "vcf", sourceType: "htsget", url,
    headers: { Authorization: "Bearer lab" },
  });
  const shown = await track.getFeatures("22", 0, 1000);
  return {
    samples: track.sampleKeys,
    sites: shown.map((site) => [site.names, site.calls.map((call) => call.genotype)]),
  };
}"""

pytestmark = needs_program("chromium")


@pytest.fixture
def origin(tmp_path):
    if not IGV.exists():
        pytest.skip("igv.js is not installed")
    shutil.copy(IGV, tmp_path)
    (tmp_path / "small.chrom.sizes").write_text("22\t100000\n")
    (tmp_path / "index.html").write_text('<!doctype html><body><script src="igv.min.js"></script>')
    handler = functools.partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as files:
        threading.Thread(target=files.serve_forever).start()
        yield f"http://127.0.0.1:{files.server_port}"
        files.shutdown()


def test_igv_shows_what_the_grant_permits(page, origin, serve, tmp_path):
    (tmp_path / "cohort.vcf").write_text(COHORT.replace(" ", "\t"))
    server = serve(
        f'server.cors_origins = ["{origin}"]\n'
        'datasets.cohort = { kind = "vcf", path = "cohort.vcf" }\n'
        + user("lab", 'grants.cohort = { samples = ["ann", "bob"], regions = ["22:1-500"] }')
    )
    page.route(lambda url: not url.startswith("http://127.0.0.1:"), lambda route: route.abort())
    page.goto(origin)
    assert page.evaluate(READ, f"{server.url}/htsget/variants/cohort") == {
        "samples": ["ann", "bob"],
        "sites": [["both", [[0, 1], [1, 1]]], ["one", [[0, 0], [0, 1]]]],
    }
