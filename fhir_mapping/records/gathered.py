"""What one patient's resources say, gathered in any order and not yet joined up."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple, TypeVar

from fhir_mapping.chart import Failure, Record, Visit
from fhir_mapping.datatypes.elements import Json, objects, plain
from fhir_mapping.datatypes.memo import by_content
from fhir_mapping.records.versions import Version, latest

NO_CODE, NO_UNIT = "(no code)", "(none)"

# As `_make`, without a call into Python for each row.
_RECORD, _VISIT = partial(tuple.__new__, Record), partial(tuple.__new__, Visit)
_Entry = TypeVar("_Entry", Record, Visit)


class Banner(NamedTuple):
    name: str | None = None
    birth_date: str | None = None
    gender: str | None = None
    mrn: str | None = None
    synthetic: bool = False


class Gap(NamedTuple):
    """Something in the records that a site's mapping could make readable."""

    kind: str  # as "Observation code" or "unit"
    token: str  # "system|code" of the first coding, or a unit's spelling
    about: str  # that coding's display, or the unit's measurement
    others: tuple[tuple[str, str], ...] = ()  # the same of any further codings
    text: str = ""  # the record's own, if a coding has no display. It can be free text.
    unit: str = ""  # of an Observation's number


@dataclass(slots=True)
class Gathered:
    banner: Banner | None = None
    series: defaultdict[str, list[Record]] = field(default_factory=partial(defaultdict, list))
    visits: list[Visit] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)  # what each one was
    versions: dict[str, Version] = field(default_factory=dict)  # of each resource, by its address
    # What other versions of those resources say, kept apart until the latest is known.
    rivals: list["Gathered"] = field(default_factory=list)

    def __reduce__(self) -> tuple[Any, ...]:
        """Plain tuples pickle three times as fast as named ones, and the empty one costs nothing.

        An export that is not in order of patient pickles one of these for nearly every record.
        """
        series = [(name, *map(tuple, records)) for name, records in self.series.items()]
        rest = self.banner, self.failures, self.skipped, self.rivals
        visits = tuple(map(tuple, self.visits)) if self.visits else ()
        return _unpickled, (self.versions, series or (), visits, rest if any(rest) else ())

    def for_version(self, address: str, version: Version, apart: bool = False) -> "Gathered":
        """Where to put what one version of a resource says. `apart` gives it facts of its own."""
        if not apart and self.versions.setdefault(address, version) == version:
            return self
        self.rivals.append(Gathered(versions={address: version}))
        return self.rivals[-1]

    def merge(self, other: "Gathered") -> None:
        self.rivals += other.rivals
        shared = self.versions.keys() & other.versions.keys()
        if shared and any(self.versions[address] != other.versions[address] for address in shared):
            self.rivals.append(other)
        else:
            self.versions.update(other.versions)
            self._add(other, ())

    def current(self) -> "Gathered":
        """Without what any but the latest version of each resource said."""
        if not self.rivals:
            return self
        layers = [self, *self.rivals]
        copies: dict[str, set[Version]] = defaultdict(set)
        for layer in layers:
            for address, version in layer.versions.items():
                copies[address].add(version)
        winners = {address: latest(each) for address, each in copies.items() if len(each) > 1}
        kept = Gathered()
        for layer in layers:
            versions = layer.versions
            outdated = {a for a in versions if a in winners and versions[a] not in winners[a]}
            # The first layer also holds the resources that have no id.
            if layer is self or len(outdated) < len(versions):
                kept._add(layer, outdated)
        return kept

    def _add(self, other: "Gathered", without: Collection[str]) -> None:
        if other.banner and not any(address.startswith("Patient/") for address in without):
            self.banner = other.banner
        for name, records in other.series.items():
            self.series[name] += _except(records, without)
        self.visits += _except(other.visits, without)
        self.failures += other.failures
        self.skipped += other.skipped


def _unpickled(versions: dict[str, Version], series: Any, visits: Any, rest: Any) -> Gathered:
    gathered = Gathered(versions=versions)
    for name, *records in series:
        gathered.series[name] = [*map(_RECORD, records)]
    if visits:
        gathered.visits += map(_VISIT, visits)
    if rest:
        gathered.banner, gathered.failures, gathered.skipped, gathered.rivals = rest
    return gathered


def _except(entries: list[_Entry], sources: Collection[str]) -> list[_Entry]:
    return [each for each in entries if each.source not in sources] if sources else entries


@by_content
def unmapped(concept: Json | None, type: str, unit: object = None) -> Gap:
    codings = objects(concept.get("coding")) if concept else []
    if not (concept and codings):
        return Gap(f"{type} code", NO_CODE, "")
    first, *others = named = [(_token(each), plain(each.get("display")) or "") for each in codings]
    text = None if all(display for _, display in named) else plain(concept.get("text"))
    return Gap(f"{type} code", *first, tuple(others), text or "", plain(unit) or "")


def _token(coding: Json) -> str:
    code = coding.get("code")
    return plain(f"{coding.get('system') or ''}|{'' if code is None else code}") or ""
