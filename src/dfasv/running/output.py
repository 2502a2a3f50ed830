"""An output folder while it is being made: the files that are ours, and the jobs that are done.

Both are lines in a journal, which outlives an interrupted run.
"""

import json
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from dfasv.errors import UserError
from dfasv.formats.archives import write_ark
from dfasv.formats.files import digest, file_digest, status, write_json, write_text
from dfasv.formats.tables import write_rows
from dfasv.running.commands import log
from dfasv.running.jobs import Runner, progress
from dfasv.running.stamps import STAMP, Stamp, content_digest, read_stamp

JOURNAL = ".journal"
Arrays = Mapping[str, Mapping[str, np.ndarray]]  # kind of archive -> key -> array


class Result(NamedTuple):
    """What a job returns."""

    arrays: Arrays
    notes: Any = None  # small, and JSON
    complete: bool = True  # else the next run tries the job again


def _run_job(
    folder: Path, number: int, function: Callable[..., Result], job: Any
) -> dict[str, Any]:
    result = function(*job)
    archives = {}
    for kind, arrays in result.arrays.items():
        if arrays:
            path = folder / f"{kind}.{number}.ark"
            archives[path.name] = [write_ark(path, arrays), file_digest(path)]
    return {"archives": archives, "notes": result.notes, "complete": result.complete}


class Output:
    def __init__(self, folder: Path, stamp: Stamp, runner: Runner) -> None:
        self.folder, self.stamp, self.runner, self.started = folder, stamp, runner, time.monotonic()
        self.notes, self.written = stamp.notes, dict[str, str | None]()
        self.ours, self.receipts = set[str](), dict[str, Any]()
        folder.mkdir(parents=True, exist_ok=True)
        with suppress(FileNotFoundError):
            for line in (folder / JOURNAL).read_bytes().splitlines():
                with suppress(ValueError, TypeError):  # a line that a kill cut short
                    claimed, receipts = json.loads(line)
                    self.ours.update(claimed)
                    self.receipts.update(receipts)
        if previous := read_stamp(folder):
            self.ours.update(previous.outputs)
            self._record(previous.outputs, {})
        elif not self.ours:
            self._claim([STAMP])
        (folder / STAMP).unlink(missing_ok=True)

    def _record(self, claimed: Iterable[str], receipts: dict[str, Any]) -> None:
        with (self.folder / JOURNAL).open("a", encoding="utf-8") as stream:
            stream.write("\n" + json.dumps([list(claimed), receipts]))

    def _claim(self, names: Iterable[str]) -> None:
        new = [name for name in names if name not in self.ours]
        for path in (self.folder / name for name in new):
            if path.exists() or path.is_symlink():
                raise UserError(
                    f"{path}: the recipe did not write this file and will not replace it; move it "
                    "away, or choose another --name"
                )
        if new:
            self._record(new, {})
            self.ours.update(new)

    def scratch(self, name: str) -> Path:
        """A file to resume from, which `finish` removes."""
        self._claim([name])
        return self.folder / name

    def file(self, name: str) -> Path:
        """Where to write one of the results."""
        self.written[name] = None
        return self.scratch(name)

    def save(self, arrays: Arrays) -> None:
        """Write KIND.ark and KIND.scp."""
        for kind, keyed in arrays.items():
            path = self.file(f"{kind}.ark")
            self._index(kind, {key: f"{path}:{at}" for key, at in write_ark(path, keyed).items()})

    def _index(self, kind: str, locations: dict[str, str]) -> None:
        write_rows(self.file(f"{kind}.scp"), sorted(locations.items()))

    @property
    def identity(self) -> str:
        """Of everything that decides the results."""
        return digest(
            [self.stamp.code, self.stamp.options, self.stamp.arguments, self.stamp.inputs]
        )

    def run(
        self,
        function: Callable[..., Result],
        jobs: Sequence[Sequence[Any]],
        kinds: Sequence[str] = (),
        states: Sequence[Any] | None = None,
    ) -> list[Any]:
        """Run the jobs that are not done yet, index their archives, and return their notes.

        `states` may say what each job alone depends on, so that it outlives other changes of input.
        """
        shared = [self.stamp.code, self.stamp.options] if states else self.identity
        keys = [digest([shared, n, states and states[n]]) for n in range(len(jobs))]
        self._claim(f"{kind}.{n + 1}.ark" for n in range(len(jobs)) for kind in kinds)
        done = {n: self.receipts[key] for n, key in enumerate(keys) if self._holds(key)}
        waiting = [n for n in range(len(jobs)) if n not in done]
        log(f"  {len(waiting)} jobs to run, {len(done)} already done")
        running = self.runner.unordered(
            _run_job, [(self.folder, n + 1, function, jobs[n]) for n in waiting]
        )
        for i, receipt in progress(running, len(waiting), self.folder.name):
            done[waiting[i]] = receipt
            if receipt["complete"]:
                self._record([], {keys[waiting[i]]: receipt})
        self.receipts = {keys[n]: receipt for n, receipt in done.items() if receipt["complete"]}

        indexes: dict[str, dict[str, str]] = {}
        for n in sorted(done):
            for name, (offsets, content) in done[n]["archives"].items():
                self.written[name] = content
                places = {key: f"{self.folder}/{name}:{at}" for key, at in offsets.items()}
                indexes.setdefault(name.partition(".")[0], {}).update(places)
        for kind, locations in indexes.items():
            self._index(kind, locations)
        return [done[n]["notes"] for n in range(len(jobs))]

    def _holds(self, key: str) -> bool:
        return key in self.receipts and all(
            (self.folder / name).is_file() and file_digest(self.folder / name) == content
            for name, (_, content) in self.receipts[key]["archives"].items()
        )

    def finish(self) -> None:
        """Remove what we wrote earlier and need no more. The stamp comes last."""
        for name in self.ours - self.written.keys():
            (self.folder / name).unlink(missing_ok=True)
        for folder in {(self.folder / name).parent for name in self.ours}:
            for leftover in folder.glob(".*.dfasv-part"):
                leftover.unlink(missing_ok=True)
        write_text(self.folder / JOURNAL, json.dumps([[*self.written, STAMP], self.receipts]))
        self.stamp.folder = str(self.folder)
        for name, content in self.written.items():
            path = self.folder / name
            self.stamp.outputs[name] = [
                status(path),
                content or content_digest(path, str(self.folder)),
            ]
        write_json(self.folder / STAMP, vars(self.stamp))
        log(f"  done in {time.monotonic() - self.started:.1f} s")
