"""The block index is a disposable outline of each block of a file, which lets a reader skip it.

`file_index` is the cache file, `fingerprint` says whether it still describes the data, `build`
writes it, and `skipping` uses it. `sites` keeps a cohort's lines without their calls in that way.
"""
