"""These helpers write BGZF with members of any size, and a VCF that is hard to index."""

import random
import struct
import zlib

HEADER = """\
##fileformat=VCFv4.2
##contig=<ID=one>
##contig=<ID=two>
##contig=<ID=three>
##INFO=<ID=END,Number=1,Type=Integer,Description="">
##INFO=<ID=SVLEN,Number=.,Type=Integer,Description="">
##INFO=<ID=NOTE,Number=1,Type=String,Description="">
##FORMAT=<ID=GT,Number=1,Type=String,Description="">
#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\tA\tB
"""


def member(content):
    deflater = zlib.compressobj(1, wbits=-15)
    data = deflater.compress(content) + deflater.flush()
    head = bytes.fromhex("1f8b08040000000000ff060042430200") + struct.pack("<H", len(data) + 25)
    return head + data + struct.pack("<II", zlib.crc32(content), len(content))


def members(text, size):
    """The last is the end block."""
    content = text.encode()
    return [member(content[at : at + size]) for at in range(0, len(content), size)] + [member(b"")]


def write_bgzf(path, text, size=3000):
    path.write_bytes(b"".join(members(text, size)))
    return path


def variant_lines(count, contigs=("one", "two", "three"), seed=0):
    """Returns `count` a contig, with twins, long alleles, and deletions that cross many bins."""
    rng = random.Random(seed)
    lines = []
    for contig in contigs:
        pos = 1
        for number in range(count):
            pos += rng.choice((0, 1, 40, 900, 3000))
            ref, alt, info = "A" * rng.choice((1, 1, 1, 60)), "C", f"NOTE={rng.randbytes(20).hex()}"
            if rng.random() < 0.02:
                ref, alt, info = "N", "<DEL>", f"END={pos + rng.choice((500, 20_000, 300_000))}"
            site = f"{contig}\t{pos}\t{contig}{number}\t{ref}\t{alt}\t.\t.\t{info}"
            lines.append(f"{site}\tGT\t0/1\t1|1\n")
    return lines
