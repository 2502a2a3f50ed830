import shutil

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

from helpers import Recipe, make_corpus

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=60,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    return make_corpus(tmp_path_factory.mktemp("corpus") / "tiny")


@pytest.fixture(scope="session")
def finished(tmp_path_factory, tiny):
    """A whole default run, in a path with a space. Tests must not change it."""
    recipe = Recipe.new(tmp_path_factory.mktemp("a recipe"))
    recipe.run("--corpus", "kaldi", "--corpus-dir", tiny, "--nj", 2)
    return recipe


@pytest.fixture
def copied(tmp_path, finished):
    return Recipe(shutil.copytree(finished.folder, tmp_path / "copy"))


@pytest.fixture
def fresh(tmp_path):
    return Recipe.new(tmp_path / "recipe")


@pytest.fixture
def corpus(tmp_path, tiny):
    """A copy to change."""
    return shutil.copytree(tiny, tmp_path / "tiny")


@pytest.fixture(scope="session")
def bundle(tmp_path_factory, finished):
    """The default system of `finished`."""
    path = tmp_path_factory.mktemp("bundle") / "tiny.dfasv"
    finished.run("exp/tiny", path, script="utils/export.py")
    return path
