"""`dfasv init DIR` copies the recipe out of the package. It knows nothing of stages."""

import shlex
import shutil
import sys
from pathlib import Path

from dfasv.commands import Parser
from dfasv.errors import UserError

RECIPE = (
    *("run.sh", "path.sh", "requirements.txt", ".python-version"),
    *("conf", "local", "steps", "utils", "docs"),
)


def init(parser: Parser, words: list[str]) -> None:
    """Copy the recipe to a new folder, to train and test systems there."""
    from dfasv.systems.plugins import packaged_recipe

    parser.add_argument("folder", type=Path, metavar="DIR", help="a new or empty folder")
    target = parser.parse(words).folder
    source = packaged_recipe()
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise UserError(f"{target} is not empty; name a new folder")
    for folder in ("data", "exp"):
        (target / folder).mkdir(parents=True)
    for name in RECIPE:
        files = (source / name).rglob("*") if (source / name).is_dir() else [source / name]
        for file in files:
            if not file.is_file() or "__pycache__" in file.parts:
                continue
            copy = target / file.relative_to(source)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)  # without its mode, as the package may be read-only
            if copy.read_bytes().startswith(b"#!"):
                copy.chmod(copy.stat().st_mode | 0o111)  # as chmod +x does
    (target / ".python").write_text(sys.executable, "utf-8")
    print(f"The recipe is in {target}. Run the demo: cd {shlex.quote(str(target))} && ./run.sh")
