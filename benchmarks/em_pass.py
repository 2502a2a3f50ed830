#!/bin/sh
""":"
exec "$(dirname -- "$0")/../utils/python.sh" "$0" "$@"

One E-step over each gender's background speech, by dfasv or by scikit-learn.
"""

import math
from pathlib import Path

import numpy as np

from dfasv.commands import Parser, run
from dfasv.formats.archives import Archive, read_gmm
from dfasv.formats.datadir import DataDir
from dfasv.maths import selection
from dfasv.pipeline.jobs import Runner, batches


def expect(exp: Path, gender: str, keys: list[str], peer: bool) -> np.ndarray:
    ubm = read_gmm(exp / "ubm" / gender / "final.dubm")
    stored = Archive(exp / "features/background/feats.scp")
    matrices = [stored[key] for key in keys]
    features = np.concatenate([matrix for matrix in matrices if len(matrix)])
    if not peer:
        return selection.expect(ubm, features)[0]
    from sklearn.mixture import GaussianMixture

    mixture = GaussianMixture(len(ubm.weights), covariance_type="diag")
    parts = [part.astype("f4") for part in (ubm.weights, ubm.means, ubm.variances**-0.5)]
    # It is at its best on float32 blocks that stay in the cache.
    for block in np.array_split(features, math.ceil(len(features) / 1024)):
        mixture.weights_, mixture.means_, mixture.precisions_cholesky_ = parts
        mixture._m_step(block, mixture._e_step(block)[1])
    return mixture.means_


def main() -> None:
    parser = Parser(__doc__)
    parser.add_argument("name", help="the experiment")
    parser.add_argument("--nj", type=int, default=2)
    parser.add_argument("--scikit-learn", action="store_true")
    given = parser.parse()
    data, exp = DataDir(Path("data", given.name, "background")), Path("exp", given.name)
    jobs = []
    for gender in sorted(set(data.genders.values())):
        own = (keys for speaker, keys in data.utterances.items() if data.genders[speaker] == gender)
        keys = [key for spoken in own for key in spoken]
        jobs += [(exp, gender, batch, given.scikit_learn) for batch in batches(keys, 50)]
    Runner(given.nj, None, uses_kernels=not given.scikit_learn).map(expect, jobs)


if __name__ == "__main__":
    run(main)
