"""Delete the features and selected Gaussians, which are large and are quickly made again."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from dfasv.errors import UserError
from dfasv.formats.datadir import SETS
from dfasv.formats.files import status, write_json
from dfasv.pipeline.built import Built, last_good, scored_systems
from dfasv.pipeline.experiment import Experiment, portable
from dfasv.pipeline.history import History
from dfasv.pipeline.models import ON_DEMAND
from dfasv.pipeline.stamps import STAMP

REMADE = [f"{kind}/{name}" for kind in ("features", "frames") for name in SETS]


def clean(experiment: Experiment) -> int:
    """Delete what can be made again, and return the bytes freed. The caller holds the lock."""
    history = History(experiment)
    needed: set[Path] = set()
    _check_corpus(history)
    for name in scored_systems(experiment):
        with suppress(UserError):  # A system that no longer works needs nothing.
            built, _ = last_good(history, name)
            needed.update(_needed_by(built))
    freed = 0
    for folder in sorted(path.parent for path in experiment.root.rglob(STAMP)):
        stamp = history.stamp(folder)
        if not stamp or folder in needed or experiment.role_of(folder) not in REMADE:
            continue
        # The stamp comes first, so that a kill never leaves an output that looks damaged.
        stamp.notes["cleaned"] = [name for name in stamp.outputs if name.endswith(".ark")]
        write_json(folder / STAMP, vars(stamp))
        for path in filter(Path.exists, (folder / name for name in stamp.cleaned)):
            if path.stat().st_nlink == 1:  # A file's room is freed with its last name.
                freed += path.stat().st_size
            path.unlink()
    return freed


def _check_corpus(history: History) -> None:
    experiment = history.experiment
    for folder in [experiment.data, *experiment.data.glob("conditions/*")]:
        stamp = history.stamp(folder)
        if not stamp:
            raise UserError(f"{portable(folder)} is missing or unfinished; finish ./run.sh first")
        for path, seen in stamp.sources.items():
            if status(path) != seen:
                raise UserError(
                    f"{path} has changed or is gone, so the features could not be made again. "
                    "Nothing was deleted. Run ./run.sh first, with --corpus-dir if the corpus moved"
                )


def _needed_by(built: Built) -> Iterator[Path]:
    """The speech that a system needs in order to enroll, to verify and to be exported."""
    for member in built.members:
        yield from _needed_by(member)
    if built.members or built.design.extractor:
        return
    kinds = []
    if built.design.adapter or built.design.z_normed:
        kinds.append("background")
    if any(ON_DEMAND in link.stamp.outputs for link in built.lineage):
        kinds.append("enroll")
    yield from (link.folder for link in built.lineage if link.role.partition("/")[2] in kinds)
