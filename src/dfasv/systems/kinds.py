"""Build the system that a design describes."""

from dfasv.systems.design import Design
from dfasv.systems.embedding import EmbeddingSystem
from dfasv.systems.gmm import GmmSystem
from dfasv.systems.normalization import Normalized
from dfasv.systems.system import Parts, Scorer, System


def make_scorer(design: Design, parts: Parts) -> Scorer:
    kind = EmbeddingSystem if design.extractor else GmmSystem
    return kind(design, parts)


def make_system(design: Design, parts: Parts) -> System:
    scorer = make_scorer(design, parts)
    return Normalized(scorer) if design.norm else scorer
