"""The options that every stage takes, and the systems and conditions that they ask for."""

import itertools
import os
from argparse import Namespace
from dataclasses import replace
from pathlib import Path

from dfasv.commands import Parser, listed, positive
from dfasv.errors import UserError, suggest
from dfasv.formats.degradation import parse_degradation
from dfasv.pipeline import conf
from dfasv.pipeline.experiment import MAIN, check_name, portable
from dfasv.systems import hub
from dfasv.systems.design import (
    BACKENDS,
    IVECTOR,
    NORMS,
    VECTOR_ADAPTER,
    XVECTOR,
    Design,
    short_name,
)

DEFAULT_ADAPTER, DEFAULT_BACKEND = "lr-mvse", "cosine"
SPLIT_SEED = "folders.seed"  # sweeping it makes an experiment for each split of the speakers
# These options each take a list, and name the systems to make.
LISTS = ("enroll", "enroll_seconds", "extractor", "backend", "adapter", "negatives", "norm")
MOST_SYSTEMS = 1000
BUILT_IN_CONDITIONS = "test-2s, noise-10db, reverb, telephone or filter, with any length or SNR"


def add_job_options(parser: Parser) -> None:
    add = parser.add_argument
    add("--nj", type=positive(int), metavar="N", help="jobs at a time (default: the usable cores)")
    add("--scheduler", metavar="ADDRESS", help="run the jobs on this Dask scheduler")
    add("--conf", metavar="DIR", help="its files override conf/, key by key; it is remembered")
    add("--variant", default="", metavar="X", help="work beside the rest, with conf/variants/X")


def add_skip_bad_audio(parser: Parser) -> None:
    parser.add_argument("--skip-bad-audio", action="store_true", help="treat it as silent")


def add_system_options(parser: Parser) -> None:
    for flag, kind, meaning in (
        ("--enroll", str, "map (default), mllr, rsw, ev, emllr, kemllr, or your script's path"),
        ("--enroll-seconds", positive(float), "enroll on this much speech, as in 2,4,8"),
        (
            "--adapter",
            str,
            "lr-mvse, e-mvseZ, sim-lr-mvse, sim-e-mvseZ, mve, cohort-mvse, none, or your "
            f"script's path (default: {DEFAULT_ADAPTER}, or none with --enroll or "
            "--enroll-seconds)",
        ),
        (
            "--extractor",
            str,
            "speaker vectors in place of GMMs: ivector, a network as FILE.onnx or "
            "hf:OWNER/REPOSITORY/FILE, or xvector for those in each set's xvector.scp",
        ),
        ("--backend", str, f"for vectors: cosine (default) or plda; --adapter is {VECTOR_ADAPTER}"),
        ("--negatives", positive(int), "also adapt on so few negative samples, as in 6,12,36"),
        ("--norm", str, "score normalization: z, t, s or as"),
    ):
        parser.add_argument(flag, type=listed(kind), default=[], metavar="LIST", help=meaning)
    for flag, form, meaning in (
        ("--sweep", "FILE.KEY=LIST", "a system for each value, as in cohort.cohort-size=5,10,20"),
        ("--set", "FILE.KEY=VALUE", "a setting for this run's systems, which keep their names"),
        (
            "--condition",
            "NAME[:DIR]",
            f"more tests: the trials in DIR, or {BUILT_IN_CONDITIONS}; none forgets them",
        ),
        ("--scores", "NAME:FILE", "another tool's scores, to join the report"),
        ("--columns", "NAMES", "of unclear --scores, as in model,test,-,score; once, or for each"),
    ):
        parser.add_argument(flag, action="append", default=[], metavar=form, help=meaning)
    parser.add_argument(
        "--model",
        metavar="MODEL",
        help="train nothing, and score with a bundle, a network or gmm; none forgets it",
    )


