#!/bin/sh
""":"
exec "$(dirname -- "$0")/../utils/python.sh" "$0" "$@"

One E-step over each gender's background speech, by dfasv or by scikit-learn.
"""

from pathlib import Path

import numpy as np

from dfasv.commands import Parser, run
from dfasv.maths import selection
from dfasv.pipeline import store
from dfasv.pipeline.jobs import Runner, batches
from dfasv.pipeline.layout import Experiment


def expect(experiment: Experiment, name: str, keys: list[str], peer: bool) -> np.ndarray:
    ubm = store.ubm(experiment, name)
    stored = store.archive(experiment.features("background") / "feats.scp")
    features = np.concatenate([stored[key] for key in keys])
    if not peer:
        return selection.expect(ubm, features)[0]
    from sklearn.mixture import GaussianMixture

    mixture = GaussianMixture(len(ubm.weights), covariance_type="diag")
    parts = [part.astype("f4") for part in (ubm.weights, ubm.means, ubm.variances**-0.5)]
    for block in np.array_split(features, -(-len(features) // 1024)):  # its best: float32, in cache
        mixture.weights_, mixture.means_, mixture.precisions_cholesky_ = parts
        mixture._m_step(block, mixture._e_step(block)[1])
    return mixture.means_


def main() -> None:
    parser = Parser(__doc__)
    parser.add_argument("name", help="the experiment")
    parser.add_argument("--nj", type=int, default=2)
    parser.add_argument("--scikit-learn", action="store_true")
    given = parser.parse()
    experiment = Experiment(Path("data", given.name).resolve(), Path("exp", given.name).resolve())
    spoken = store.data_dir(experiment, "background").utterances
    ubm_of = store.ubm_of(experiment, "background")
    frames, jobs = store.frame_counts(experiment, "background"), []
    for name in store.ubm_names(experiment):
        keys = [key for s in spoken if ubm_of[s] == name for key in spoken[s] if frames[key]]
        jobs += [(experiment, name, batch, given.scikit_learn) for batch in batches(keys, 50)]
    Runner(given.nj, None).map(expect, jobs)


if __name__ == "__main__":
    run(main)
