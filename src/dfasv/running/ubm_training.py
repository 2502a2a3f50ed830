"""EM over jobs: a shuffled sample of frames on disk, and a checkpoint after every iteration."""

import itertools
from pathlib import Path

import numpy as np

from dfasv.errors import UserError
from dfasv.formats.archives import read_gmm, read_record, write_ark, write_gmm
from dfasv.formats.files import file_digest, read_json, write_json
from dfasv.maths import em, selection
from dfasv.maths.gmm import Gmm
from dfasv.running import store
from dfasv.running.commands import log
from dfasv.running.jobs import progress
from dfasv.running.output import Output

CHUNK = 8192  # frames; sums are taken over these in a fixed order, whatever --nj is
CHUNKS_PER_JOB = 4
FRAMES_PER_GAUSSIAN = 2 * em.FEWEST_FRAMES


def write_sample(
    scp: Path, lengths: dict[str, int], options: em.UbmOptions, path: Path
) -> list[str]:
    """Draw frames evenly from the utterances. Returns the place of each chunk."""
    edges, random = np.cumsum([0, *lengths.values()]), np.random.default_rng(options.seed)
    drawn = np.sort(random.choice(edges[-1], min(edges[-1], options.num_frames), replace=False))
    wanted = np.split(drawn, np.searchsorted(drawn, edges[1:-1]))
    features = store.archive(scp)
    pieces = zip(lengths, wanted, edges, strict=False)
    sample = np.concatenate(
        [features[key].take(rows - start, 0) for key, rows, start in pieces if len(rows)]
    )
    sample = sample.take(random.permutation(len(sample)), 0)
    chunks = np.array_split(sample, -(-len(sample) // CHUNK))
    offsets = write_ark(path, {str(i): chunk for i, chunk in enumerate(chunks)})
    return [f"{path}:{offset}" for offset in offsets.values()]


def expect(gmm: Gmm, chunks: list[str]) -> tuple[np.ndarray, float]:
    return selection.expect(gmm, np.concatenate([read_record(chunk) for chunk in chunks]))


def train(
    output: Output, scp: Path, lengths: dict[str, dict[str, int]], dim: int, options: em.UbmOptions
) -> dict[str, Gmm]:
    """Train all the UBMs side by side. `lengths` has each one's utterances and their frames."""
    for name, utterances in lengths.items():
        if (
            most := min(sum(utterances.values()), options.num_frames) // FRAMES_PER_GAUSSIAN
        ) < options.num_gauss:
            raise UserError(
                f"the background speech for UBM '{name}' supports {most} Gaussians, not "
                f"{options.num_gauss}; add speech, or lower --num-gauss in conf/ubm.conf"
            )
    jobs = [(scp, lengths[name], options, output.scratch(f"sample_{name}.ark")) for name in lengths]
    samples = dict(zip(lengths, output.runner.map(write_sample, jobs), strict=True))

    # The checkpoints alternate between two files, so a kill always leaves the recorded one whole.
    record = output.scratch("progress.json")
    files = [{name: output.scratch(f"{name}/{turn}.dubm") for name in lengths} for turn in (0, 1)]

    def state(done: int) -> list[object]:
        return [
            done,
            output.identity,
            *(p.exists() and file_digest(p) for p in files[done % 2].values()),
        ]

    steps, saved = em.schedule(options), read_json(record)
    first = saved[0] if saved and saved == state(saved[0]) else 0
    log(f"  {first} of {len(steps)} EM iterations already done")
    counts = [-(-step.frames // CHUNK) for step in steps]

    def load(done: int) -> dict[str, Gmm]:
        return {
            name: read_gmm(path) if done else em.initial(dim)
            for name, path in files[done % 2].items()
        }

    for number in progress(range(first, len(steps)), len(steps) - first, "EM"):
        work = []
        for name, gmm in load(number).items():
            sample, gmm = samples[name], em.split(gmm, steps[number].gaussians)
            chunks = [
                sample[(sum(counts[:number]) + i) % len(sample)]
                for i in range(min(counts[number], len(sample)))
            ]
            work += [
                (name, (gmm, chunks[i : i + CHUNKS_PER_JOB]))
                for i in range(0, len(chunks), CHUNKS_PER_JOB)
            ]
        results = output.runner.map(expect, [job for _, job in work])
        for name, group in itertools.groupby(
            zip(work, results, strict=True), lambda pair: pair[0][0]
        ):
            parts, totals = zip(*(result for _, result in group), strict=True)
            sums = np.sum(parts, axis=0)
            write_gmm(files[(number + 1) % 2][name], em.maximize(sums, dim, options.variance_floor))
            log(
                f"  {name}: iteration {number + 1}, {len(sums)} Gaussians, "
                f"{sum(totals) / sums[:, 2 * dim].sum():.4f} a frame"
            )
        write_json(record, state(number + 1))
    return {name: em.split(gmm, options.num_gauss) for name, gmm in load(len(steps)).items()}
