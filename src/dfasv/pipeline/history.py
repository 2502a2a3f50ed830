"""Find what an output was made from, even after a later run has replaced some of it.

A replaced output waits in exp/NAME/.kept until a run finishes. So a run that fails half-way leaves
the last good systems whole.
"""

import shutil
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from dfasv.errors import UserError
from dfasv.formats.files import digest, link_or_copy, write_json
from dfasv.pipeline.experiment import Experiment
from dfasv.pipeline.migration import upgraded
from dfasv.pipeline.stamps import FORMAT, STAMP, Stamp, read_stamp

STAGING = ".new"  # inside an output's folder, for its next version


class Link(NamedTuple):
    """One version of an output, or of a part of data/NAME."""

    role: str
    folder: Path  # where its stamp and its files are now
    stamp: Stamp
    part: str = "."


def nearest_by_role(lineage: Sequence[Link]) -> dict[str, Link]:
    """The first link of each role. The list is walked backwards, so that it replaces the others."""
    return {link.role: link for link in reversed(lineage)}


class Replaced(UserError):
    """An input was made again, and the version that was used is gone."""


def _serves_tests_only(role: str) -> bool:
    """No system needs these in order to enroll and to score new recordings."""
    if role.startswith("data"):
        return role not in ("data/background", "data/enroll")
    return role.endswith("/test")


class History:
    def __init__(self, experiment: Experiment) -> None:
        self.experiment = experiment
        self.stamps: dict[Path, Stamp | None] = {}

    def stamp(self, folder: Path) -> Stamp | None:
        if folder not in self.stamps:
            stamp = read_stamp(folder)
            if stamp and stamp.format < FORMAT:
                stamp = upgraded(stamp, folder, self.experiment)
            self.stamps[folder] = stamp
        return self.stamps[folder]

    def _shelf(self, folder: Path) -> Path:
        return self.experiment.kept / digest(self.experiment.symbol(folder))

    def versions(self, path: Path) -> Iterator[Link]:
        """The finished versions of an output, newest first."""
        owner = self.experiment.owner(path)
        role = self.experiment.role_of(path)
        part = str(path.relative_to(owner))
        half_replaced = (owner / STAGING / STAMP).exists()
        stamp = None if half_replaced else self.stamp(owner)
        if stamp:
            yield Link(role, owner, stamp, part)
        for folder in sorted(self._shelf(owner).glob("*"), reverse=True):
            if stamp := self.stamp(folder):
                yield Link(role, folder, stamp, part)

    def find(self, symbol: str, identity: str) -> Link | None:
        versions = self.versions(self.experiment.resolve(symbol))
        return next((v for v in versions if v.stamp.identity(v.part) == identity), None)

    def lineage(self, stamp: Stamp) -> list[Link]:
        """All that went into an output, nearest first."""
        links = []
        seen = set()
        waiting = [stamp]
        for made in waiting:  # The list grows while it is walked.
            for symbol, identity in made.inputs.items():
                if symbol in seen:
                    continue
                seen.add(symbol)
                link = self.find(symbol, identity)
                if link:
                    links.append(link)
                    waiting.append(link.stamp)
                    continue
                path = self.experiment.resolve(symbol)
                if not _serves_tests_only(self.experiment.role_of(path)):
                    raise Replaced(f"{path} has changed or is missing")
        return links

    def keep(self, folder: Path, stamp: Stamp) -> None:
        """Keep an output's files before they are replaced, as hard links that take no room."""
        copy = self._shelf(folder) / f"{time.time_ns():020}"
        for name in stamp.outputs:
            if (folder / name).is_file():
                link_or_copy(folder / name, copy / name)
        write_json(copy / STAMP, vars(stamp))


def forget_replaced(experiment: Experiment) -> None:
    shutil.rmtree(experiment.kept, ignore_errors=True)
