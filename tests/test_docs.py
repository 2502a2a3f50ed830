"""The manual works as typed, from an installed wheel. Its `bash` blocks need no outside data."""

import os
import re
import shutil
import subprocess
import sys
import zipfile

import pytest

from helpers import ENVIRONMENT, ROOT, Recipe, free_port, write


def blocks(language, page):
    text = (ROOT / page).read_text("utf-8")
    return re.findall(rf"```{language}\n(.*?)```", text, re.S)


def installed(source, folder):
    """The environment of a user who has installed the package from this source."""
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-build-isolation"]
    subprocess.run([*pip, "--no-index", "--target", folder, source], check=True)
    environment = ENVIRONMENT | {
        "PYTHONPATH": str(folder),
        "PATH": f"{folder}/bin:{os.environ['PATH']}",
    }
    del environment["DFASV_PYTHON"]
    return environment


def run_bash(script, folder, environment):
    done = subprocess.run(
        ["bash", "-exc", script], cwd=folder, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def run_blocks(page, folder, environment):
    run_bash("".join(blocks("bash", page)), folder, environment)


def test_the_demo_and_the_manual_from_a_wheel(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True)
    [wheel] = tmp_path.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        assert not [name for name in archive.namelist() if "__pycache__" in name or "/exp/" in name]
        models = [each.file_size for each in archive.infolist() if "/models/" in each.filename]
        assert len(models) == 2 and sum(models) < 5e6
    environment, recipe = (
        installed(wheel, tmp_path / "site"),
        Recipe(tmp_path / "my recipe", "demo"),
    )
    subprocess.run(["dfasv", "init", recipe.folder], env=environment, check=True, cwd=tmp_path)

    # These only shorten stage 8, which the pages run a dozen times.
    write(recipe.folder / "conf/bootstrap.conf", "--replicates=100\n")
    write(recipe.folder / "conf/decisions.conf", "--cuts=1\n--tests-per-model=3\n")
    for code in blocks("python", "docs/extending.md"):
        write(recipe.folder / code.split()[1], code)
    write(recipe.folder / "script.py", blocks("python", "docs/verifying.md")[0])
    run_blocks("README.md", recipe.folder, environment)
    assert 1 < recipe.results().eer["map"] < 30
    assert "These voices are synthetic" in (recipe.exp / "report.html").read_text()

    # A reader may start at any page, so each gets its own copy of the finished demo.
    for page in ROOT.glob("docs/*.md"):
        if blocks("bash", page):
            folder = shutil.copytree(recipe.folder, tmp_path / page.stem)
            run_blocks(page, folder, environment)
    assert "kemllr-4s+sim-lr-mvse+asnorm" in Recipe(tmp_path / "stages", "demo").results().index
    script = '. ./path.sh && "$python" script.py'
    assert run_bash(script, tmp_path / "verifying", environment).startswith("True ")


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="this is not a git checkout")
def test_the_verifier_from_a_git_url(tmp_path, tiny):
    environment = installed(f"git+{ROOT.as_uri()}", tmp_path / "site")
    file = tiny / "my audio/ft0-enroll0.wav"
    command = ["dfasv", "same", "--model=gmm", file, file]
    assert subprocess.check_output(command, env=environment, cwd=tmp_path).startswith(
        b"same person"
    )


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
