import pysam
import pytest

from tests.support.bgzf import write_bgzf
from tests.support.server import user

HEADER = """\
##fileformat=VCFv4.3
##contig=<ID=22>
##contig=<ID=X>
##contig=<ID=empty>
##FILTER=<ID=q10,Description="Low quality">
##INFO=<ID=AF,Number=A,Type=Float,Description="Frequency">
##INFO=<ID=DP,Number=1,Type=Integer,Description="Depth">
##INFO=<ID=DB,Number=0,Type=Flag,Description="Known">
##INFO=<ID=CARRIER,Number=1,Type=String,Description="Who has it">
##INFO=<ID=END,Number=1,Type=Integer,Description="End">
##INFO=<ID=SVTYPE,Number=1,Type=String,Description="Kind">
##INFO=<ID=SVLEN,Number=A,Type=Integer,Description="Length">
##INFO=<ID=CIPOS,Number=2,Type=Integer,Description="Interval">
##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">
##FORMAT=<ID=PS,Number=1,Type=Integer,Description="Phase set">
##FORMAT=<ID=GL,Number=G,Type=Float,Description="Likelihoods">
#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\twren\thidden/ø
"""
RECORDS = [
    "22 100 rs1;rs2 AC A,G 7.5 PASS AF=0.1,.;DP=9;DB GT:PS:GL 0|1:90:-1,-.5,0 ./2:.:-1,.,0",
    "22 200 . N <DEL> . q10 END=300;SVTYPE=DEL;SVLEN=-100;CIPOS=-5,5 GT 1|1 0",
    "22 250 twin A C . . CARRIER=hidden GT 0/1 0/0",
    "22 250 twin A C . . CARRIER=hidden GT 0/1 0/0",
    "22 260 private A C . . . GT 0/0 0/1",
    *(f"22 {pos} n{pos} A C . . . GT 0/1 0/0" for pos in range(1000, 1250)),
    "X 5 onx A C . . . GT 1 1",
]
ODD = [
    "22 1 . A C inf . DP=3000000000;AF=nan;CIPOS=1,x;QUAL=x GT |0|1 a/b",
    "22 2 . A C . . DP=1.5 GT . .",
    "22 3 too few",
]


def text_of(records):
    return HEADER + "".join(record.replace(" ", "\t") + "\n" for record in records)


@pytest.fixture(scope="module")
def server(serve_for_module):
    folder = serve_for_module.folder
    pysam.tabix_index(str(write_bgzf(folder / "g.vcf.gz", text_of(RECORDS))), preset="vcf")
    hurt = write_bgzf(folder / "hurt.vcf.gz", text_of(RECORDS))
    hurt.write_bytes(hurt.read_bytes()[:-40])
    (folder / "odd.vcf").write_text(text_of(ODD))
    (folder / "feed.tsv").write_text("a\t1\n")
    files = {"g": "g.vcf.gz", "hurt": "hurt.vcf.gz", "odd": "odd.vcf", "feed": "feed.tsv"}
    datasets = "".join(
        f'[datasets.{name}]\nkind = "{"feed" if name == "feed" else "vcf"}"\npath = "{path}"\n'
        for name, path in files.items()
    )
    return serve_for_module(
        datasets
        + user("all", "grants = { g = {}, hurt = {}, odd = {}, feed = {} }")
        + user("narrow", 'grants.g = { regions = ["22:1-500"], samples = ["wren"], info = ["DB"] }')
        + user("blind", 'grants.g = { hide = ["pos"] }')
    )
