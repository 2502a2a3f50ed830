"""Settings from conf files in Kaldi's form: one --name=value a line, and # comments.

There is one rule: the last file to set a key wins. `Settings.folders` gives their order.
"""

import argparse
import dataclasses
import importlib
import math
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from dfasv.errors import Problems, UserError, near, suggest
from dfasv.formats.tables import read_lines
from dfasv.maths.bandwidth import Band
from dfasv.pipeline.experiment import WIDE_BAND, Experiment, Setup, corpus_band, recipe
from dfasv.settings import Options
from dfasv.systems.recordings import WIDE_RATE

MODULES = {  # where each conf file's class is; they are imported only when they are needed
    "maths.cepstra": "mfcc",
    "systems.copies": "augment",
    "maths.em": "ubm",
    "maths.scoring": "select",
    "maths.channel": "channel",
    "maths.enrollment": "map mllr",
    "maths.subspaces": "rsw ev emllr kemllr",
    "maths.cohort": "cohort",
    "maths.dfa": "dfa mve",
    "systems.network": "network",
    "maths.ivector": "ivector",
    "maths.backends": "plda",
    "maths.vector_dfa": "feedback",
    "maths.normalization": "norm",
    "maths.calibration": "calibration",
    "maths.decisions": "decisions",
    "maths.metrics": "cost",
    "maths.significance": "bootstrap",
}
HOMES = {conf: module for module, confs in MODULES.items() for conf in confs.split()}
TRUTH = {"true": True, "t": True, "1": True, "": True, "false": False, "f": False, "0": False}
HEADING = "# These are the defaults. To change one, take the # from the start of its line.\n"


def options_class(conf: str) -> type[Options]:
    module = importlib.import_module(f"dfasv.{HOMES[conf]}")
    return getattr(module, f"{conf.capitalize()}Options")


def dashed(name: str) -> str:
    return name.replace("_", "-")


def flag(name: str) -> str:
    return f"--{dashed(name)}"


def shown(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value).removesuffix(".0")


def parse_value(field: dataclasses.Field[Any], text: str) -> Any:
    """Raises ValueError, saying what the setting takes."""
    kind: Any = type(field.default)
    limits = field.metadata
    choices = limits["choices"]
    if kind is bool:
        if text.lower() not in TRUTH:
            raise ValueError("true or false")
        return TRUTH[text.lower()]
    if kind is str and not choices:
        return text
    if kind is str:
        if text.lower() not in choices:
            raise ValueError(f"one of {', '.join(choices)}")
        return text.lower()
    try:
        value = kind(text)
        if math.isfinite(value) and limits["least"] <= value <= limits["most"]:
            return value
    except ValueError, OverflowError:
        pass
    ends = [f"at {end} {limits[end]:g}" for end in ("least", "most") if math.isfinite(limits[end])]
    raise ValueError(", ".join(["a whole number" if kind is int else "a number", *ends]))


def read_conf(path: Path, kind: type[Options]) -> dict[str, Any]:
    fields = {flag(field.name): field for field in dataclasses.fields(kind)}
    if not path.exists():
        return {}
    values = {}
    problems = Problems()
    for number, line in read_lines(path):
        without_comment = line.partition("#")[0]
        key, _, text = (part.strip() for part in without_comment.partition("="))
        field = fields.get(key.replace("_", "-"))
        if not key and not text:
            continue
        if not key.startswith("--") or len(key.split()) > 1:
            problems.append(f"{path}:{number}: found '{line[:80]}'; write --name=value")
        elif not field:
            problems.append(f"{path}:{number}: unknown setting {key}; {suggest(key, fields)}")
        else:
            try:
                values[field.name] = parse_value(field, text.strip("\"'"))
            except ValueError as wanted:
                problems.append(f"{path}:{number}: {key} cannot be '{text}'; write {wanted}")
    problems.raise_any()
    return values


def _fields(conf: str) -> dict[str, dataclasses.Field[Any]]:
    return {dashed(field.name): field for field in dataclasses.fields(options_class(conf))}


def parse_swept(setting: str, option: str = "--sweep") -> tuple[str, str, Any]:
    """FILE.KEY=VALUE as the conf's name, the field's name and the value."""
    place, _, text = setting.partition("=")
    conf, _, key = place.replace(".conf.", ".").partition(".")
    if conf not in HOMES:
        known = [f"{name}.{each}" for name in HOMES for each in _fields(name)]
        advice = suggest(conf, HOMES) if key else f"the files are in conf/{near(place, known)}"
        raise UserError(f"{option} {place}: write FILE.KEY before the =; {advice}")
    fields = _fields(conf)
    field = fields.get(dashed(key).lstrip("-"))
    if not field:
        raise UserError(f"{option} {place}: {conf}.conf has no {key}; {suggest(key, fields)}")
    try:
        return conf, field.name, parse_value(field, text)
    except ValueError as wanted:
        raise UserError(f"{option} {place} cannot be '{text}'; write {wanted}") from None


def _combine[T: Options](kind: type[T], folders: Iterable[Path], *last: Mapping[str, Any]) -> T:
    values: dict[str, Any] = {}
    for folder in folders:
        values |= read_conf(folder / f"{kind.conf}.conf", kind)
    for given in last:
        values |= given
    options = kind(**values)
    if conflict := options.conflict():
        raise UserError(f"{kind.conf}.conf: {conflict}")
    return options


