"""Find what an output was made from, even after a later run has replaced some of it.

A replaced output waits in exp/NAME/.kept until a run finishes. So a run that fails half-way leaves
the last good systems whole.
"""

import shutil
import time
from collections.abc import Iterator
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
        role, part = self.experiment.role_of(path), str(path.relative_to(owner))
        half_replaced = (owner / STAGING / STAMP).exists()
        if not half_replaced and (stamp := self.stamp(owner)):
            yield Link(role, owner, stamp, part)
        for folder in sorted(self._shelf(owner).glob("*"), reverse=True):
            if stamp := self.stamp(folder):
                yield Link(role, folder, stamp, part)

    def find(self, symbol: str, identity: str) -> Link | None:
        versions = self.versions(self.experiment.resolve(symbol))
        return next((v for v in versions if v.stamp.identity(v.part) == identity), None)

    def lineage(self, stamp: Stamp) -> list[Link]:
        """All that went into an output, nearest first."""
        links, seen, waiting = [], set(), [stamp]
        for made in waiting:
            for symbol, identity in made.inputs.items():
                if symbol in seen:
                    continue
                seen.add(symbol)
                if link := self.find(symbol, identity):
                    links.append(link)
                    waiting.append(link.stamp)
                elif not _serves_tests_only(
                    self.experiment.role_of(self.experiment.resolve(symbol))
                ):
                    raise Replaced(f"{self.experiment.resolve(symbol)} has changed or is missing")
        return links

    def keep(self, folder: Path, stamp: Stamp) -> None:
        """Call it before an output's files are replaced. Hard links take no room."""
        copy = self._shelf(folder) / f"{time.time_ns():020}"
        for name in stamp.outputs:
            if (folder / name).is_file():
                link_or_copy(folder / name, copy / name)
        write_json(copy / STAMP, vars(stamp))


def forget_replaced(experiment: Experiment) -> None:
    shutil.rmtree(experiment.kept, ignore_errors=True)
