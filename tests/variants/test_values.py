"""Single values, and the faults that users of other VCF readers met."""

import pytest

from streamapi.errors import ConfigError
from tests.support.genomes import Genomes, declare, vcf_text


def one_value(genomes, number, type, text, version="4.3"):
    meta = [declare("INFO", "K", number, type), declare("FORMAT", "K", number, type)]
    record = f"c 1 . A T . . K={text} GT:K 0:{text}"
    body = genomes(vcf_text(record, meta=meta, samples=["s"], version=version)).get().body.decode()
    in_info, in_calls = body.split('"info":{"K":')[1].split('},"calls":{"GT":["0"],"K":[')
    assert in_calls == in_info + "]}}\n"
    return in_info


@pytest.mark.parametrize(
    ("number", "type", "text", "expected"),
    [
        ("1", "Float", "0.30000001", "0.30000001"),
        ("1", "Float", "2.50", "2.50"),
        ("1", "Float", "7e-300", "7e-300"),
        ("1", "Float", "-.25", "-0.25"),
        ("1", "Float", "+012", "12"),
        ("1", "Float", "-nan", '"NaN"'),
        ("1", "Float", "+Inf", '"Infinity"'),
        ("1", "Float", "-INFINITY", '"-Infinity"'),
        ("1", "Integer", "9007199254740993", "9007199254740993"),
        ("1", "Integer", "3.9", '"3.9"'),
        ("1", "Integer", "high", '"high"'),
        ("1", "Integer", "1,2", '"1,2"'),
        ("1", "Integer", ".", "null"),
        ("1", "String", ".", "null"),
        ("1", "String", "007", '"007"'),
        ("1", "String", "a,b", '"a,b"'),
        ("A", "Integer", "5", "[5]"),
        ("R", "Integer", "5,.,1", "[5,null,1]"),
        ("R", "Integer", ".", "null"),
        ("LA", "Integer", "", "[]"),
        (".", "Character", "x,y", '["x","y"]'),
        (".", "String", "a%2Cb,c%3Bd%3D%3A%09", '["a,b","c;d=:\\t"]'),
        ("1", "String", "%2525%41%", '"%25%41%"'),
    ],
)
def test_a_value_keeps_what_was_written(genomes, number, type, text, expected):
    assert one_value(genomes, number, type, text) == expected


def test_percent_signs_are_plain_text_before_4_3(genomes):
    assert one_value(genomes, "1", "String", "a%3Bb", version="4.2") == '"a%3Bb"'


def test_undeclared_keys_are_strings_or_true(genomes):
    reply = genomes(vcf_text("c 1 . A T . . N=1,2;SEEN;N=3,4;GONE=.")).get()
    assert reply.column("info") == [{"N": "3,4", "SEEN": True, "GONE": None}]


def test_a_bound_equal_to_the_written_number_matches_it(genomes):
    records = [f"c {n} . A T . . P={p}" for n, p in enumerate(["0.3", "0.30000001", "0.29"])]
    data = genomes(vcf_text(*records, meta=[declare("INFO", "P", "A", "Float")]))
    assert data.get(where="info.P <= 0.3").column("pos") == [0, 2]


@pytest.mark.parametrize(
    ("alleles", "info", "end"),
    [
        ("ACG A", ".", 102),
        ("N <DEL>", "END=180;SVLEN=-500", 180),
        ("N <BND>", "END=7", 100),
        ("N <DEL>", "END=7;SVLEN=-30", 130),
        ("N <DUP:TANDEM>,<INV>", "SVLEN=20,-45", 145),
        ("N <INS>,<CNV>", "SVLEN=900,12", 112),
        ("N <INS>", "SVLEN=900", 100),
        ("NN <DELTA>", "SVLEN=900", 101),
        ("AC <DEL>", "END=.;SVLEN=.", 101),
        ("A <*>", "END=5000000000", 5000000000),
    ],
)
def test_end(genomes, alleles, info, end):
    data = genomes(vcf_text(f"c 100 . {alleles} . . {info}"))
    assert data.get(region=f"c:{end}-{end}").column("end") == [end]
    assert data.get(region=f"c:{end + 1}-").records == []


