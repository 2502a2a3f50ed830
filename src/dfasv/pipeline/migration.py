"""Open experiments of format 1, with nothing trained again.

Their files stay as they are. A stamp is upgraded in memory whenever it is read, so a read-only
experiment works too. A run then stores each upgraded stamp, and may be killed between any two.
"""

import dataclasses
from collections import defaultdict
from pathlib import Path
from typing import Any

from dfasv.commands import say
from dfasv.formats.datadir import SETS
from dfasv.formats.files import digest, write_json, write_text
from dfasv.pipeline import code, conf
from dfasv.pipeline.experiment import Experiment, Setup, portable
from dfasv.pipeline.stamps import FORMAT, STAMP, Stamp, read_stamp
from dfasv.systems.design import Design

# Settings that format 1 did not have, with the values that do what it did.
FORMAT_1_SETTINGS: dict[str, dict[str, Any]] = {
    "dfa": {
        "restraint_seconds": 0.0,
        "least_seconds": 0.0,
        "longest_move": 0.0,
        "standardize": False,
        "held_out": False,
    },
    "mllr": {"ubm_weight": 0.0, "map_relevance": 0.0, "realignments": 0, "standardize": False},
}
HEADING = "# This experiment was made with these settings. Delete a line for today's default.\n"


def upgraded(stamp: Stamp, folder: Path, experiment: Experiment) -> Stamp:
    role = experiment.role_of(folder)
    options = dict(stamp.options)
    if role in ("features/background", "features/enroll"):
        options["augment"] = {}
    for name, values in options.items():
        defaults = dataclasses.asdict(conf.options_class(name)())
        options[name] = defaults | FORMAT_1_SETTINGS.get(name, {}) | values
    return dataclasses.replace(
        stamp,
        variant=experiment.setup_of(folder).label,
        code=_scripts(stamp, experiment.home),
        options=options,
        arguments=_arguments(stamp, role),
        inputs=_inputs(stamp, role, experiment),
        format=FORMAT,
        version="1.0.0",
        inherited=True,
    )


def _scripts(stamp: Stamp, home: Path) -> dict[str, Any]:
    """Only the methods' scripts are still watched. Our own are taken to be those of today."""
    watched = {}
    for name, made in stamp.code.items():
        is_stage = name.startswith((code.STAGE_SCRIPTS, "local/01_prepare_", code.IN_LIBRARY))
        if not is_stage:
            today = code.record_of(home / name)
            is_ours = name.startswith(("steps/adapt/", "steps/enroll/"))
            digest_today, _ = today
            if is_ours or digest_today == made:
                watched[name] = today
            else:  # The old digest stands in for a fingerprint, and so shows the edit.
                watched[name] = [made, made]
    return watched


def _arguments(stamp: Stamp, role: str) -> dict[str, Any]:
    given = stamp.arguments
    if role == "data":
        return {conf.flag(key): value for key, value in given.items()}
    if role == "scores" and "fused" in given:
        fused = given["fused"]
        design = Design(title=fused["enroll"], seconds=fused["seconds"])
        return dataclasses.replace(design, members=tuple(given["members"])).record()
    if role == "metrics":  # so that stage 8 makes them again, with the calibration in a file
        return given | {"format": 1}
    return Design(**given).record() if role == "scores" else given


def _inputs(stamp: Stamp, role: str, experiment: Experiment) -> dict[str, str]:
    """Format 1 identified a set by all its tables, not just by those of its speakers."""
    inputs = dict(stamp.inputs)
    data = read_stamp(experiment.data)
    if not data:
        return inputs
    for part in SETS:
        whole = {
            name: made[1] for name, made in data.outputs.items() if name.startswith(part + "/")
        }
        if inputs.get(f"data:{part}") == digest(whole):
            inputs[f"data:{part}"] = data.identity(part)
            if role.startswith("features/"):
                inputs[f"data:{part}/utt2origin"] = data.identity(f"{part}/utt2origin")
    return inputs


def migrate(experiment: Experiment) -> None:
    """Store an old experiment's upgraded stamps. The caller holds the experiment's lock."""
    data = read_stamp(experiment.data)
    if not data or data.format == FORMAT:
        return
    if (experiment.root / "speakers").is_dir():  # format 1 left the voiceprints open to all
        (experiment.root / "speakers").chmod(0o700)
    stamps = {}
    for folder in [*(path.parent for path in experiment.root.rglob(STAMP)), experiment.data]:
        stored = read_stamp(folder)
        if stored and stored.format < FORMAT:
            stamps[folder] = upgraded(stored, folder, experiment)
    for variant in sorted({stamp.variant for stamp in stamps.values()}):
        _pin(experiment, variant, [s for s in stamps.values() if s.variant == variant])
    for folder, stamp in stamps.items():  # the data's comes last, and marks the migration as done
        write_json(folder / STAMP, vars(stamp))
    say(
        f"This experiment is now in format {FORMAT}. It keeps its settings, and those that are no "
        f"longer the defaults are in {portable(experiment.root / 'conf')}."
    )


def _pin(experiment: Experiment, variant: str, stamps: list[Stamp]) -> None:
    """Write the settings that the stamps have and that today's conf files would not give."""
    folder = experiment.root / "conf"
    if variant:
        folder = folder / "variants" / variant
    folder.mkdir(parents=True, exist_ok=True)
    settings = conf.Settings(experiment)
    pins: dict[str, dict[str, Any]] = defaultdict(dict)
    for stamp in stamps:
        if stamp.stage >= 8:
            continue
        for name, made in stamp.options.items():
            kind = conf.options_class(name)
            today = vars(settings.of(kind, Setup(variant), stamp.flags.get(name)))
            pins[name] |= {key: value for key, value in made.items() if value != today[key]}
            if name == "mfcc" and not variant:  # or stage 1 might find the wide band one day
                pins[name]["sample_frequency"] = made["sample_frequency"]
    for name, values in pins.items():
        path = folder / f"{name}.conf"
        if values:
            earlier = conf.read_conf(path, conf.options_class(name))
            write_text(path, HEADING + conf.as_lines(earlier | values))
