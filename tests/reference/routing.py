"""Pedigrees and topics."""

import re


def is_best_view(sources, granted, pedigree, views):
    held = set(sources) & set(granted)

    def permitted(view):
        return set(view.split("+")) <= held

    def better(one, other):
        differing = set(one.split("+")) ^ set(other.split("+"))
        return bool(differing) and max(differing, key=sources.index) in one.split("+")

    rivals = [view for view in (views or "").split(" ") if permitted(view)]
    return permitted(pedigree or "") and not any(better(view, pedigree) for view in rivals)


def topic_of(template, record):
    return re.sub(r"\{(.*?)\}", lambda m: (record.get(m[1]) or "_").replace(".", "_"), template)


def topic_matches(pattern, topic):
    def matches(wanted, words):
        if not wanted:
            return not words
        if wanted[0] in ("#", "**"):
            return any(matches(wanted[1:], words[n:]) for n in range(len(words) + 1))
        return bool(words) and wanted[0] in ("*", words[0]) and matches(wanted[1:], words[1:])

    return matches(pattern.split("."), topic.split("."))
