"""An output while it is being made. Its files wait in a staging folder until all are finished.

A journal outlives an interrupted run. It lists the files that are ours, and the jobs that are done.
"""

import json
import math
import shutil
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from dfasv.commands import log
from dfasv.errors import UserError
from dfasv.formats.archives import read_record, write_ark
from dfasv.formats.files import digest, file_digest, status, write_json, write_text
from dfasv.formats.tables import write_rows
from dfasv.pipeline.history import STAGING
from dfasv.pipeline.inspector import Inspector
from dfasv.pipeline.jobs import Runner, progress
from dfasv.pipeline.stamps import STAMP, Stamp, content_digest

JOURNAL = ".journal"
type Arrays = Mapping[str, Mapping[str, np.ndarray | bytes]]  # kind of archive -> key -> record


class Result(NamedTuple):
    """What a job returns."""

    arrays: Arrays
    notes: Any = None  # small, and JSON
    complete: bool = True  # else the next run tries the job again


def _run_job(
    staging: Path, number: int, function: Callable[..., Result], job: Any
) -> dict[str, Any]:
    result = function(*job)
    archives = {}
    for kind, arrays in result.arrays.items():
        if arrays:
            path = staging / f"{kind}.{number}.ark"
            archives[path.name] = [write_ark(path, arrays), file_digest(path)]
    return {"archives": archives, "notes": result.notes, "complete": result.complete}


