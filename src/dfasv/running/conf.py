"""Settings from conf files in Kaldi's form: one --name=value a line, and # comments."""

import argparse
import dataclasses
import importlib
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from dfasv.errors import Problems, UserError, near, suggest
from dfasv.formats.tables import read_lines
from dfasv.running.layout import Experiment, recipe
from dfasv.settings import Options

T = TypeVar("T", bound=Options)

# Named, not imported: a stage must depend only on the code that it runs.
MODULES = {
    "cepstra": "mfcc",
    "em": "ubm",
    "scoring": "select",
    "channel": "channel",
    "enrollment": "map mllr",
    "subspaces": "rsw ev emllr kemllr",
    "cohort": "cohort",
    "dfa": "dfa mve",
    "normalization": "norm",
    "calibration": "calibration",
    "metrics": "cost",
    "significance": "bootstrap",
}
HOMES = {conf: module for module, confs in MODULES.items() for conf in confs.split()}
TRUTH = {"true": True, "t": True, "1": True, "": True, "false": False, "f": False, "0": False}


def options_class(conf: str) -> type[Options]:
    module = importlib.import_module(f"dfasv.maths.{HOMES[conf]}")
    return getattr(module, f"{conf.capitalize()}Options")


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def shown(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value).removesuffix(".0")


def parse_value(field: dataclasses.Field[Any], text: str) -> Any:
    """Raises ValueError, saying what the setting takes."""
    kind: Any = type(field.default)
    limits = field.metadata
    if kind in (bool, str):
        known: Mapping[str, Any] = TRUTH if kind is bool else {c: c for c in limits["choices"]}
        if text.lower() in known:
            return known[text.lower()]
        raise ValueError("true or false" if kind is bool else f"one of {', '.join(known)}")
    try:
        if math.isfinite(value := kind(text)) and limits["least"] <= value <= limits["most"]:
            return value
    except (ValueError, OverflowError):
        pass
    ends = [f"at {end} {limits[end]:g}" for end in ("least", "most") if math.isfinite(limits[end])]
    raise ValueError(", ".join(["a whole number" if kind is int else "a number", *ends]))


def read_conf(path: Path, kind: type[Options]) -> dict[str, Any]:
    fields = {flag(field.name): field for field in dataclasses.fields(kind)}
    values, problems = {}, Problems()
    for number, line in read_lines(path) if path.exists() else ():
        key, _, text = (part.strip() for part in line.partition("#")[0].partition("="))
        if not key and not text:
            continue
        if not key.startswith("--") or len(key.split()) > 1:
            problems.append(f"{path}:{number}: found '{line[:80]}'; write --name=value")
        elif not (field := fields.get(key.replace("_", "-"))):
            problems.append(f"{path}:{number}: unknown setting {key}; {suggest(key, fields)}")
        else:
            try:
                values[field.name] = parse_value(field, text.strip("\"'"))
            except ValueError as wanted:
                problems.append(f"{path}:{number}: {key} cannot be '{text}'; write {wanted}")
    problems.raise_any()
    return values


def conf_folders(experiment: Experiment) -> list[Path]:
    """The folders that override conf/, weakest first."""
    given = experiment.recall().get("conf")
    folders = [recipe() / given] if given else []
    if folders and not folders[0].is_dir():
        raise UserError(f"{folders[0]}: this experiment's --conf folder is gone; give --conf again")
    if experiment.variant:
        own = [base / "variants" / experiment.variant for base in (recipe() / "conf", *folders)]
        if not any(folder.is_dir() for folder in own):
            guess = near(experiment.variant, (path.name for path in own[0].parent.glob("*")))
            raise UserError(f"{own[0]}: no such variant{guess}; make this folder, with conf files")
        return [own[0], *folders, *own[1:]]
    return folders


def resolve(kind: type[T], experiment: Experiment | None, flags: Mapping[str, Any]) -> T:
    """Defaults < what stage 1 suggests < what was changed in conf/ < variant < --conf < flags."""
    name, defaults = f"{kind.conf}.conf", dataclasses.asdict(kind())
    suggested = read_conf(experiment.data / "conf" / name, kind) if experiment else {}
    listed = read_conf(recipe() / "conf" / name, kind)
    values = suggested | {key: value for key, value in listed.items() if value != defaults[key]}
    of_variant: set[str] = set()
    for folder in conf_folders(experiment) if experiment else []:
        given = read_conf(folder / name, kind)
        if folder.is_relative_to(recipe() / "conf" / "variants"):  # a small corpus caps its sizes
            given |= {key: min(given[key], values[key]) for key in given.keys() & suggested}
            of_variant = set(given)
        elif folder.parent.name != "variants":  # a copy of conf/ must not make all variants alike
            given = {k: v for k, v in given.items() if k not in of_variant or v != defaults[k]}
        values |= given
    options = kind(**values | dict(flags))
    if conflict := options.conflict():
        raise UserError(f"{name}: {conflict}")
    return options


def check_all(experiment: Experiment) -> None:
    """Find a mistake in any conf file before the first stage, not an hour later."""
    problems, names = Problems(), [f"{conf}.conf" for conf in (*HOMES, "nist")]
    for folder in [recipe() / "conf", *conf_folders(experiment)]:
        for path in sorted(folder.glob("[!.]*.conf*")):
            if path.suffix in (".conf", ".txt") and path.name not in names:
                problems.append(f"{path}: no stage reads this file; {suggest(path.name, names)}")
    for conf in HOMES:
        try:
            resolve(options_class(conf), experiment, {})
        except UserError as error:
            problems.append(str(error))
    problems.raise_any()


def add_flags(parser: argparse.ArgumentParser, kind: type[Options]) -> None:
    group = parser.add_argument_group(f"settings, which override conf/{kind.conf}.conf")
    for field in dataclasses.fields(kind):

        def convert(text: str, field: dataclasses.Field[Any] = field) -> Any:
            try:
                return parse_value(field, text)
            except ValueError as wanted:
                raise argparse.ArgumentTypeError(f"cannot be '{text}'; write {wanted}") from None

        group.add_argument(
            flag(field.name),
            dest=f"{kind.conf}.{field.name}",
            type=convert,
            metavar="|".join(field.metadata["choices"]) or "X",
            help=f"{field.metadata['meaning']} (default: {shown(field.default)})",
        )


def given_flags(arguments: argparse.Namespace, conf: str) -> dict[str, Any]:
    given = {key: value for key, value in vars(arguments).items() if value is not None}
    return {k.partition(".")[2]: v for k, v in given.items() if k.startswith(f"{conf}.")}


def listing(kind: type[Options]) -> str:
    """The text of conf/NAME.conf, with every default."""
    lines = []
    for field in dataclasses.fields(kind):
        choices = f" ({', '.join(field.metadata['choices'])})" if field.metadata["choices"] else ""
        setting = f"{flag(field.name)}={shown(field.default)}"
        lines.append(f"{setting:32} # {field.metadata['meaning']}{choices}\n")
    return "".join(lines)


if __name__ == "__main__":  # after changing a default: python -m dfasv.running.conf
    for each in HOMES:
        (recipe() / "conf" / f"{each}.conf").write_text(listing(options_class(each)), "utf-8")