def as_words(given: Namespace) -> list[str]:
    """The job and system options again, with paths that hold from the recipe's folder."""
    values = vars(given) | {
        "enroll": list(map(_method, given.enroll)),
        "adapter": list(map(_method, given.adapter)),
        "extractor": list(map(_extractor, given.extractor)),
        "condition": list(map(_with_absolute_path, given.condition)),
        "scores": list(map(_with_absolute_path, given.scores)),
    }
    if given.model and os.path.exists(given.model):
        values["model"] = os.path.abspath(given.model)
    words = []
    for name in ("nj", "scheduler", "variant", "model"):
        if values[name]:
            words.append(f"{conf.flag(name)}={values[name]}")
    for name in LISTS:
        if values[name]:
            words.append(f"{conf.flag(name)}={','.join(map(str, values[name]))}")
    for name in ("sweep", "set", "condition", "scores", "columns"):
        words += [f"{conf.flag(name)}={value}" for value in values[name]]
    return words


def _method(word: str) -> str:
    return portable(Path(word)) if word.endswith(".py") else word


def _extractor(word: str) -> str:
    """A link to a network keeps its own name, which becomes the system's."""
    if word in (IVECTOR, XVECTOR, "none"):
        return word
    if not word.endswith(".onnx"):
        raise UserError(
            f"unknown --extractor {word}; write {IVECTOR}, {XVECTOR}, a network's FILE.onnx, or "
            f"{hub.PREFIX}OWNER/REPOSITORY/FILE.onnx"
        )
    check_name("--extractor", short_name(word))
    if short_name(word) in (IVECTOR, XVECTOR):
        raise UserError(f"--extractor {word}: that name means another extractor; rename the file")
    if word.startswith(hub.PREFIX):
        return word
    path = Path(word).expanduser()
    return str(Path(portable(path.parent), path.name))


def _with_absolute_path(entry: str) -> str:
    name, colon, path = entry.partition(":")
    return f"{name}:{Path(path).expanduser().resolve()}" if colon else entry


def _chosen(words: list[str]) -> list[str]:
    return [_method(word) for word in words if word != "none"]


def sweeps(given: Namespace) -> dict[str, list[str]]:
    """Each swept FILE.KEY and its values, all spelled in one way."""
    found: dict[str, list[str]] = {}
    for entry in given.sweep:
        place, _, texts = entry.partition("=")
        values = listed(str)(texts)
        if not values:
            raise UserError(f"--sweep {entry}: write FILE.KEY=A,B,C")
        if place == SPLIT_SEED:
            if not all(value.isdecimal() for value in values):
                raise UserError(f"--sweep {entry}: write whole numbers, as in {place}=0,1,2")
            found[place] = values
            continue
        for text in values:
            name, key, value = conf.parse_swept(f"{place}={text}")
            check_name(f"--sweep {place}:", conf.shown(value))
            spelled = found.setdefault(f"{name}.{conf.dashed(key)}", [])
            if conf.shown(value) not in spelled:
                spelled.append(conf.shown(value))
    return found


def requested_designs(
    given: Namespace, model: str | None, only_vectors: bool = False
) -> list[Design]:
    """Every combination of the options, each beside its unadapted and unnormalized forms."""
    if model:
        return [_bundle_design(given, model)]
    for norm in given.norm:
        if norm not in (*NORMS, "none"):
            raise UserError(f"unknown --norm {norm}; {suggest(norm, NORMS)}")
    plain = _plain_designs(given, only_vectors)
    designs = []
    for design, adapters in plain.items():
        # "" and 0 stand for no adapter, no limit on the negatives, all the speech and no norm.
        adaptations = [("", 0), *itertools.product(adapters, [0, *given.negatives])]
        for seconds in given.enroll_seconds or [0]:
            for adapter, negatives in adaptations:
                adapted = replace(design, seconds=seconds, adapter=adapter, negatives=negatives)
                designs += [replace(adapted, norm=norm) for norm in ["", *_chosen(given.norm)]]
    fixed = tuple(map(_spelled_setting, given.set))
    designs = _swept([replace(design, fixed=fixed) for design in designs], sweeps(given))
    if len({design.name for design in designs}) < len(designs):
        raise UserError("two of these scripts or networks have the same file name; rename one")
    return designs


