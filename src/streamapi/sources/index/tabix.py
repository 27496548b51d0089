"""Makes the .tbi or .csi of a BGZF file, which other tools can use too."""

import os
from pathlib import Path

from streamapi.sources.files.handle import Handle
from streamapi.sources.variants.bcf import is_bcf
from streamapi.sources.variants.seeking import indexes_beside


def make_tabix(path: Path) -> Path | None:
    """Replaces any that is there. None if the file is unsorted or its folder cannot be written."""
    import pysam  # It takes a while to load.

    pysam.set_verbosity(0)
    handle = Handle(path)
    wants_csi = is_bcf(handle) or any(old.endswith(".csi") for old in indexes_beside(handle))
    # A .tbi cannot hold a position past 2**29.
    for suffix in (".csi",) if wants_csi else (".tbi", ".csi"):
        # Its suffix keeps a draft out of a dataset's glob.
        draft = path.with_name(f".{path.name}.{os.getpid()}{suffix}")
        try:
            pysam.tabix_index(
                str(path), force=True, preset="vcf", index=str(draft), csi=suffix == ".csi"
            )
            return draft.replace(path.with_name(path.name + suffix))
        except OSError:
            continue
        finally:
            if draft.exists():
                draft.unlink()
    return None
