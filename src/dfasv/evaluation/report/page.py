"""The page, with what was skipped and the settings and versions that made the results."""

import base64
import platform
from collections import defaultdict
from collections.abc import Iterable
from importlib import metadata
from pathlib import Path
from typing import Any

import jinja2

import dfasv
from dfasv.pipeline import conf
from dfasv.pipeline.inspector import Inspector
from dfasv.pipeline.stamps import Stamp

LIBRARIES = "numpy scipy numba soundfile soxr av kaldiio joblib pandas"
PRIORS = ("prior", "ubm_weight", "map_relevance")
MLLR_PRIORS = ("prior_frames", "ubm_weight", "map_relevance")
RESTRAINED = (
    "Adapters' moves were restrained, unlike the published form in conf/published. "
    "A model with under {least_seconds:g} s of speech was left as it was."
)
UNRESTRAINED = "These models were adapted without restraint, as published: {}."
SILENT_TESTS = "They get each system's lowest score, and no fit sees them."


def remarks(stamps: dict[Path, Stamp]) -> list[str]:
    """What the stages chose, capped or left out."""
    found, unrestrained = [], set()
    for folder, stamp in stamps.items():
        notes = stamp.notes
        found += notes.get("remarks", [])
        found += [f"Skipped {entry}" for entry in notes.get("skipped", [])]
        if notes.get("silent"):
            kind = notes.get("kind", folder.name)
            fate = SILENT_TESTS if kind == "test" else "They add nothing."
            found.append(f"{notes['silent']} {kind} utterance(s) have no speech. {fate}")
        if notes.get("short"):
            found.append(
                f"{notes['short']} model(s) have less speech than {folder.name} asks for, "
                "and use what there is."
            )
        for name, values in stamp.options.items():
            if name == "dfa" and values.get("restraint_seconds"):
                found.append(RESTRAINED.format(**values))
            elif name == "dfa" and not values.get("longest_move"):
                unrestrained.add(folder.name)
            if name == "mllr" or "map_relevance" in values:
                found.append(_remark_on_priors(name, values))
    if unrestrained:
        found.append(UNRESTRAINED.format(", ".join(sorted(unrestrained))))
    return list(dict.fromkeys(found))


def _remark_on_priors(method: str, values: dict[str, Any]) -> str:
    """Whether an enrollment method with these settings ran in its published form."""
    priors = MLLR_PRIORS if method == "mllr" else PRIORS
    used = _flags({key: values[key] for key in priors if values.get(key)})
    if used:
        return f"{method} ran with a prior, unlike the published form: {used}."
    return f"{method} ran as published, by maximum likelihood."


def _flags(values: dict[str, Any]) -> str:
    return " ".join(f"{conf.flag(key)}={conf.shown(value)}" for key, value in values.items())


def settings(stamps: Iterable[Stamp]) -> dict[str, list[str]]:
    """For each conf file, a line of flags for each set of values that an output was made with."""
    used = defaultdict(set)
    for stamp in stamps:
        for name, values in stamp.options.items():
            used[stamp.variant, f"{name}.conf"].add(_flags(values))
    listed = {}
    for (variant, file), flags in sorted(used.items()):
        if not variant:
            listed[file] = sorted(flags)
        elif flags != used.get(("", file)):  # A variant lists only the files in which it differs.
            listed[f"{variant}/{file}"] = sorted(flags)
    return listed


def render(inspector: Inspector, stamps: dict[Path, Stamp], **content: Any) -> str:
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    environment.filters["base64"] = lambda data: base64.b64encode(data).decode()
    template = environment.from_string(Path(__file__).with_name("page.html").read_text("utf-8"))
    versions = {"dfasv": dfasv.__version__, "Python": platform.python_version()}
    return template.render(
        name=inspector.experiment.root.name,
        synthetic=stamps[inspector.experiment.data].notes["synthetic"],
        settings=settings(stamps.values()),
        versions=versions | {library: metadata.version(library) for library in LIBRARIES.split()},
        **content,
    )
