"""`dfasv init DIR` copies the recipe out of the package. It knows nothing of stages."""

import shlex
import shutil
import sys
from pathlib import Path

from dfasv.errors import UserError
from dfasv.running.commands import Parser, run

RECIPE = ("run.sh", "path.sh", "requirements.txt", "conf", "local", "steps", "utils", "docs")


def init() -> None:
    parser = Parser(__doc__, "dfasv")
    parser.add_argument("command", choices=["init"])
    parser.add_argument("folder", type=Path, metavar="DIR", help="a new or empty folder")
    target, library = parser.parse().folder, Path(__file__).parent
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise UserError(f"{target} is not empty; name a new folder")
    # An editable install has no copy of the recipe: it is in the checkout.
    source = library / "recipe" if (library / "recipe").is_dir() else library.parent.parent
    for folder in ("data", "exp"):
        (target / folder).mkdir(parents=True)
    for name in RECIPE:
        if (source / name).is_dir():
            shutil.copytree(
                source / name, target / name, ignore=shutil.ignore_patterns("__pycache__")
            )
        else:
            shutil.copy(source / name, target)
    for path in target.rglob("*"):
        if path.is_file() and path.read_bytes().startswith(b"#!"):
            path.chmod(path.stat().st_mode | 0o111)
    (target / ".python").write_text(sys.executable, "utf-8")
    print(f"The recipe is in {target}. Run the demo: cd {shlex.quote(str(target))} && ./run.sh")


def main() -> None:
    run(init)
