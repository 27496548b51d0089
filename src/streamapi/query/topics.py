"""Which patterns a dataset's topic template rules out."""

import re
from collections.abc import Iterable


def impossible_patterns(patterns: Iterable[str], template: str) -> list[str]:
    """A dot in a value becomes an underscore, so every topic has as many words as the template."""
    count = re.sub(r"\{[^{}]+\}", "", template).count(".") + 1

    def may_fit(words: list[str]) -> bool:
        single = sum(word not in ("#", "**") for word in words)
        return single == count or single < min(count, len(words))

    return [pattern for pattern in patterns if not may_fit(pattern.split("."))]
