"""The enrolled speakers' models, as an experiment keeps them.

A MAP model of one utterance is larger than that utterance's features, and is made from them in
under a millisecond. So of very many such models only the first few are stored, and the others are
made whenever they are needed.
"""

import sys
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from cachetools import LRUCache

from dfasv.formats.archives import write_ark
from dfasv.formats.files import write_text
from dfasv.formats.tables import read_lines
from dfasv.pipeline.history import Link
from dfasv.pipeline.output import Output
from dfasv.pipeline.store import Folder, StoredFrames, models_as_archives, speech_in
from dfasv.pipeline.trial_blocks import BLOCK_MODELS
from dfasv.systems.system import Model, Scorer

MANY_MODELS, STORED_OF_MANY = 1000, 50
ON_DEMAND = "made_on_demand"  # a file that marks a folder in which not all models are stored

_made: LRUCache[tuple[Folder, str], Model] = LRUCache(BLOCK_MODELS)


def store_only_some(output: Output, genders: dict[str, str]) -> dict[str, str]:
    """Mark the output as made on demand, and return the speakers whose models are stored.

    The mark changes with all that decides the models, as their archives would have.
    """
    write_text(output.file(ON_DEMAND), f"{output.identity}\n")
    return {name: genders[name] for name in sorted(genders)[:STORED_OF_MANY]}


def size_of_means(system: Scorer, genders: dict[str, str]) -> int:
    """The bytes of one matrix of means for each of these speakers."""
    counts = Counter(genders.values())
    common = ((count, system.common_part(gender)) for gender, count in counts.items())
    return sum(count * array.nbytes for count, part in common for array in part.values())


def save_common_part(output: Output, system: Scorer, genders: dict[str, str]) -> None:
    """Every model of a gender leads to the same records."""
    parts = {gender: system.common_part(gender) for gender in sorted(set(genders.values()))}
    for kind, arrays in models_as_archives(parts).items():
        offsets = write_ark(output.scratch(f"{kind}.ark"), arrays)
        output.add_archive(f"{kind}.ark", {name: offsets[own] for name, own in genders.items()})


@lru_cache(2)
def read_cohorts(folder: Folder) -> dict[str, list[str]]:
    """Each model's cohort, with the closest speaker first."""
    found = defaultdict(list)
    for _, line in read_lines(folder.path / "cohorts"):
        model, speaker, _ = line.split()
        found[model].append(sys.intern(speaker))
    return found


@dataclass(frozen=True)
class StoredModels:
    folder: Folder
    speech: StoredFrames | None = None  # These two are there if models are made on demand.
    cohorts: Folder | None = None

    @classmethod
    def of(cls, link: Link, lineage: Sequence[Link]) -> StoredModels:
        """`lineage` holds all that went into the models."""
        if ON_DEMAND not in link.stamp.outputs:
            return cls(Folder.of(link))
        cohorts = (Folder.of(each) for each in lineage if each.role == "cohorts")
        return cls(Folder.of(link), speech_in(lineage, "enroll"), next(cohorts, None))

    @property
    def on_demand(self) -> bool:
        return self.speech is not None

    def model(self, name: str, gender: str, system: Scorer) -> Model:
        if self.speech is None or name in self.folder.archive("target"):
            return self.folder.model(name)
        model = _made.get((self.folder, name))
        if model is None:
            speech = self.speech.speaker(name, gender)
            model = system.first_model(speech, gender)
            if self.cohorts:
                model = system.adapt(speech, model, read_cohorts(self.cohorts)[name], gender).model
            _made[self.folder, name] = model
        return model
