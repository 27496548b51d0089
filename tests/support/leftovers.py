"""A follower that a test leaves open would poll its source for the rest of the run."""

import contextlib

AFTER_TEST = contextlib.ExitStack()
