"""These helpers read JSON strictly, and write it at random in the many ways that writers do."""

import json

SCALARS = [
    *(None, True, False, 0, -1, 7, 1500, 2**63 - 1, 0.5, -1.25e-7, 1e300),
    *("", "a", "UAL1", "7", "true", 'q"\\/', "\b\f\n\r\t\0\x7f", "Zürich", "\x85\u2028", "😀"),
    *("{[,:]}", "v" * 31, "v" * 32, "v" * 33, "w" * 64 + '"', "w" * 200),
]
KEYS = ["a", "b", "ab", "a.b", "", "é", 'k"', "k" * 27, "k" * 28, "k" * 40 + "1", "k" * 40 + "2"]


def strict_json(line):
    """Refuses NaN and the like, and a key that comes twice."""

    def refuse(constant):
        raise ValueError(f"{constant} is not JSON")

    def without_repeats(pairs):
        assert len(dict(pairs)) == len(pairs)
        return dict(pairs)

    return json.loads(line.decode(), parse_constant=refuse, object_pairs_hook=without_repeats)


def random_value(rng, keys=KEYS, scalars=SCALARS, depth=3):
    draw = rng.random() if depth else 1
    if draw < 0.25:
        return random_object(rng, keys, scalars, depth - 1)
    if draw < 0.45:
        return [random_value(rng, keys, scalars, depth - 1) for _ in range(rng.randrange(4))]
    return rng.choice(scalars)


def random_object(rng, keys=KEYS, scalars=SCALARS, depth=3):
    chosen = rng.sample(keys, rng.randrange(min(5, len(keys))))
    return {key: random_value(rng, keys, scalars, depth) for key in chosen}


def spell(rng, value, oddness=0.1, spaces=(" ", "  ", "\t", "\r")):
    """Returns JSON for the value, with needless escapes and spaces, and keys that come twice."""

    def is_odd():
        return rng.random() < oddness

    def padded(text):
        return rng.choice(spaces) * is_odd() + text + rng.choice(spaces) * is_odd()

    def write(value):
        if isinstance(value, dict):
            members = []
            for key, inner in value.items():
                members += [(key, {"a": "overwritten"})] * is_odd() + [(key, inner)]
            return "{" + padded(",".join(f"{write(k)}:{write(v)}" for k, v in members)) + "}"
        if isinstance(value, list):
            return "[" + padded(",".join(map(write, value))) + "]"
        if isinstance(value, str) and is_odd():
            units = value.encode("utf-16-be").hex(" ", 2).split()
            return padded('"' + "".join(f"\\u{unit}" for unit in units) + '"')
        return padded(json.dumps(value, ensure_ascii=is_odd()))

    return write(value)