def resolve[T: Options](
    kind: type[T], experiment: Experiment | None, flags: Mapping[str, Any]
) -> T:
    """The settings of an experiment or, for a tool that has none, of conf/ alone."""
    if experiment:
        return Settings(experiment).of(kind, Setup(), flags)
    return _combine(kind, [recipe() / "conf"], flags)


class Settings:
    """One experiment's settings. Each file is read once, so make this anew after they change."""

    def __init__(self, experiment: Experiment) -> None:
        self.experiment = experiment
        self._resolved: dict[tuple[str, Setup], Any] = {}
        self._folders: dict[Setup, list[Path]] = {}

    def folders(self, setup: Setup) -> list[Path]:
        """The folders of conf files, first to last."""
        if setup not in self._folders:
            self._folders[setup] = self._list(setup.variant, self._takes_wide_band(setup))
        return self._folders[setup]

    def _list(self, variant: str, wide: bool) -> list[Path]:
        experiment = self.experiment
        shipped, own = experiment.home / "conf", experiment.root / "conf"
        given = experiment.recall().get("conf")
        extra = [experiment.home / given] if given else []
        if extra and not extra[0].is_dir():
            raise UserError(
                f"{extra[0]}: this experiment's --conf folder is gone; give --conf again"
            )

        def of_variant(base: Path) -> list[Path]:
            if not variant:
                return []
            folder = base / "variants" / variant
            return [folder, folder / WIDE_BAND] if wide else [folder]

        if variant and not any(of_variant(base)[0].is_dir() for base in (shipped, own, *extra)):
            guess = near(variant, (path.name for path in shipped.glob("variants/*")))
            raise UserError(f"{of_variant(shipped)[0]}: no such variant{guess}; make this folder")
        folders = [experiment.data / "conf"]
        if wide:
            folders.append(shipped / WIDE_BAND)
        folders += [own, shipped, *of_variant(shipped), *of_variant(own)]
        for folder in extra:
            folders += [folder, *of_variant(folder)]
        return folders

    def _takes_wide_band(self, setup: Setup) -> bool:
        """Whether stage 1 found the wide band, and no setting asks for a lower rate."""
        if corpus_band(self.experiment.data) != Band.WIDE:
            return False
        kind = options_class("mfcc")
        rate = WIDE_RATE
        written = [read_conf(f / "mfcc.conf", kind) for f in self._list(setup.variant, wide=False)]
        for values in [*written, _swept_values(setup, "mfcc")]:
            rate = values.get("sample_frequency", rate)
        return rate >= WIDE_RATE

    def of[T: Options](
        self, kind: type[T], setup: Setup, flags: Mapping[str, Any] | None = None
    ) -> T:
        """After the files come the values of a sweep, and then a script's own flags."""
        swept = _swept_values(setup, kind.conf)
        if flags:
            return _combine(kind, self.folders(setup), swept, flags)
        if (kind.conf, setup) not in self._resolved:
            self._resolved[kind.conf, setup] = _combine(kind, self.folders(setup), swept)
        return self._resolved[kind.conf, setup]

    def effective(self, setup: Setup, confs: Iterable[str]) -> Setup:
        """The setup without the parts that make no difference to these conf files."""
        if setup == Setup():
            return setup
        kinds = [options_class(conf) for conf in confs]

        def is_alike(other: Setup) -> bool:
            return all(self.of(kind, other) == self.of(kind, setup) for kind in kinds)

        lean = setup
        for setting in setup.swept:
            fewer = lean._replace(swept=tuple(s for s in lean.swept if s != setting))
            if is_alike(fewer):
                lean = fewer
        plain = lean._replace(variant="")
        return plain if is_alike(plain) else lean

    def check(self, setup: Setup) -> None:
        """Find a mistake in any conf file before the first stage, not an hour later."""
        problems = Problems()
        names = [f"{conf}.conf" for conf in (*HOMES, "nist")]
        for folder in self.folders(setup):
            for path in sorted(folder.glob("[!.]*.conf*")):
                if path.suffix in (".conf", ".txt") and path.name not in names:
                    guess = near(path.name.partition(".")[0], HOMES)
                    problems.append(
                        f"{path}: no stage reads this file; give it the name of a file in "
                        f"conf/{guess}, or move it away"
                    )
        for conf in HOMES:
            try:
                self.of(options_class(conf), setup)
            except UserError as error:
                problems.append(str(error))
        problems.raise_any()


def _swept_values(setup: Setup, conf: str) -> dict[str, Any]:
    parsed = map(parse_swept, setup.swept)
    return {key: value for name, key, value in parsed if name == conf}


def as_lines(values: Mapping[str, Any]) -> str:
    return "".join(f"{flag(key)}={shown(value)}\n" for key, value in values.items())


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
    """The settings of one conf file that the command line has, by their fields' names."""
    prefix = f"{conf}."
    return {
        key.removeprefix(prefix): value
        for key, value in vars(arguments).items()
        if key.startswith(prefix) and value is not None
    }


def listing(kind: type[Options]) -> str:
    """The text of conf/NAME.conf, with every default as a comment."""
    lines = [HEADING]
    for field in dataclasses.fields(kind):
        choices = f" ({', '.join(field.metadata['choices'])})" if field.metadata["choices"] else ""
        setting = f"{flag(field.name)}={shown(field.default)}"
        lines.append(f"# {setting:32} # {field.metadata['meaning']}{choices}\n")
    return "".join(lines)


if __name__ == "__main__":  # after changing a default: python -m dfasv.pipeline.conf
    for each in HOMES:
        (recipe() / "conf" / f"{each}.conf").write_text(listing(options_class(each)), "utf-8")
