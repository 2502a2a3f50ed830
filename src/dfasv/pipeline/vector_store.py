"""Read the speaker vectors that stages 3 and 4 stored."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from dfasv.pipeline.history import Link
from dfasv.pipeline.store import Folder, StoredFrames, StoredSet
from dfasv.systems.copies import copy_key
from dfasv.systems.embedding import Vectors

VECTORS = "xvector"  # the name of their archive, whichever extractor made them
NETWORK = "network.onnx"
TRAINED_ON = "trained_on"  # the i-vectors of the extractor's training audio, by that audio's state


@dataclass(frozen=True)
class StoredVectors(StoredSet):
    """A set as an embedding system represents it. Its `features` are the vectors."""

    shortened: Folder | None  # an enrollment that has been cut short

    @classmethod
    def from_links(cls, links: Sequence[Link]) -> Self:
        """The set whose outputs `VectorLayout.speech` lists."""
        data, vectors, *others = links
        whole = StoredSet.of(data, vectors)
        cut = next((Folder.of(link) for link in others if link.role.startswith("vectors")), None)
        return cls(whole.data, whole.features, whole.copies, cut)

    def segments(self, keys: Sequence[str], group: str) -> Vectors:
        """A segment for each of these utterances that has speech."""
        stored = self.features.archive(VECTORS)
        rows = []
        for key in keys:
            if key in stored:
                rows.append([stored[key], *(stored[copy_key(key, name)] for name in self.copies)])
        return Vectors(np.array(rows))

    def speaker(self, name: str, group: str) -> Vectors:
        if self.shortened:
            return Vectors.from_matrices(self.shortened.model(name))
        originals = self.data.table("utt2spk")
        return self.segments([key for key in self.utterances[name] if key in originals], group)

    def by_speaker(self) -> dict[str, np.ndarray]:
        """The (n, dim) vectors of each speaker who has speech, those of copies included."""
        stored = self.features.archive(VECTORS)
        found = {}
        for speaker, keys in self.utterances.items():
            vectors = [stored[key] for key in keys if key in stored]
            if vectors:
                found[speaker] = np.array(vectors)
        return found


type StoredSpeech = StoredFrames | StoredVectors  # what stages 4 to 7 read
