"""A configuration's lists are read once, and shared by all of its grants."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from streamapi.config import Config, suggest
from streamapi.config.lists import Bound, SharedList
from streamapi.errors import ConfigError
from streamapi.list_files import Form
from streamapi.query.references import WHOLE_VALUE_RULES, whole_reference


class Lists:
    """A list that fails to load at a reload stays as it was, and the cause is in `faults`."""

    def __init__(self, config: Config, previous: "Lists | None" = None) -> None:
        self.faults: list[str] = []
        self._lists: dict[str, SharedList] = {}
        self._families: dict[str, SharedList] = {}
        uses = set(_whole_value_uses(config))
        for name, settings in config.lists.items():
            old = previous._lists.get(name) if previous else None
            forms = {form for used, form in uses if used == f"@{name}"}
            path = config.folder / settings.path
            self._lists[name] = self._load(f"lists.{name}", path, forms, old)
        for name, dataset in config.datasets.items():
            if dataset.families:
                old = previous._families.get(name) if previous else None
                place, path = f"datasets.{name}.families", config.folder / dataset.families
                self._families[name] = self._load(place, path, {"families"}, old)

    def _load(self, place: str, path: Path, forms: set[Form], old: SharedList | None) -> SharedList:
        try:
            new = SharedList(path)
            if old and (old.path, old.text) == (new.path, new.text):
                new = old
            # A stored user may have put it to a use that the file does not show.
            for form in forms.union(old.forms if old else ()) or _likely_forms(new):
                new.read_as(form)
        except ConfigError as error:
            if not old:
                raise ConfigError(f"{place}: {error}") from None
            self.faults.append(f"{place}: {error}; the old list stays")
            return old
        return new

    def families_of(self, dataset: str) -> Bound:
        return self._families[dataset].read_as("families")

    def __contains__(self, reference: str) -> bool:
        return reference.startswith("@") and reference[1:] in self._lists

    def first_named_in(self, texts: Iterable[str]) -> str | None:
        return next(filter(self.__contains__, texts), None) if self._lists else None

    def read(self, reference: str, form: Form) -> Bound:
        """Returns what `@NAME` stands for."""
        if (name := reference[1:]) not in self._lists:
            raise ConfigError(f"there is no list {name!r}{suggest(name, self._lists)}")
        return self._lists[name].read_as(form)


def _whole_value_uses(config: Config) -> Iterator[tuple[str | None, Form]]:
    for settings in config.datasets.values():
        yield whole_reference(settings.withdrawn), "withdrawn"
    for _, _, grant in config.each_grant():
        for rule in WHOLE_VALUE_RULES:
            yield whole_reference(getattr(grant, rule)), rule


def _likely_forms(shared: SharedList) -> list[Form]:
    return ["regions" if shared.path.suffix.lower() == ".bed" else "values"]