class Output:
    def __init__(self, folder: Path, stamp: Stamp, inspector: Inspector, runner: Runner) -> None:
        self.folder, self.stamp, self.inspector, self.runner = folder, stamp, inspector, runner
        self.staging = folder / STAGING
        self.notes = stamp.notes
        self.started = time.monotonic()
        self.written: dict[str, str | None] = {}  # each file, and its digest if that is known
        self.ours: set[str] = set()  # the files in the folder that the recipe may replace
        self.receipts: dict[str, Any] = {}  # what each finished job wrote and noted
        self._places: dict[str, dict[str, tuple[str, int]]] = {}  # kind -> key -> file, offset
        self.staging.mkdir(parents=True, exist_ok=True)
        with suppress(FileNotFoundError):
            for line in (folder / JOURNAL).read_bytes().splitlines():
                with suppress(ValueError, TypeError):  # a line that a kill cut short
                    claimed, receipts = json.loads(line)
                    self.ours.update(claimed)
                    self.receipts.update(receipts)
        self.previous = inspector.stamp(folder)
        if self.previous:
            self.ours.update([*self.previous.outputs, STAMP])

    def _record(self, claimed: Iterable[str], receipts: dict[str, Any]) -> None:
        with (self.folder / JOURNAL).open("a", encoding="utf-8") as stream:
            stream.write("\n" + json.dumps([list(claimed), receipts]))

    def scratch(self, name: str) -> Path:
        """A file to resume from, which `finish` removes."""
        return self.staging / name

    def file(self, name: str) -> Path:
        """Where to write one of the results. `finish` moves it to `folder / name`."""
        self.written[name] = None
        return self.staging / name

    def save(self, arrays: Arrays) -> None:
        """Write KIND.ark and KIND.scp."""
        for kind, keyed in arrays.items():
            self.add_archive(f"{kind}.ark", write_ark(self.scratch(f"{kind}.ark"), keyed))

    def add_archive(
        self, name: str, offsets: Mapping[str, int], content: str | None = None
    ) -> None:
        """List keys in the scp of an archive's kind. Several may lead to one record."""
        self.written[name] = content
        places = self._places.setdefault(name.partition(".")[0], {})
        places.update((key, (name, at)) for key, at in offsets.items())

    def check_room(self, size: float) -> None:
        """Stop before work whose results, of about so many bytes, would fill the disk."""
        free = shutil.disk_usage(self.staging).free
        if size > free:
            raise UserError(
                f"{self.folder} needs about {math.ceil(size / 1e6):,} MB more, and its disk has "
                f"{free // 10**6:,} MB free. Make room, as utils/clean.py does in a finished "
                "experiment, and run the same command again"
            )

    @property
    def identity(self) -> str:
        """A digest of everything that decides the results."""
        return digest([self._method, self.stamp.arguments, self.stamp.inputs])

    @property
    def _method(self) -> list[Any]:
        fingerprints = {name: record[1] for name, record in self.stamp.code.items()}
        return [fingerprints, self.stamp.options]

    def run(
        self,
        function: Callable[..., Result],
        jobs: Sequence[Sequence[Any]],
        states: Sequence[Any] | None = None,
        size: float = 0,
    ) -> list[Any]:
        """Run the jobs that are not done yet, and return their notes.

        `states` may say what each job alone depends on, so that it outlives other changes of input.
        `size` is about how many bytes all the jobs write.
        """
        if states:
            method = digest(self._method)
            keys = [digest([method, n, states[n]]) for n in range(len(jobs))]
        else:
            identity = self.identity
            keys = [digest([identity, n, None]) for n in range(len(jobs))]
        done = {n: self.receipts[key] for n, key in enumerate(keys) if self._holds(key)}
        waiting = [n for n in range(len(jobs)) if n not in done]
        log(f"  {len(waiting)} jobs to run, {len(done)} already done")
        if waiting:
            self.check_room(size * len(waiting) / len(jobs))
        running = self.runner.unordered(
            _run_job, [(self.staging, n + 1, function, jobs[n]) for n in waiting]
        )
        for i, receipt in progress(running, len(waiting), self.folder.name):
            done[waiting[i]] = receipt
            if receipt["complete"]:
                self._record([], {keys[waiting[i]]: receipt})
        self.runner.wait_for(self.staging / name for n in waiting for name in done[n]["archives"])
        self.receipts = {keys[n]: receipt for n, receipt in done.items() if receipt["complete"]}

        for n in sorted(done):
            for name, (offsets, content) in done[n]["archives"].items():
                self.add_archive(name, offsets, content)
        return [done[n]["notes"] for n in range(len(jobs))]

    def _holds(self, key: str) -> bool:
        """Whether a job's archives are there, from an interrupted run or from the last version."""
        if key not in self.receipts:
            return False
        for name, (_, content) in self.receipts[key]["archives"].items():
            staged, placed = self.staging / name, self.folder / name
            if staged.is_file() and file_digest(staged) == content:
                continue
            staged.unlink(missing_ok=True)
            if not (placed.is_file() and file_digest(placed) == content):
                return False
        return True

    def _path(self, name: str) -> Path:
        return self.staging / name if (self.staging / name).exists() else self.folder / name

    def take(self, kind: str) -> dict[str, np.ndarray]:
        """What the jobs stored under one kind, which is then not kept."""
        places = self._places.pop(kind, {})
        for name, _ in places.values():
            self.written.pop(name, None)
        return {key: read_record(f"{self._path(name)}:{at}") for key, (name, at) in places.items()}

    def finish(self) -> None:
        """Put the new files in place of the old ones, with the stamp last."""
        folder, stamp = self.folder, self.stamp
        for kind, places in self._places.items():
            rows = ((key, f"{folder}/{name}:{at}") for key, (name, at) in sorted(places.items()))
            write_rows(self.file(f"{kind}.scp"), rows)
        self._claim([*self.written, STAMP])
        stamp.folder = str(folder)
        for name, content in self.written.items():
            stamp.outputs[name] = [None, content or content_digest(self._path(name), stamp.folder)]

        previous = self.previous
        is_report = folder == self.inspector.experiment.root
        interrupted = (self.staging / STAMP).exists()  # then the old version has been kept already
        if previous and previous.identity() != stamp.identity() and not (is_report or interrupted):
            self.inspector.history.keep(folder, previous)
        write_json(self.staging / STAMP, {})  # While it lies there, the output is half replaced.
        for name in self.written:
            if (self.staging / name).exists():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (self.staging / name).replace(folder / name)
            stamp.outputs[name][0] = status(folder / name)
        for name in self.ours - {*self.written, STAMP}:
            (folder / name).unlink(missing_ok=True)
        write_text(self.staging / JOURNAL, json.dumps([[*self.written, STAMP], self.receipts]))
        write_json(self.staging / STAMP, vars(stamp))
        for name in (JOURNAL, STAMP):
            (self.staging / name).replace(folder / name)
        shutil.rmtree(self.staging)
        self.inspector.forget(folder)
        log(f"  done in {time.monotonic() - self.started:.1f} s")

    def _claim(self, names: Iterable[str]) -> None:
        """Note in the journal that these files are ours. A user's file is never taken over."""
        new = [name for name in names if name not in self.ours]
        for path in (self.folder / name for name in new):
            if path.exists() or path.is_symlink():
                raise UserError(
                    f"{path}: the recipe did not write this file and will not replace it; move it "
                    "away, or choose another --name"
                )
        self._record([*self.ours, *new], {})
