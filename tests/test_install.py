"""Installed outside the checkout with only its declared dependencies, the package does its job."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parent.parent


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]
    return done.stdout


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """A folder with an empty environment, and a repository of the checkout's files as they are."""
    home = tmp_path_factory.mktemp("install")
    listed = run("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in filter(lambda name: (ROOT / name).exists(), listed.splitlines()):
        (home / "source" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, home / "source" / name)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
    for command in (["init"], ["add", "."], [*identity, "commit", "-m", "test"]):
        run("git", *command, cwd=home / "source")
    run(sys.executable, "-m", "venv", "env", cwd=home)
    return home


def wheel_built_from_the_sdist(home):
    run(sys.executable, "-m", "build", "--outdir", "dist", "source", cwd=home)
    return next(home.glob("dist/*.whl")).as_uri()


def git_url(home):
    return f"git+file://localhost{home}/source"


@pytest.mark.parametrize("source", [wheel_built_from_the_sdist, git_url])
def test_it_runs_the_main_job(home, source, quick_compiler, monkeypatch):
    monkeypatch.setenv("CC", quick_compiler)
    pip, streamnb = home / "env/bin/pip", home / "env/bin/streamnb"
    run(pip, "uninstall", "--yes", "streamnb", cwd=home)
    run(pip, "install", f"streamnb[fast] @ {source(home)}", cwd=home)
    assert list(home.glob("env/lib/*/site-packages/streamnb/py.typed"))

    (home / "rows.csv").write_text("text,label\n" + "win cash,spam\nteam lunch,ham\n" * 50)
    report = run(streamnb, "evaluate", "rows.csv", "--json", "--report", "report.html", cwd=home)
    assert json.loads(report)["accuracy"] > 0.9
    assert "image/svg+xml" in (home / "report.html").read_text()
    assert "min_count" in run(streamnb, "demo", cwd=home)