def _plain_designs(given: Namespace, only_vectors: bool) -> dict[Design, list[str]]:
    """Each system before adaptation, and its adapters. With an extractor, there are GMM systems
    only if --enroll asks for them."""
    for backend in given.backend:
        if backend not in BACKENDS:
            raise UserError(f"unknown --backend {backend}; {suggest(backend, BACKENDS)}")
    extractors = [_extractor(word) for word in given.extractor if word != "none"]
    if not given.extractor and (given.backend or only_vectors):
        extractors = [XVECTOR]
    methods, adapters = _chosen(given.enroll), _chosen(given.adapter)
    if not extractors:
        methods = methods or ["map"]
        if not (given.adapter or given.enroll or given.enroll_seconds):
            adapters = [DEFAULT_ADAPTER]
    if methods and only_vectors:
        raise UserError(
            "this corpus has only vectors, and GMM systems need audio or features; give "
            f"--extractor {XVECTOR} without --enroll"
        )
    for_vectors = [adapter for adapter in adapters if adapter == VECTOR_ADAPTER]
    for_gmms = [adapter for adapter in adapters if adapter != VECTOR_ADAPTER]
    if for_vectors and not extractors:
        raise UserError(
            f"--adapter {VECTOR_ADAPTER} adapts speaker vectors; add --extractor, or write "
            f"{DEFAULT_ADAPTER} for DFA on GMMs"
        )
    if for_gmms and not methods:
        raise UserError(
            f"--adapter {for_gmms[0]} adapts GMMs; write --adapter {VECTOR_ADAPTER} for vectors, "
            "or add --enroll map"
        )
    plain = {Design(method, variant=given.variant): for_gmms for method in methods}
    for extractor, backend in itertools.product(extractors, given.backend or [DEFAULT_BACKEND]):
        plain[Design(variant=given.variant, extractor=extractor, backend=backend)] = for_vectors
    return plain


def _spelled_setting(entry: str) -> str:
    name, key, value = conf.parse_swept(entry, "--set")
    if conf.shown(value):
        check_name(f"--set {name}.{key}:", conf.shown(value))
    return f"{name}.{conf.dashed(key)}={conf.shown(value)}"


def _swept(designs: list[Design], values: dict[str, list[str]]) -> list[Design]:
    values.pop(SPLIT_SEED, None)
    read = {name for design in designs for name in design.confs}
    for place in values:
        if place.partition(".")[0] not in read:
            raise UserError(
                f"--sweep {place}: none of these systems reads that file; add the option that "
                "does, such as --adapter, --enroll or --norm"
            )
    axes = [[f"{place}={value}" for value in values[place]] for place in sorted(values)]
    points = list(itertools.islice(itertools.product(*axes), MOST_SYSTEMS + 1))
    swept = dict.fromkeys(design.with_sweeps(point) for design in designs for point in points)
    if len(swept) > MOST_SYSTEMS:
        raise UserError(f"the limit is {MOST_SYSTEMS} systems a run; sweep fewer values")
    return list(swept)


def _bundle_design(given: Namespace, model: str) -> Design:
    training = [given.enroll, given.enroll_seconds, given.sweep, given.variant, given.negatives]
    training += [given.extractor, given.backend]
    if any(training) or _chosen(given.adapter) or _chosen(given.norm) or given.set:
        raise UserError(
            f"this experiment scores with the finished model {model}, so its methods cannot be "
            "chosen; give --model none to train systems of its own"
        )
    return Design(title=short_name(model), bundle=model)


def requested_conditions(given: Namespace, remembered: dict[str, dict[str, str]]) -> dict:
    """Each condition's name and definition: those remembered, and over them those given."""
    found = {} if "none" in given.condition else dict(remembered)
    for entry in given.condition:
        if entry == "none":
            continue
        name, _, folder = _with_absolute_path(entry).partition(":")
        if not folder:
            for each in listed(str)(name):
                if each not in found and not parse_degradation(each):
                    raise UserError(
                        f"unknown --condition {each}; write NAME:DIR, or {BUILT_IN_CONDITIONS}"
                    )
                found.setdefault(each, {})
            continue
        check_name("--condition", name)
        if name == MAIN:
            raise UserError(f"--condition {MAIN} is the corpus's own; choose another name")
        is_noise = name.startswith("noise") and parse_degradation(name)
        holds_noises = is_noise and not Path(folder, "trials").exists()
        found[name] = {"noises" if holds_noises else "folder": folder}
        if found[name] != remembered.get(name) and not Path(folder).is_dir():
            raise UserError(f"{folder}: no such folder; check --condition {name}")
    return found
