"""The block index: a disposable outline of each stretch of a file, which lets a reader skip it.

`entry` is the cache file, `fingerprint` says whether it still describes the data, `build` writes
it, and `skipping` uses it. `sites` keeps a cohort's lines without their calls in the same way.
"""
