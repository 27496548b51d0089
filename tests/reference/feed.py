"""From the bytes of a feed's files to the records that a grant and a query let through.

A dataset, a grant and a query are plain dicts, spelled as in the configuration and the URL.
"""

import re
import time
import zlib

from tests.reference import expressions, routing, values

UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400}


def split_lines(content, dataset):
    *lines, unended = content.split(b"\n")
    if not dataset.get("live") and not dataset.get("sources"):
        lines.append(unended)
    trimmed = (re.sub(rb"\A(\xef\xbb\xbf|\0)+", b"", line.rstrip(b"\r")) for line in lines)
    return [line for line in trimmed if line.strip(b" \t")]


def parse_line(line):
    """The line's fields, or None if it is malformed. Invalid bytes are kept, as surrogates."""
    cells = line.decode(errors="surrogateescape").split("\t")
    if len(cells) % 2 and cells[-1] == "":
        cells.pop()
    is_torn = len(cells) % 2 or "\0" in "".join(cells[::2])
    return None if is_torn else dict(zip(cells[::2], cells[1::2], strict=True))


def raw(text):
    return text.encode(errors="surrogateescape")


def printable(text):
    return raw(text).decode(errors="replace")


def with_extracts(record, dataset):
    extracted = {}
    for name, rule in dataset.get("extract", {}).items():
        origin, index = rule.rsplit(":", 1)
        words = [word for word in re.split("[ {}]", record.get(origin, "")) if word]
        if int(index) < len(words):
            extracted[name] = words[int(index)]
    return record | extracted


def is_visible(name, dataset, grant):
    hidden = name in grant.get("hide", ()) or (name == "views" and dataset.get("sources"))
    if hidden or name not in grant.get("fields", [name]):
        return False
    origin = dataset.get("extract", {}).get(name, f"{name}:").rsplit(":", 1)[0]
    return origin == name or is_visible(origin, dataset, grant)


def time_of(record, dataset):
    return values.seconds(record.get(dataset.get("time")))


def has_doubtful_time(record, dataset):
    is_number = values.number(record.get(dataset["time"])) is not None
    return is_number and time_of(record, dataset) > time.time() + 366 * UNITS["d"]


def passes(record, dataset, wheres, topics):
    if not all(expressions.truth(text, record, dataset.get("types", {})) for text in wheres):
        return False
    if topics is None:
        return True
    topic = routing.topic_of(dataset["topic"], record)
    return any(routing.topic_matches(pattern, topic) for pattern in topics)


def within(record, dataset, since, until):
    if since is None and until is None:
        return True
    moment = time_of(record, dataset)
    if moment is None:
        return False
    return (since is None or since <= moment) and (until is None or moment < until)


def in_shard(record, dataset, shard):
    index, count = map(int, shard.split("/"))
    return zlib.crc32(raw(record.get(dataset.get("key"), ""))) % count == index


def thinner(dataset, every):
    """A predicate with a memory: true for the first record of each key in each window."""
    seen = set()

    def admits(record):
        if not every:
            return True
        throttle = dataset.get("throttle")
        if throttle and expressions.truth(throttle, record, dataset.get("types", {})) is False:
            return True
        key, moment = record.get(dataset["key"]), time_of(record, dataset)
        if not key or moment is None or (key, moment // every) in seen:
            return False
        seen.add((key, moment // every))
        return True

    return admits


def render(record, dataset, fields):
    names = [name for name in fields if name in record] if fields else record
    types = dataset.get("types", {})
    return {
        printable(re.sub(r"\A(?=_+(stream|cursor)\Z)", "_", name)): values.typed(
            printable(record[name]), types.get(name, "string")
        )
        for name in names
    }


def moment_ago(duration):
    return duration and time.time() - float(duration[:-1]) * UNITS[duration[-1]]


def listed(query, name):
    return query[name].split(",") if name in query else None


def parse_files(contents, dataset):
    """Every line that is not blank: its fields, or None where it is malformed."""
    return [parse_line(line) for content in contents for line in split_lines(content, dataset)]


def numbered_records(contents, dataset, grant=None, query=None):
    """The stream's records, each after the index of its line in `parse_files`."""
    query = query or {}
    sources = dataset.get("sources")
    grant = {"sources": sources} if grant is None else grant
    history = grant.get("history")
    oldest, newest = moment_ago(history), moment_ago(grant.get("delay"))
    since, until = (values.seconds(query.get(name)) for name in ("since", "until"))
    grant_where = [grant["where"]] if "where" in grant else []
    grant_admits = thinner(dataset, grant.get("every"))
    query_admits = thinner(dataset, float(query.get("every", 0)))

    chosen, last_of_key = [], {}
    for index, fields in enumerate(parse_files(contents, dataset)):
        if fields is None:
            continue
        record = with_extracts(fields, dataset)
        view = record.get("pedigree"), record.get("views")
        if sources and not routing.is_best_view(sources, grant["sources"], *view):
            continue
        if not passes(record, dataset, grant_where, grant.get("topics")):
            continue
        if (history or grant.get("every")) and has_doubtful_time(record, dataset):
            continue
        if newest:
            moment = time_of(record, dataset)
            if moment is None or moment > time.time() + UNITS["h"]:
                continue
            if moment > newest:
                break
        if not grant_admits(record) or not within(record, dataset, oldest, None):
            continue
        masked = {name: text for name, text in record.items() if is_visible(name, dataset, grant)}
        if (
            passes(masked, dataset, query.get("where", []), listed(query, "topics"))
            and within(masked, dataset, since, until)
            and in_shard(masked, dataset, query.get("shard", "0/1"))
            and query_admits(masked)
        ):
            chosen.append((index, render(masked, dataset, listed(query, "fields"))))
            if key := record.get(dataset.get("key")):
                last_of_key[key] = chosen[-1]
    if query.get("latest"):
        chosen = sorted(last_of_key.values())
    if "last" in query:
        chosen = chosen[max(0, len(chosen) - query["last"]) :]
    return chosen[: int(query["limit"])] if "limit" in query else chosen


def records(contents, dataset, grant=None, query=None):
    return [record for _, record in numbered_records(contents, dataset, grant, query)]
