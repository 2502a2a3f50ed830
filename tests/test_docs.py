"""The manual works as typed, from an installed wheel. Its `bash` blocks need no outside data."""

import os
import re
import shutil
import subprocess
import sys
import zipfile

from helpers import ENVIRONMENT, ROOT, Recipe, free_port, write


def blocks(language, *pages):
    text = "".join((ROOT / page).read_text("utf-8") for page in pages)
    return re.findall(rf"```{language}\n(.*?)```", text, re.S)


def test_the_demo_and_the_manual_from_a_wheel(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path],
        cwd=ROOT,
        check=True,
    )
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert not [name for name in wheel.namelist() if "__pycache__" in name or "/exp/" in name]
        wheel.extractall(tmp_path / "site")
    environment = ENVIRONMENT | {"PYTHONPATH": str(tmp_path / "site")}
    del environment["DFASV_PYTHON"]
    recipe = Recipe(tmp_path / "my recipe", "demo")
    subprocess.run(
        [sys.executable, "-c", "from dfasv.cli import main; main()", "init", recipe.folder],
        env=environment,
        check=True,
        cwd=tmp_path,
    )

    for code in blocks("python", "docs/extending.md"):
        write(recipe.folder / code.split()[1], code)
    write(recipe.folder / "script.py", blocks("python", "docs/verifying.md")[0])
    pages = ["README.md", *sorted(os.path.relpath(page, ROOT) for page in ROOT.glob("docs/*.md"))]
    script = "".join(blocks("bash", *pages)) + '. ./path.sh && "$python" script.py'
    done = subprocess.run(
        ["bash", "-exc", script], cwd=recipe.folder, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.splitlines()[-1].startswith("True ")
    results = recipe.results()
    assert 1 < results.eer["map"] < 30 and "kemllr-4s+sim-lr-mvse+asnorm" in results.index
    assert "These voices are synthetic" in (recipe.exp / "report.html").read_text()


def test_the_manuals_cluster_on_one_machine(copied):
    [commands] = (block for block in blocks("sh", "docs/speed.md") if "dask scheduler" in block)
    before = copied.score_bytes()
    shutil.rmtree(copied.exp / "scores")
    script = "trap 'kill $(jobs -p); wait' EXIT\n" + commands.replace("8786", str(free_port()))
    copied.run("-ec", "exec 2>dask.log\n" + script, script="bash")
    assert copied.score_bytes() == before
    assert "Receive client connection" in (copied.folder / "dask.log").read_text()


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8")):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
