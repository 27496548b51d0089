"""Both protocols find a caller's datasets of variants through these functions."""

from streamapi.config import Grant
from streamapi.engine.dataset import Dataset
from streamapi.engine.service import Caller, Service
from streamapi.errors import StreamError
from streamapi.query.params import Query
from streamapi.query.regions import spellings
from streamapi.query.variants import VariantAccess


def granted_names(service: Service, caller: Caller) -> list[str]:
    return [
        name
        for name, dataset in service.datasets.items()
        if name in caller.user.grants and dataset.settings.kind.is_variants
    ]


def find_variants(service: Service, caller: Caller, name: str) -> tuple[Dataset, Grant]:
    dataset, grant = service.find(caller, name)
    if not dataset.settings.kind.is_variants:
        raise StreamError("not_found", f"the dataset {name[:80]!r} holds no variants")
    return dataset, grant


def access_to(dataset: Dataset, grant: Grant) -> VariantAccess:
    access = dataset.plan(grant, Query()).access
    assert isinstance(access, VariantAccess)
    return access


def region_of(contig: str, start: int, end: int | None) -> str:
    """Writes 0-based, half-open bounds that hold at least one base as a `region`."""
    # POS 0 marks a telomere, and goes with the first base.
    return f"{{{contig}}}:{start and start + 1}-{end or ''}"


def lacks_contig(access: VariantAccess, contig: str) -> bool:
    """It judges by what the grant shows, so that the answer gives no hidden contig away."""
    if not contig.strip() or not contig.isprintable():
        return True
    if not access.shown.has("chrom"):
        return False  # The plan refuses any region.
    layout = access.layout
    names = spellings(contig, layout.contigs)
    if not any(map(access.touches, names)):
        return True
    return not (any(name in layout.contigs for name in names) or layout.has_records_on(names))