@pytest.mark.parametrize(
    "genotypes",
    [["1", "0|1", ".", "0/0/1"], ["0", "0|1|1", "0/0", "./."], ["0/1", 'a"b', "1/1", "0/0"]],
)
def test_genotypes_stay_text_without_padding(genomes, genotypes):
    text = vcf_text("c 1 . A T . . . GT " + " ".join(genotypes), samples=list("abcd"))
    expected = [None if genotype == "." else genotype for genotype in genotypes]
    assert genomes(text).get().column("calls") == [{"GT": expected}]


def test_short_calls_of_two_keys_are_not_taken_for_genotypes(genomes):
    text = vcf_text("c 1 . A T . . . GT:X 1:5 0:6", samples=["a", "b"])
    assert genomes(text).get().column("calls") == [{"GT": ["1", "0"], "X": ["5", "6"]}]


def test_text_that_is_not_utf8_is_mended_with_a_warning(genomes):
    text = vcf_text("c 1 . A T . . N=Müller", "c 2 . A T . . N=ok", meta=["##by=Zoë"])
    reply = genomes(text.encode("latin-1")).get()
    assert reply.column("info") == [{"N": "M\ufffdller"}, {"N": "ok"}]
    assert [warning.code for warning in reply.warnings] == ["invalid_utf8"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("c 5 . A T . .", "fewer than 8"),
        ("c five . A T . . . GT 0 1", "POS"),
        ("c -5 . A T . . . GT 0 1", "POS"),
        ("c 5 .  T . . . GT 0 1", "REF"),
        ("c 5 . A T . . .", "fewer samples"),
        ("c 5 . A T . . . GT 0", "fewer samples"),
        ("c 5 . A T . . . GT 0 1 1", "more samples"),
        ("#CHROM POS", "header line"),
        ('{"_stream":"end"} 5 . A T . . . GT 0 1', "CHROM"),
        (f"c 5 . A T . . . {':'.join(map(str, range(256)))} 0 1", "FORMAT keys"),
    ],
)
@pytest.mark.parametrize("calls", [True, False])
def test_a_malformed_line_is_skipped_with_its_cause(genomes, line, cause, calls):
    text = vcf_text(line, "c 9 . A T . . . GT 0 1", samples=["a", "b"])
    reply = genomes(text).get(calls=calls)
    assert reply.column("pos") == [9]
    [warning] = reply.warnings
    assert (warning.code, cause in warning.detail) == ("malformed_line", True)


def test_a_file_as_editors_save_it_reads_like_a_clean_one(genomes):
    clean = vcf_text("c 1 . A T . . . GT 0/1", "c 2 . A T . . . GT 1/1", samples=["a"])
    reply = genomes("\ufeff" + clean.replace("\n", "\t\r\n\r\n")).get()
    assert reply.body == genomes(clean).get().body
    assert (reply.start, reply.warnings) == ({"samples": ["a"]}, [])


def test_declarations_are_read_whatever_their_order_and_prose(genomes):
    meta = ['##INFO=<Description="not, Number=1 \\" >", Type=Integer, ID=K, Number=2>']
    assert genomes(vcf_text("c 1 . A T . . K=1,2", meta=meta)).get().column("info") == [
        {"K": [1, 2]}
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no #CHROM line"),
        ("##fileformat=VCFv4.2\r#CHROM\tPOS\rc\t1\r", "CR alone"),
        ("#CHROM\tPOS\rc\t1\r", "CR alone"),
        ("##fileformat=VCFv4.2\nc\t1\n", "no #CHROM line"),
        (vcf_text().replace("\t", " "), "separated by tabs"),
        (vcf_text(samples=["a", "b", "a"]), "sample 1 is used twice"),
        (vcf_text(samples=["a", "", "b"]), "sample 2 has no name"),
    ],
)
def test_a_bad_header_is_refused_with_its_cause(genomes, text, cause):
    with pytest.raises(ConfigError, match=f"file0.vcf.*{cause}"):
        genomes(text)


def test_files_form_one_dataset_in_the_order_of_their_numbers(tmp_path):
    def write(contig, samples):
        text = vcf_text(f"{contig} 1 . A T . . . GT 0 1", samples=samples)
        (tmp_path / f"{contig}.vcf").write_text(text)

    write("chr10", ["a", "b"])
    write("chr2", ["a", "b"])
    assert Genomes(tmp_path / "*.vcf").get().column("chrom") == ["chr2", "chr10"]
