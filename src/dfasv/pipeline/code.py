"""The code that decides an output: its script, and the algorithms that the script reaches.

Messages, job handling and the report decide nothing, so a change to them makes nothing stale.
"""

import re
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import dfasv
from dfasv.formats.files import file_digest, status
from dfasv.formats.fingerprints import fingerprint
from dfasv.pipeline.experiment import portable

LIBRARY = Path(dfasv.__file__).parent
IN_LIBRARY = "dfasv:"
STAGE_SCRIPTS = "steps/0"  # Their names all start so, unlike those of methods and adapters.
IMPORT = re.compile(r"^\s*(?:from (dfasv[\w.]*) import (\([^)]*|.*)|import (dfasv[\w.]*))", re.M)
ALGORITHMS = re.compile(r"(maths|systems|formats)/")
PLUMBING = re.compile(
    r"systems/(system|design|kinds|plugins|bundle)\.py"
    r"|formats/(files|tables|archives|fingerprints|result_tables)\.py"
)
# These only connect the algorithms. Each script names those that it uses, so that editing DFA does
# not enroll every speaker again.
WIRING = ("dfasv:systems/gmm.py", "dfasv:systems/embedding.py")


def path_of(name: str, home: Path) -> Path:
    if name.startswith(IN_LIBRARY):
        return LIBRARY / name.removeprefix(IN_LIBRARY)
    return home / name


def _name_of(path: Path) -> str:
    if path.is_relative_to(LIBRARY):
        return f"{IN_LIBRARY}{path.relative_to(LIBRARY)}"
    return portable(path)


@cache
def _digest(path: Path, _version: str | None) -> str | None:
    return file_digest(path) if path.is_file() else None


@cache
def _fingerprint(path: Path, _version: str | None) -> str | None:
    return fingerprint(path) if path.is_file() else None


def record_of(path: Path, earlier: Any = None) -> list[str | None]:
    """A file's [digest, fingerprint]. It is parsed only if it differs from the earlier record."""
    version = status(path)
    if earlier and earlier[0] == _digest(path, version):
        return earlier
    return [_digest(path, version), _fingerprint(path, version)]


def edited(code: Mapping[str, Any], home: Path) -> str | None:
    """A sentence that names a recorded file that no longer computes the same, if there is one."""
    for name, recorded in code.items():
        _, before = recorded
        _, now = record_of(path_of(name, home), recorded)
        if now != before:
            return f"{name.replace(':', '/')} was edited"
    return None


def reached_from(files: Iterable[Path], home: Path) -> list[str]:
    """The names of these files, and of the algorithms that they import, however late."""
    found = list(dict.fromkeys(map(_name_of, files)))
    for name in found:  # The list grows while it is walked.
        if name not in WIRING:
            path = path_of(name, home)
            found += [other for other in _imports(path, status(path)) if other not in found]
    return found


@cache
def _imports(path: Path, _version: str | None) -> list[str]:
    """The names of the algorithms that a file imports itself."""
    modules = []
    for package, members, plain in IMPORT.findall(path.read_text("utf-8", "replace")):
        modules.append(package or plain)
        # In `from PACKAGE import NAME`, the name may be a module too.
        modules += [f"{package}.{member}" for member in re.findall(r"\w+", members)]
    files = dict.fromkeys("/".join(module.split(".")[1:]) + ".py" for module in modules)
    counted = (file for file in files if ALGORITHMS.match(file) and not PLUMBING.match(file))
    return [IN_LIBRARY + file for file in counted if (LIBRARY / file).is_file()]
