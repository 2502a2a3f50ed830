"""EM over jobs: a shuffled sample of frames on disk, and a checkpoint after every iteration."""

import math
from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np

from dfasv.commands import log
from dfasv.errors import UserError
from dfasv.formats.archives import read_gmm, read_record, write_ark, write_gmm
from dfasv.formats.files import file_digest, read_json, write_json
from dfasv.maths import em, selection
from dfasv.maths.gmm import Gmm
from dfasv.pipeline.jobs import batches, progress
from dfasv.pipeline.output import Output
from dfasv.pipeline.store import Folder

CHUNK = 8192  # frames; sums are taken over these in a fixed order, whatever --nj is
CHUNKS_PER_JOB = 4
FRAMES_PER_GAUSSIAN = 2 * em.FEWEST_FRAMES


def write_sample(
    stored: Folder, lengths: dict[str, int], dim: int, options: em.UbmOptions, path: Path
) -> list[str]:
    """Draw frames evenly from the utterances. Returns the place of each chunk."""
    edges = np.cumsum([0, *lengths.values()])
    random = np.random.default_rng(options.seed)
    drawn = np.sort(random.choice(edges[-1], min(edges[-1], options.num_frames), replace=False))
    wanted = np.split(drawn, np.searchsorted(drawn, edges[1:-1]))  # by utterance
    places = np.empty(len(drawn), int)  # where each drawn frame goes in the shuffled sample
    places[random.permutation(len(drawn))] = np.arange(len(drawn))
    features = stored.archive("feats")
    sample = np.empty((len(drawn), dim), np.float32)
    done = 0
    for key, rows, start in zip(lengths, wanted, edges, strict=False):
        if len(rows):
            sample[places[done : done + len(rows)]] = features[key].take(rows - start, 0)
            done += len(rows)
    chunks = np.array_split(sample, math.ceil(len(sample) / CHUNK))
    offsets = write_ark(path, {str(i): chunk for i, chunk in enumerate(chunks)})
    return [f"{path}:{offset}" for offset in offsets.values()]


def expect(gmm: Gmm, chunks: Sequence[str]) -> tuple[np.ndarray, float]:
    return selection.expect(gmm, np.concatenate([read_record(chunk) for chunk in chunks]))


class Checkpoints:
    """Checkpoints alternate between two files, so a kill always leaves the recorded one whole."""

    def __init__(self, output: Output, names: Collection[str]) -> None:
        self.identity = output.identity
        self.record = output.scratch("progress.json")
        self.files = [{n: output.scratch(f"{n}/{turn}.dubm") for n in names} for turn in (0, 1)]
        saved = read_json(self.record)
        self.done = 0  # iterations
        if saved and saved == self._state(saved[0]):
            self.done = saved[0]

    def _state(self, done: int) -> list[object]:
        """The record after so many iterations. It fits only the same inputs and whole files."""
        paths = self.files[done % 2].values()
        digests = [file_digest(path) if path.exists() else False for path in paths]
        return [done, self.identity, *digests]

    def load(self, name: str, dim: int) -> Gmm:
        return read_gmm(self.files[self.done % 2][name]) if self.done else em.initial(dim)

    def save(self, gmms: dict[str, Gmm]) -> None:
        self.done += 1
        for name, gmm in gmms.items():
            write_gmm(self.files[self.done % 2][name], gmm)
        write_json(self.record, self._state(self.done))


def train(
    output: Output,
    stored: Folder,
    lengths: dict[str, dict[str, int]],
    dim: int,
    options: em.UbmOptions,
) -> dict[str, Gmm]:
    """Train all the UBMs side by side. `lengths` has each one's utterances and their frames."""
    for name, utterances in lengths.items():
        most = min(sum(utterances.values()), options.num_frames) // FRAMES_PER_GAUSSIAN
        if most < options.num_gauss:
            raise UserError(
                f"the background speech for UBM '{name}' supports {most} Gaussians, not "
                f"{options.num_gauss}; add speech, or lower --num-gauss in conf/ubm.conf"
            )
    sampled = (min(sum(own.values()), options.num_frames) for own in lengths.values())
    output.check_room(4 * dim * sum(sampled))
    draws = [(stored, lengths[n], dim, options, output.scratch(f"sample_{n}.ark")) for n in lengths]
    samples = dict(zip(lengths, output.runner.map(write_sample, draws), strict=True))

    steps = em.schedule(options)
    kept = Checkpoints(output, lengths)
    log(f"  {kept.done} of {len(steps)} EM iterations already done")
    counts = [math.ceil(step.frames / CHUNK) for step in steps]
    for number in progress(range(kept.done, len(steps)), len(steps) - kept.done, "EM"):
        owners, jobs, updated = [], [], {}
        for name, sample in samples.items():
            gmm = em.split(kept.load(name, dim), steps[number].gaussians)
            start = sum(counts[:number]) % len(sample)  # on from where the last one stopped
            turn = (sample[start:] + sample[:start])[: counts[number]]
            for chunks in batches(turn, CHUNKS_PER_JOB):
                owners.append(name)
                jobs.append((gmm, chunks))
        results = list(zip(owners, output.runner.map(expect, jobs), strict=True))
        for name in samples:
            own = [result for owner, result in results if owner == name]
            sums = np.sum([part for part, _ in own], axis=0)
            log_likelihood = sum(total for _, total in own)
            updated[name] = em.maximize(sums, dim, options.variance_floor)
            fit = log_likelihood / sums[:, 2 * dim].sum()
            log(f"  {name}: iteration {number + 1}, {len(sums)} Gaussians, {fit:.4f} a frame")
        kept.save(updated)
    return {name: em.split(kept.load(name, dim), options.num_gauss) for name in samples}
