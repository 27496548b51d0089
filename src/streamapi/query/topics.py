"""Some things can be told from a topic pattern and a dataset's template, with no record."""

import re
from collections.abc import Iterable, Sequence

TEMPLATE_FIELD = re.compile(r"\{([^{}]+)\}")


def pattern_words(pattern: str) -> list[str]:
    """Returns its words, with `**` written as the `#` that it stands for."""
    return ["#" if word == "**" else word for word in pattern.split(".")]


def template_words(template: str) -> list[str | None]:
    """Returns each word's field, or None for a word that is not just one field.

    A dot in a value becomes an underscore, so every topic has as many words as the template.
    """
    words = re.findall(r"((?:\{[^{}]+\}|[^.])*)\.", f"{template}.")
    return [match[1] if (match := TEMPLATE_FIELD.fullmatch(word)) else None for word in words]


def may_match(pattern: str, words: Sequence[str | None]) -> bool:
    """A word that is None may be anything."""
    counts = {0}  # of the words that the pattern so far may have taken
    for wanted in pattern_words(pattern):
        if wanted == "#":
            counts = set(range(min(counts, default=len(words) + 1), len(words) + 1))
        else:
            counts = {
                count + 1
                for count in counts
                if count < len(words) and (wanted == "*" or words[count] in (None, wanted))
            }
    return len(words) in counts


def impossible_patterns(patterns: Iterable[str], template: str) -> list[str]:
    any_topic = [None] * len(template_words(template))
    return [pattern for pattern in patterns if not may_match(pattern, any_topic)]
