"""A PED file says who is whose child."""

from typing import NamedTuple

_UNKNOWN = dict.fromkeys(("0", "-9", ".", "", "na", "u", "unknown"), "")
_SEXES = _UNKNOWN | {"1": "male", "m": "male", "male": "male", "3": "", "other": ""}
_SEXES |= {"2": "female", "f": "female", "female": "female"}
_AFFECTED = _UNKNOWN | {"1": "false", "unaffected": "false", "2": "true", "affected": "true"}
_NOBODY = ("0", "-9", ".", "", "NA")


class Person(NamedTuple):
    """What is not known is empty."""

    name: str
    father: str
    mother: str
    sex: str
    affected: str


class PedReader:
    """It takes a file's lines in order. No message quotes a line, which is private."""

    def __init__(self) -> None:
        self._people: dict[str, Person] = {}
        self._sexes: dict[str, str] = {}

    def read(self, line: str) -> str:
        """Returns a new Person's fields with tabs between, or nothing. Raises ValueError."""
        if not line or line.startswith("#"):
            return ""
        if not line.replace("\t", " ").isprintable():
            raise ValueError("holds an invisible character; save the file as plain UTF-8")
        cells = line.split("\t") if line.count("\t") >= 5 else line.split()
        if len(cells) < 6:
            columns = "family, person, father, mother, sex and phenotype"
            raise ValueError(f"a PED line needs {columns}, parted by tabs or spaces")
        name, father, mother, sex, phenotype = (cell.strip().strip('"') for cell in cells[1:6])
        if not self._people and sex.lower().startswith(("sex", "gender")):
            return ""
        if sex.lower() not in _SEXES:
            raise ValueError("the sex must be 1 (male), 2 (female) or 0 (unknown)")
        if phenotype.lower() not in _AFFECTED:
            raise ValueError("the phenotype must be 1 (unaffected), 2 (affected) or 0 (unknown)")
        father, mother = ("" if parent in _NOBODY else parent for parent in (father, mother))
        person = Person(name, father, mother, _SEXES[sex.lower()], _AFFECTED[phenotype.lower()])
        if self._people.get(name) == person:
            return ""
        self._check(person)
        self._people[name] = person
        return "\t".join(person)

    def _check(self, person: Person) -> None:
        name, father, mother, sex, _ = person
        if not name:
            raise ValueError("the person has no name")
        if name in self._people:
            raise ValueError("an earlier line says otherwise of this person; names must be unique")
        if name in (father, mother) or (father and father == mother):
            raise ValueError("a person, their father and their mother must be three people")
        for who, implied in (name, sex), (father, "male"), (mother, "female"):
            if who and implied and self._sexes.setdefault(who, implied) != implied:
                cause = "a father is female or a mother is male, by this line and an earlier one"
                raise ValueError(f"{cause}; the father's column comes before the mother's")
