"""The demo keeps its data, users and configuration in a temporary folder."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from streamapi.demo.live import growing_feed
from streamapi.demo.variants import vcf_lines, write_indexed_vcf
from streamapi.engine.service import hash_key

_CONFIG = """\
[server]
port = {port}

[datasets.flights]
kind = "feed"
path = "flights-*.tsv"
cursor_secret = "{secret}"
live = true
time = "_c"
key = "id"
topic = "{{type}}.{{orig}}.{{dest}}"
throttle = "type = position"
sources = ["public", "aireon", "acars"]
types = {{ lat = "number", lon = "number", alt = "integer", gs = "integer", heading = "integer" }}

[datasets.genomes]
kind = "vcf"
path = "genomes.vcf.gz"
cursor_secret = "{secret}"

[users.premium]
key_sha256 = "{premium}"

[users.premium.grants.flights]
sources = ["public", "aireon", "acars"]

[users.premium.grants.genomes]

[users.basic]
key_sha256 = "{basic}"

[users.basic.grants.flights]
sources = ["public"]
hide = ["reg", "hexid"]

[users.basic.grants.genomes]
regions = ["22:16050000-16100000"]
samples = ["S0001", "S0002", "S0003"]

[users.trial]
key_sha256 = "{trial}"

[users.trial.grants.flights]
sources = ["public"]
delay = "15m"
"""


class DemoSite(NamedTuple):
    config_path: Path
    keys: dict[str, str]  # by user


@contextmanager
def demo_site(port: int) -> Iterator[DemoSite]:
    """The feed grows while the block runs, and the folder is removed when it ends."""
    with TemporaryDirectory(prefix="streamapi-demo-") as name:
        folder = Path(name)
        write_indexed_vcf(folder / "genomes.vcf.gz", vcf_lines(variants=2000, samples=20))
        keys = {user: secrets.token_hex(16) for user in ("premium", "basic", "trial")}
        digests = {user: hash_key(key) for user, key in keys.items()}
        config_path = folder / "streamapi.toml"
        config_path.write_text(_CONFIG.format(port=port, secret=secrets.token_hex(16), **digests))
        with growing_feed(folder):
            yield DemoSite(config_path, keys)
