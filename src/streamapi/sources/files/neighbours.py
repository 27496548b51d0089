"""Infers a bad file's times from the files around it."""

import itertools
import math

from streamapi.config import DatasetSettings
from streamapi.sources.files.snapshot import Entries, Entry


def is_bad(entry: Entry) -> bool:
    span = entry.stored.span
    return entry.fault is not None or (span is not None and span.is_damaged)


def times_around(
    entries: Entries, bad: Entry, settings: DatasetSettings
) -> tuple[tuple[float, float], str | None]:
    """Returns the times within which a bad file lies, and the key of the next sound file.

    That takes two sound files nearby, of which one ends before the other begins. Files whose times
    overlap, such as one for each site, say nothing of each other.
    """
    earlier = next(itertools.filterfalse(is_bad, entries.before(bad.key)), None)
    onward = itertools.filterfalse(is_bad, entries.after(bad.key))
    if (later := next(onward, None)) is None:
        return (-math.inf, math.inf), None
    one, other = (earlier, later) if earlier else (later, next(onward, None))
    end = one.stored.span.latest if one.stored.span else math.inf
    start = other.stored.facts.first_time if other else None
    latest, lateness = later.stored.facts.first_time, settings.max_lateness
    if start is None or latest is None or not -math.inf < end <= start + lateness:
        return (-math.inf, math.inf), later.key
    # Under order = "time", a file that cannot be read stands where its writing ended.
    earliest = end if earlier and settings.order == "name" else -math.inf
    return (earliest - lateness, latest + lateness), later.key
